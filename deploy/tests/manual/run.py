#!/usr/bin/python3 -B
"""Usage: run.py DIST. Installs the tarball in DIST on hosts of its own, and runs the commands of the manual."""

import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from hosts import Host, Network

DOCS = Path(__file__).resolve().parents[3] / "docs"
MOST_COMMANDS = 20
PRIVATE = ["unshare", "--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]

Step = tuple[str, list[str]]


def steps(page: str, heading: str) -> list[Step]:
    """The commands under a heading. A comment `# On HOST…` says where those below it run."""
    section = re.split(r"\n#+ (?!On )", (DOCS / page).read_text().split(f"# {heading}\n")[1])[0]
    found: list[Step] = []
    for block in re.findall(r"```sh\n(.*?)```", section, re.DOTALL):
        for line in filter(None, map(str.strip, block.replace("\\\n", " ").splitlines())):
            if host := re.match(r"# On ([\w.-]*\w)", line):
                found.append((host[1], []))
            else:
                found[-1][1].append(line)
    assert found, f"{page} has no commands under {heading}"
    return found


class Installation:
    def __init__(self, hosts: dict[str, Host]) -> None:
        self.hosts = hosts
        self.handed_over: dict[str, bytes] = {}

    def follow(self, manual: list[Step]) -> None:
        """Only the JSON files that a command leaves in its working folder reach the other hosts."""
        for name, commands in manual:
            host = self.hosts[name]
            for file, content in self.handed_over.items():
                (host.home / file).write_bytes(content)
            host.run("\n".join(commands))
            self.handed_over |= {file.name: file.read_bytes() for file in host.home.glob("*.json")}

    def check_that_no_secret_left_its_host(self) -> None:
        secrets = [secret for host in self.hosts.values() for secret in host.secrets()]
        assert len(secrets) >= 25, len(secrets)
        logs = [log.read_bytes() for host in self.hosts.values() for log in host.logs()]
        for secret in secrets:
            assert not any(secret in text for text in [*self.handed_over.values(), *logs])

    def await_doctor(self, host: str, settings: str, fault: str | None = None) -> None:
        for _ in range(60):
            said = self.hosts[host].run(f". {settings}; sealtrail doctor || echo status $?")
            if fault is None and said.endswith("is sound.\n") or fault and fault in said and "status 1" in said:
                return
            time.sleep(0.5)
        raise AssertionError(said)


def check_a_log(installation: Installation, name: str) -> None:
    logs, station = installation.hosts["logs.example.org"], installation.hosts["station"]
    station.run(f". station/client.env; sealtrail provision {name} --key-out key")
    (logs.home / "frames").write_bytes(station.run_for_bytes("echo valve open | sealtrail sign --key key; rm key"))
    said = logs.run(f". /etc/sealtrail/client.env; sealtrail send frames; sealtrail audit {name} --wait --json")
    assert '"witnessed"' in said, said
    logs.run(f". /etc/sealtrail/client.env; sealtrail export {name} -o {name}.zip")
    (station.home / f"{name}.zip").write_bytes((logs.home / f"{name}.zip").read_bytes())
    station.run(f". station/client.env; sealtrail verify {name}.zip")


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
        installation.await_doctor("station", "station/client.env", "ComC 1c lacks at least 1 device")
        installation.follow(steps("enclave.md", "Handover"))

        installation.follow(steps("keys.md", "The backend's keys"))
        installation.await_doctor("station", "station/client.env")
        check_a_log(installation, "valve")
        network.hosts["station"].run(". station/client.env; sealtrail verify pump.zip")

        logs.run("systemctl reload sealtrail-backend; sleep 1; grep -q 'certificate again' /var/log/units/*backend*")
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
