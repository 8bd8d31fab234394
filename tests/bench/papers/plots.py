"""The page's plots, as SVG. The same figures give the same bytes."""

from pathlib import Path

import matplotlib
import quoted
from energy import PRESSURE, Cost, Sensor, battery_days
from figures import SCHEMES, SUITES, Figures
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import StrMethodFormatter
from tables import OUR_ECDSA, full_costs

BLUE, GREEN, ORANGE, GREY = "#0072b2", "#009e73", "#e69f00", "#999999"


def canvas(title: str, x_label: str, height: float) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(8, height), layout="constrained")
    axes = figure.add_subplot()
    axes.set_title(title, loc="left")
    axes.set_xlabel(x_label)
    axes.spines[["top", "right"]].set_visible(False)
    return figure, axes


def save(figure: Figure, path: Path) -> None:
    with matplotlib.rc_context({"svg.hashsalt": "sealtrail", "svg.fonttype": "none"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})


def cycles(figures: Figures) -> Figure:
    figure, axes = canvas("Signing on the ATmega2560: three shares, 32-byte payload", "Thousands of cycles", 4.2)
    series = [
        (f"{suite}, measured", colour, [figures.build(scheme, suite).cycles for scheme in SCHEMES])
        for suite, colour in zip(SUITES, [BLUE, GREEN], strict=True)
    ]
    series.append(("the papers, quoted", GREY, [quoted.SIGNERS[scheme].cycles for scheme in SCHEMES]))
    for number, (label, colour, values) in enumerate(series):
        places = [row + 0.27 * (number - 1) for row in range(len(SCHEMES))]
        bars = axes.barh(places, [value / 1000 for value in values], 0.25, label=label, color=colour)
        axes.bar_label(bars, fmt="{:,.0f}", padding=3)
    axes.set_yticks(range(len(SCHEMES)), [scheme.upper() for scheme in SCHEMES])
    axes.invert_yaxis()
    axes.margins(x=0.08)
    axes.legend(loc="upper right", bbox_to_anchor=(1, 0.72), frameon=False)
    return figure


def energy(figures: Figures) -> Figure:
    figure, axes = canvas("Energy of one entry in tally mode (a model)", "mJ", 3.6)
    rows = [(name.replace("`", ""), cost) for name, mode, cost in full_costs(figures) if mode == "tally"]
    names, ends = [name for name, _ in rows], [0.0] * len(rows)
    parts = [
        ("signing", BLUE, [cost.signing_joules for _, cost in rows]),
        ("radio", ORANGE, [cost.radio_joules for _, cost in rows]),
        ("EEPROM", GREEN, [cost.storage_joules for _, cost in rows]),
    ]
    for label, colour, joules in parts:
        widths = [1e3 * value for value in joules]
        bars = axes.barh(names, widths, left=ends, label=label, color=colour)
        ends = [end + width for end, width in zip(ends, widths, strict=True)]
    axes.bar_label(bars, [f"{end:.2f}" for end in ends], padding=3)
    axes.invert_yaxis()
    axes.set_xlim(0, 1.08 * max(ends))
    axes.legend(frameon=False)
    return figure


def battery(figures: Figures) -> Figure:
    figure, axes = canvas("Battery life of the pressure sensor (a model)", "Seconds between signed samples", 4.2)
    periods = [10 ** (step / 10) for step in range(10, 37)]
    lines = [
        ("no signature", "black", ":", Cost(0)),
        ("FLRSHA, aes-sha256, with radio and EEPROM", GREEN, "-", figures.build("flrsha", "aes-sha256").cost()),
        ("FLRSHA, ascon, with radio and EEPROM", BLUE, "-", figures.build("flrsha", "ascon").cost()),
        ("FLRSHA as quoted, signing only", GREY, "--", Cost(quoted.SIGNERS["flrsha"].cycles)),
        (f"{OUR_ECDSA}, signing only", ORANGE, "--", Cost(figures.count("ecdsa_cycles"))),
    ]
    for label, colour, style, cost in lines:
        days = [battery_days(Sensor(PRESSURE.watts, period), cost.joules) for period in periods]
        axes.loglog(periods, days, style, label=label, color=colour)
    axes.set_ylabel("Days")
    for axis in [axes.xaxis, axes.yaxis]:
        axis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    axes.grid(alpha=0.3)
    axes.legend(loc="lower right")
    return figure


def draw_all(figures: Figures, folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    for name, draw in [("signing-cycles", cycles), ("entry-energy", energy), ("battery-life", battery)]:
        save(draw(figures), folder / f"{name}.svg")
