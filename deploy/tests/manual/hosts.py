"""Hosts on one machine. Each has its own network stack, /etc, /run, /var/lib and /var/log, and they share a bridge."""

import shutil
import subprocess
from pathlib import Path

ENVIRONMENT = {"PATH": "/usr/local/bin:/usr/sbin:/usr/bin", "HOME": "/root"}
# Where each of a host's folders is mounted. /run comes last, since it has the host's network namespace.
FOLDERS = {"etc": "/etc", "lib": "/var/lib", "log": "/var/log", "../local": "/usr/local", "run": "/run"}


def shell(script: str) -> None:
    subprocess.run(["bash", "-ec", script], check=True, env=ENVIRONMENT)


class Host:
    def __init__(self, folder: Path, number: int, names: str) -> None:
        self.folder, self.home, self.namespace = folder, folder / "home", f"host{number}"
        for part in ["home", "lib", "log/units", "run"]:
            (folder / part).mkdir(parents=True)
        shell(f"""
            cp --archive /etc {folder}
            rm -rf {folder}/etc/{{sealtrail,postgresql,hosts}}
            ip netns add {self.namespace}
            ip link add name v{number} master b0 up type veth peer name eth0 netns {self.namespace}
            ip -n {self.namespace} address add 10.77.0.{number}/24 dev eth0
            ip -n {self.namespace} link set eth0 up
            ip -n {self.namespace} link set lo up
        """)
        (folder / "etc/hosts").write_text(names)
        self.run("systemd-sysusers; mkdir -p /run/systemd/system")

    def run_for_bytes(self, script: str) -> bytes:
        mounts = "".join(f"mount --bind {self.folder / own} {place}\n" for own, place in FOLDERS.items())
        command = ["ip", "netns", "exec", self.namespace, "bash", "-ec", mounts + script]
        ran = subprocess.run(command, cwd=self.home, env=ENVIRONMENT, stdin=subprocess.DEVNULL, capture_output=True)
        assert ran.returncode == 0, f"On {self.folder.name}: {script}\n{ran.stdout.decode()}{ran.stderr.decode()}"
        with (self.folder / "log/units/terminal").open("ab") as terminal:
            terminal.write(ran.stderr)
        return ran.stdout

    def run(self, script: str) -> str:
        return self.run_for_bytes(script).decode()

    def start_postgres(self) -> None:
        """As Debian's package sets it up, with peer authentication."""
        self.run("""
            rmdir /run/systemd/system
            install --directory --owner postgres /var/lib/postgresql /var/log/postgresql /run/postgresql
            pg_createcluster "$(ls /usr/lib/postgresql | sort -n | tail -n 1)" main --start -- --no-sync
            mkdir /run/systemd/system
        """)

    def logs(self) -> list[Path]:
        return list(self.folder.glob("log/*/*"))

    def secrets(self) -> list[bytes]:
        folders = [self.folder / "etc/sealtrail", self.folder / "lib", self.home]
        files = [
            file for folder in folders for kind in ["*.key", "*token", "*.password"] for file in folder.rglob(kind)
        ]
        return [max(file.read_bytes().split(), key=len) for file in files]


class Network:
    def __init__(self, work: Path, tarball: Path, names: list[str]) -> None:
        work.chmod(0o755)
        (work / "local").mkdir()
        shell(f"""
            mount -t tmpfs tmpfs /run
            ip link add name b0 up type bridge
            tar -xf {tarball} -C {work}/local --strip-components 1
        """)
        shutil.copy(Path(__file__).with_name("systemctl.py"), work / "local/bin/systemctl")
        numbered = list(enumerate(names, start=1))
        table = "127.0.0.1 localhost\n" + "".join(f"10.77.0.{number} {name}\n" for number, name in numbered)
        self.hosts = {name: Host(work / name, number, table) for number, name in numbered}
