"""The page's tables, in Markdown."""

import sys

import quoted
from energy import PAPERS_PULSE_SAMPLE_JOULES, PRESSURE, PULSE, Cost, battery_days
from figures import SCHEMES, SUITES, Build, Figures, PageError

OUR_ECDSA = "ECDSA P-256, micro-ecc"
ESEM2_TABLE_BYTES = 3 * 128 * 32


def table(headings: list[str], rows: list[list[str]]) -> str:
    """The first two columns are text, and the others numbers."""
    rule = ["---", "---"] + ["---:"] * (len(headings) - 2)
    return "\n".join(f"| {' | '.join(row)} |".replace("|  ", "| ") for row in [headings, rule, *rows])


def whole(number: float | None) -> str:
    return "" if number is None else f"{number:,.0f}"


def quoted_signer(paper: quoted.Signer) -> list[str]:
    cycles = [whole(paper.cycles), "", whole(paper.online_cycles)]
    return [paper.name, f"quoted: {paper.source}", *cycles, paper.key, paper.signature, whole(paper.flash_bytes), ""]


def measured_signer(build: Build) -> list[str]:
    ratio = f"{quoted.SIGNERS[build.scheme].cycles / build.cycles:.2f}"
    key = f"{build.key_bytes + (ESEM2_TABLE_BYTES if build.scheme == 'esem2' else 0):,} B"
    sizes = [key, "48 B", whole(build.flash_bytes), whole(build.ram_bytes)]
    return [build.name, "measured", whole(build.cycles), ratio, whole(build.online_cycles), *sizes]


def signing(figures: Figures) -> str:
    rows = []
    for scheme in SCHEMES:
        rows += [measured_signer(figures.build(scheme, suite)) for suite in SUITES]
        rows.append(quoted_signer(quoted.SIGNERS[scheme]))
    cycles, flash, ram = (figures.count(f"ecdsa_{key}") for key in ["cycles", "flash_bytes", "ram_bytes"])
    ratio = f"{quoted.ECDSA.cycles / cycles:.2f}"
    rows.append([OUR_ECDSA, "measured", whole(cycles), ratio, "", "32 B", "64 B", whole(flash), whole(ram)])
    rows += [quoted_signer(paper) for paper in quoted.CONVENTIONAL]
    headings = ["Cycles", "Quoted ÷ measured", "Online cycles", "Key", "Signature", "Flash, B", "RAM, B"]
    return table(["Scheme", "Source", *headings], rows)


def server_figure(figures: Figures, key: str, form: str) -> str:
    """The device's tables stay of use where only the device's benchmarks have run."""
    try:
        return form.format(figures.number(key))
    except PageError as error:
        print(f"warning: {error}", file=sys.stderr)
        return "not measured"


def verification(figures: Figures) -> str:
    rows = []
    storage = server_figure(figures, "comc_bytes_per_device", "{:,.0f} B")
    for scheme in SCHEMES:
        for path, label in [("receipt", "batch receipt"), ("commitment", "one commitment")]:
            times = [server_figure(figures, f"{scheme}_{party}_{path}_us", "{:,.1f}") for party in ["verify", "comc"]]
            rows.append([f"{scheme.upper()}, {label}", "measured", *times, storage if scheme == "flrsha" else ""])
        for paper in quoted.SERVERS[scheme]:
            times = [f"{paper.verify_us:g}", f"{paper.comc_us:g}"]
            rows.append([paper.name, f"quoted: {paper.source}", *times, paper.comc_storage])
    return table(["Scheme", "Source", "Verifier, µs an entry", "One ComC, µs an entry", "ComC storage a device"], rows)


def full_costs(figures: Figures) -> list[tuple[str, str, Cost]]:
    """Each with its name and its storage mode."""
    default = figures.build("flrsha", "ascon")
    costs = [(build.name, "tally", build.cost()) for build in figures.builds()]
    costs += [(default.name, mode, default.cost(mode)) for mode in ["pipe", "outbox"]]
    return [*costs, (OUR_ECDSA, "none", Cost(figures.count("ecdsa_cycles"), radio_bytes=64))]


def pressure_days(joules: float) -> str:
    return whole(battery_days(PRESSURE, joules))


def signing_alone(cycles: float) -> list[str]:
    """The papers' model."""
    joules = Cost(cycles).joules
    pulse_days = f"{battery_days(PULSE, joules):.1f}"
    return [f"{1e3 * joules:.2f}", f"{joules / PAPERS_PULSE_SAMPLE_JOULES:.2%}", pulse_days, pressure_days(joules)]


def energy(figures: Figures) -> str:
    rows = [["No signature", "", *signing_alone(0), "", ""]]
    for name, mode, cost in full_costs(figures):
        label = f"{name}, {mode}" if mode in ["pipe", "outbox"] else name
        whole_entry = [f"{1e3 * cost.joules:.2f}", pressure_days(cost.joules)]
        rows.append([label, "measured", *signing_alone(cost.cycles), *whole_entry])
    for paper in [*quoted.SIGNERS.values(), *quoted.CONVENTIONAL]:
        rows.append([paper.name, "quoted", *signing_alone(paper.cycles), "", ""])
    papers_headings = ["Signing, mJ", "Of a pulse sample", "Pulse, days", "Pressure, days"]
    return table(["Scheme", "Cycles are", *papers_headings, "Whole entry, mJ", "Then pressure, days"], rows)
