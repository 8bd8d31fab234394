"""Reading the manual's commands, and running them on the hosts that they name."""

import re
import time
from pathlib import Path

from hosts import Host

DOCS = Path(__file__).resolve().parents[3] / "docs"
PUBLIC = ["*.json", "last.txt", "record"]
WITNESSES = "leeds|york"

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

    def follow(self, manual: list[Step], variables: str = "") -> None:
        """Only the public files that a command leaves in its working folder reach the other hosts."""
        for name, commands in manual:
            host = self.hosts[name]
            for file, content in self.handed_over.items():
                (host.home / file).write_bytes(content)
            host.run("\n".join([variables, *commands]))
            self.handed_over |= {file.name: file.read_bytes() for kind in PUBLIC for file in host.home.glob(kind)}

    def on_every(self, pattern: str, commands: list[str]) -> list[Step]:
        return [(name, commands) for name in self.hosts if re.match(pattern, name)]

    def adopt(self, update: str) -> None:
        """The witnesses and the station sign it, and everybody follows it."""
        trust = "--trust /etc/sealtrail/trust.json"
        signs = f"sealtrail trust sign {update} {trust} --key /var/lib/sealtrail-witness/witness.key"
        self.follow(self.on_every(WITNESSES, [signs]))
        signs = f"sealtrail trust sign {update} --trust station/trust.json --key station/provisioner.key"
        self.follow([("station", [signs])])
        self.everybody_follows(update)

    def everybody_follows(self, update: str) -> None:
        for name in self.hosts:
            folder = "/etc/sealtrail" if "." in name else name
            self.follow([(name, [f"sealtrail trust follow {update} --trust {folder}/trust.json"])])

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
