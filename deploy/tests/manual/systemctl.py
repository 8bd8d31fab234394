#!/usr/bin/python3
"""Stands in for systemd: it runs a unit's own command line as its user, with its variables. It sandboxes nothing."""

import contextlib
import os
import pwd
import select
import shlex
import signal
import subprocess
import sys
from pathlib import Path

UNITS = Path("/usr/local/lib/systemd/system")


def settings(unit: str) -> dict[str, str]:
    template, at, instance = unit.partition("@")
    lines = (UNITS / f"{template}{at}.service").read_text().replace("%i", instance).splitlines()
    return dict(line.split("=", 1) for line in lines if "=" in line and not line.startswith("#"))


def variables(unit: dict[str, str]) -> dict[str, str]:
    words = shlex.split(unit.get("Environment", ""))
    file = unit.get("EnvironmentFile", "-/absent")
    if not file.startswith("-") or Path(file[1:]).exists():
        words += shlex.split(Path(file.removeprefix("-")).read_text())
    return {"PATH": os.environ["PATH"]} | dict(word.split("=", 1) for word in words)


def start(name: str, line: str, environment: dict[str, str]) -> subprocess.Popen[bytes]:
    unit = settings(name)
    user = pwd.getpwnam(unit["User"])
    with Path(f"/var/log/units/{name}").open("ab") as log:
        return subprocess.Popen(
            ["sh", "-c", f"exec {unit[line]}"],
            env=variables(unit) | environment,
            user=user.pw_uid,
            group=user.pw_gid,
            extra_groups=unit.get("SupplementaryGroups", "").split(),
            umask=0o077,
            cwd="/",
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
        )


def main(verb: str, name: str) -> None:
    pid_file = Path(f"/run/{name}.pid")
    if verb == "reload":
        sys.exit(start(name, "ExecReload", {"MAINPID": pid_file.read_text()}).wait())
    elif verb == "stop":
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            process = os.pidfd_open(int(pid_file.read_text()))
            signal.pidfd_send_signal(process, signal.SIGKILL)
            # It becomes readable when the process has ended, and given up its ports.
            select.select([process], [], [], 60)
    elif verb == "start":
        pid_file.write_text(str(start(name, "ExecStart", {}).pid))
    elif verb == "restart":
        main("stop", name)
        main("start", name)
    else:
        assert verb == "enable" and settings(name)["WantedBy"]


if __name__ == "__main__":
    main(*sys.argv[1:])
