#!/usr/bin/python3 -B
"""Usage: run.py DIST. Installs the tarball in DIST on hosts of its own, and runs the commands of the manual."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from hosts import Network
from installation import WITNESSES, Installation, steps

MOST_COMMANDS = 20
PRIVATE = ["unshare", "--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]


def check_a_log(installation: Installation, name: str) -> None:
    logs, station = installation.hosts["logs.example.org"], installation.hosts["station"]
    station.run(f". station/client.env; sealtrail provision {name} --key-out key")
    (logs.home / "frames").write_bytes(station.run_for_bytes("echo valve open | sealtrail sign --key key; rm key"))
    said = logs.run(f". /etc/sealtrail/client.env; sealtrail send frames; sealtrail audit {name} --wait --json")
    assert '"witnessed"' in said, said
    logs.run(f". /etc/sealtrail/client.env; sealtrail export {name} -o {name}.zip")
    (station.home / f"{name}.zip").write_bytes((logs.home / f"{name}.zip").read_bytes())
    station.run(f". station/client.env; sealtrail verify {name}.zip")


def change_the_provisioner(installation: Installation) -> None:
    makes, custodian_signs, station_sends, *retires = steps("keys.md", "The provisioner's key")
    station = installation.hosts["station"]
    installation.follow([makes])
    installation.adopt("add.json")
    old, new = (
        station.run(f"sealtrail keygen provisioner -o station/{it}.key").strip() for it in ["provisioner", "new"]
    )
    for share in "123":
        order = [*installation.on_every(share, custodian_signs[1]), station_sends]
        installation.follow(order, f"SHARE={share} OLD={old} NEW={new}")
    installation.follow(retires, f"OLD={old}")
    installation.adopt("retire.json")


def restore(installation: Installation) -> None:
    """The backup lacks the device `meter`, whose frames are sent again."""
    restores, renames, officer_signs, witness_accepts = steps("recovery.md", "Restoring")
    logs = installation.hosts["logs.example.org"]
    logs.run('. /etc/sealtrail/client.env; pg_dump --format custom --file sealtrail.dump "$DATABASE_URL"')
    check_a_log(installation, "meter")
    # Installed from the tarball.
    installation.follow([(restores[0], [line.replace("/usr/share", "/usr/local/share") for line in restores[1]])])
    installation.follow([renames])
    installation.adopt("restored.json")
    installation.follow([officer_signs, *installation.on_every(WITNESSES, witness_accepts[1])])
    installation.await_doctor("logs.example.org", "/etc/sealtrail/client.env", "sealtrail register")
    installation.hosts["station"].run(". station/client.env; sealtrail register")
    said = logs.run(". /etc/sealtrail/client.env; sealtrail send frames; sealtrail audit meter --wait --json")
    assert '"witnessed"' in said and '"restored"' in said, said
    installation.await_doctor("logs.example.org", "/etc/sealtrail/client.env")


def test(dist: Path, work: Path) -> None:
    manual = steps("install.md", "The steps")
    count = sum(len(commands) for _, commands in manual)
    assert count <= MOST_COMMANDS, count
    addition = steps("install.md", "Adding a party later")
    names = list(dict.fromkeys(name for name, _ in manual + addition))
    network = Network(work, next(dist.glob("sealtrail-*.tar.gz")), names)
    installation = Installation(network.hosts)
    logs = network.hosts["logs.example.org"]
    logs.start_postgres()
    try:
        # The last step is `doctor`, which a person reaches some seconds after the witnesses have started.
        installation.follow(manual[:-1])
        installation.await_doctor("logs.example.org", "/etc/sealtrail/client.env")
        installation.follow(manual[-1:])
        check_a_log(installation, "pump")

        installation.follow(addition)
        installation.follow([("officer", ["sealtrail trust follow add-1c.json --trust officer/trust.json"])])
        installation.await_doctor("station", "station/client.env", "ComC 1c lacks at least 1 device")
        installation.follow(steps("enclave.md", "Handover"))

        installation.follow(steps("keys.md", "The backend's keys"))
        installation.follow(installation.on_every("1a|2|3", ["sealtrail join installation.json"]))
        installation.everybody_follows("update.json")
        installation.await_doctor("station", "station/client.env")
        check_a_log(installation, "valve")
        network.hosts["station"].run(". station/client.env; sealtrail verify pump.zip")

        change_the_provisioner(installation)
        restore(installation)

        has_reloaded = "grep -q 'read the TLS certificate again' /var/log/units/*backend*"
        logs.run(f'systemctl reload sealtrail-backend; timeout 60 sh -c "until {has_reloaded}; do sleep 0.1; done"')
        installation.check_that_no_secret_left_its_host()
    except BaseException:
        for log in (log for host in network.hosts.values() for log in host.logs()):
            print(f"{log}:\n{log.read_text()[-1500:]}")
        raise
    print(f"The manual's {count} commands made a sound installation.")


def main() -> None:
    if os.getpid() == 1:
        test(Path(sys.argv[1]).resolve(), Path(sys.argv[2]))
    elif subprocess.run([*PRIVATE, "true"], capture_output=True).returncode != 0:
        print("SKIP: the manual's installation, which takes the right to make namespaces")
    else:
        # Every process and mount of the hosts ends with the first.
        with tempfile.TemporaryDirectory() as work:
            sys.exit(subprocess.run([*PRIVATE, __file__, sys.argv[1], work]).returncode)


if __name__ == "__main__":
    main()
