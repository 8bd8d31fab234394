"""The papers' figures, as they print them. Nothing here was measured by us."""

from dataclasses import dataclass

FLRSHA_PAPER = "Nouma and Yavuz"
ESEM_PAPER = "Ozmen et al."


@dataclass(frozen=True)
class Signer:
    """A row of Nouma and Yavuz's tables III and IV, or of Ozmen et al.'s table I: an ATmega2560 at 16 MHz."""

    name: str
    source: str
    cycles: int
    key: str
    signature: str
    online_cycles: int | None = None
    flash_bytes: int | None = None


@dataclass(frozen=True)
class Server:
    """A row of either paper's table II."""

    name: str
    source: str
    verify_us: float
    comc_us: float
    comc_storage: str


SIGNERS = {
    "flrsha": Signer("FLRSHA", FLRSHA_PAPER, 1_602_749, "0.22 KB", "0.06 KB", online_cycles=121_949),
    "lrsha": Signer("LRSHA", FLRSHA_PAPER, 498_317, "0.06 KB", "0.03 KB", online_cycles=121_949),
    "esem": Signer("ESEM", ESEM_PAPER, 616_896, "32 B", "48 B", flash_bytes=18_465),
    "esem2": Signer("ESEM2", FLRSHA_PAPER, 1_555_380, "12.03 KB", "0.05 KB", online_cycles=549_236),
}

ECDSA = Signer("ECDSA", ESEM_PAPER, 79_185_664, "32 B", "64 B", flash_bytes=11_990)
ED25519 = Signer("Ed25519", FLRSHA_PAPER, 22_688_583, "0.03 KB", "0.06 KB")
SCHNORRQ = Signer("SchnorrQ", ESEM_PAPER, 5_174_800, "32 B", "64 B", flash_bytes=29_894)
CONVENTIONAL = [ECDSA, ED25519, SCHNORRQ]

SERVERS = {
    "flrsha": [Server("FLRSHA", FLRSHA_PAPER, 45.96, 82.32, "0.06 KB")],
    "lrsha": [Server("LRSHA", FLRSHA_PAPER, 45.96, 22.67, "0.03 KB")],
    "esem": [Server("ESEM", ESEM_PAPER, 24, 5, "32,784 B")],
    "esem2": [Server("ESEM2", FLRSHA_PAPER, 259.79, 82.91, "4.03 KB"), Server("ESEM2", ESEM_PAPER, 24, 10, "4,112 B")],
}
