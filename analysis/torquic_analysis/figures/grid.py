"""A map of where each variant wins, ties and loses: the claims that name a cell."""

from collections.abc import Sequence

import polars as pl
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from torquic_analysis.figures.style import TWO_COLUMNS, Captioned, Drawing, styled
from torquic_analysis.stats import verdicts
from torquic_analysis.stats.claims import Finding
from torquic_analysis.stats.metrics import METRICS

WINS, TIES, LOSES, OPEN = "wins", "ties", "loses", "undecided"
# Each cell also has its word, for print in grey.
_COLOURS = {WINS: "#9ECAE1", TIES: "#E0E0E0", LOSES: "#FDAE6B", OPEN: "white"}


def outcome(found: Finding) -> str:
    if found.verdict in ("lower", "higher"):
        return WINS if found.verdict == METRICS[found.claim.metric].better else LOSES
    return TIES if found.verdict == verdicts.NO_DIFFERENCE else OPEN


def draw(findings: Sequence[Finding]) -> Drawing | None:
    cells = [(each, *each.claim.cell) for each in findings if each.claim.cell]
    if all(each.value is None for each, _, _ in cells):
        return None
    data = pl.DataFrame(
        {"variant": each.claim.variant, "baseline": each.claim.baseline, "row": row}
        | {"column": column, "outcome": outcome(each), "seeds": each.seeds}
        | {
            name: None if change is None else 1 + change
            for name, change in (
                ("ratio", each.value),
                ("ci_low", each.low),
                ("ci_high", each.high),
            )
        }
        for each, row, column in cells
    )
    panels = data.partition_by("variant", "baseline", maintain_order=True)
    rows, columns = (data[name].unique(maintain_order=True).to_list() for name in ("row", "column"))
    with styled():
        figure = Captioned(figsize=(TWO_COLUMNS, 0.75 + 0.5 * len(rows)), layout="constrained")
        axes = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
        for axis, own in zip(axes, panels, strict=True):
            _panel(axis, own, rows, columns)
    return Drawing(
        figure,
        data,
        "Ratios with 95% intervals. A tie lies wholly within "
        f"{verdicts.PRECISION:.0%}; an empty cell has no runs.",
    )


def _panel(axis: Axes, cells: pl.DataFrame, rows: list[str], columns: list[str]) -> None:
    for cell in cells.drop_nulls("ratio").iter_rows(named=True):
        x, y = columns.index(cell["column"]), rows.index(cell["row"])
        colour = _COLOURS[cell["outcome"]]
        box = Rectangle((x - 0.5, y - 0.5), 1, 1, fc=colour, ec="0.5", lw=0.5, clip_on=False)
        axis.add_patch(box)
        lines = [cell["outcome"], f"{cell['ratio']:.2f}"]
        if cell["ci_low"] is not None:
            lines.append(f"[{cell['ci_low']:.2f}, {cell['ci_high']:.2f}]")
        axis.text(x, y, "\n".join(lines), ha="center", va="center", size=8)
    axis.set(xlim=(-0.5, len(columns) - 0.5), ylim=(len(rows) - 0.5, -0.5))
    axis.set_title(f"{cells['variant'][0]} / {cells['baseline'][0]}")
    axis.set_xticks(range(len(columns)), columns)
    axis.set_yticks(range(len(rows)), rows)
    axis.tick_params(length=0)
    axis.spines[:].set_visible(False)
    axis.grid(visible=False)
