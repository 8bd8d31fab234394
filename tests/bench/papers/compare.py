"""Usage: compare.py BENCH_FOLDER DOCS_FOLDER

Rewrites the marked regions of performance.md, and draws its plots.
"""

import sys
from pathlib import Path

import tables
from figures import Figures, PageError

REGIONS = {
    "signing": tables.signing,
    "verification": tables.verification,
    "energy": tables.energy,
}


def replace_region(page: str, name: str, text: str) -> str:
    begin, end = f"<!-- {name}:begin -->", f"<!-- {name}:end -->"
    if page.count(begin) != 1 or page.count(end) != 1 or page.index(end) < page.index(begin):
        raise PageError(f"the page must hold {begin} and then {end}, once each")
    return f"{page[: page.index(begin)]}{begin}\n\n{text}\n\n{page[page.index(end) :]}"


def rewrite(page: str, figures: Figures) -> str:
    for name, make in REGIONS.items():
        page = replace_region(page, name, make(figures))
    return page


def main(bench: Path, docs: Path) -> None:
    import plots  # Loading matplotlib takes seconds, which the tests are spared.

    figures, path = Figures(bench), docs / "performance.md"
    path.write_text(rewrite(path.read_text(encoding="utf-8"), figures), encoding="utf-8")
    plots.draw_all(figures, docs / "images")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    try:
        main(Path(sys.argv[1]), Path(sys.argv[2]))
    except (PageError, OSError) as error:
        sys.exit(f"error: {error}")
