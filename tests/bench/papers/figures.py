"""What the benchmarks wrote."""

import json
from dataclasses import dataclass
from pathlib import Path

from energy import Cost, sealtrail_cost

SCHEMES = ["flrsha", "lrsha", "esem", "esem2"]
SUITES = ["ascon", "aes-sha256"]


class PageError(Exception):
    """Its text says what is wrong and what to do."""


@dataclass(frozen=True)
class Build:
    """One scheme in one suite, on the ATmega2560."""

    scheme: str
    suite: str
    cycles: int
    online_cycles: int
    key_bytes: int
    flash_bytes: int
    ram_bytes: int

    @property
    def name(self) -> str:
        return f"{self.scheme.upper()}, `{self.suite}`"

    def cost(self, mode: str = "tally") -> Cost:
        return sealtrail_cost(self.cycles, self.key_bytes, mode)


class Figures:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.values: dict[str, object] = {}
        for name in ["device.json", "ecdsa-avr.json", "server.json"]:
            path = folder / name
            try:
                self.values |= json.loads(path.read_text())
            except (OSError, ValueError, TypeError) as error:
                raise PageError(f"cannot read {path} ({error}); run `make bench`") from error

    def number(self, key: str) -> float:
        value = self.values.get(key)
        if not isinstance(value, int | float):
            raise PageError(f"no file in {self.folder} gives a number for {key}; run `make bench`")
        return value

    def count(self, key: str) -> int:
        return round(self.number(key))

    def build(self, scheme: str, suite: str) -> Build:
        timed = f"{scheme}_{suite.replace('-', '_')}"
        sized = {"flrsha_ascon": "signer", "flrsha_aes_sha256": "signer_aes_sha256"}.get(timed, timed)
        return Build(
            scheme,
            suite,
            cycles=self.count(f"{timed}_cycles"),
            online_cycles=self.count(f"{timed}_online_cycles"),
            key_bytes=self.count(f"{scheme}_key_bytes"),
            flash_bytes=self.count(f"{sized}_flash_bytes"),
            ram_bytes=self.count(f"{sized}_ram_bytes"),
        )

    def builds(self) -> list[Build]:
        return [self.build(scheme, suite) for scheme in SCHEMES for suite in SUITES]
