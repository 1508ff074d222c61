"""The relay benchmark's figures, numbered as in Engler and Goldberg's paper."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from torquic_analysis.figures.bars import Bars
from torquic_analysis.figures.style import (
    ONE_COLUMN,
    PANEL_HEIGHT,
    TWO_COLUMNS,
    Captioned,
    Drawing,
    looks,
    styled,
)
from torquic_analysis.formats.benchmark import UPLOAD, Repeat
from torquic_analysis.stats.benchmark import MEASURES, upload_of

_BY_WORKERS = ("throughput", "memory", "main_cpu_per_byte")
_QUANTILES = np.linspace(0, 1, 101)


def draw(repeats: Sequence[Repeat], summary: pl.DataFrame) -> Iterator[tuple[str, Drawing]]:
    yield "figure-7", _by_workers(summary.filter(pl.col("metric").is_in(_BY_WORKERS), part=UPLOAD))
    yield "figure-8", _times(repeats, "ttlb", "last_s")
    yield "figure-9", _times(repeats, "ttfb", "first_s")


def _sheet(width: float) -> Figure:
    return Captioned(figsize=(width, PANEL_HEIGHT + 0.5), layout="constrained")


def _by_workers(rows: pl.DataFrame) -> Drawing:
    family = pl.col("variant").str.replace(r"-\d+$", "")
    styles = looks(rows.select(family.unique())["variant"].to_list())
    notes: list[str] = []
    with styled():
        figure = _sheet(TWO_COLUMNS)
        for place, metric in enumerate(_BY_WORKERS, 1):
            axis, measure = figure.add_subplot(1, len(_BY_WORKERS), place), MEASURES[metric]
            own, scale = rows.filter(metric=metric), measure.display.scale
            bars = Bars.of_values(own, scale)
            limits = bars.limits(changes=False)
            notes += bars.notes(limits)
            axis.set(xlabel="Workers", ylabel=measure.display.titled(measure.title), ylim=limits)
            axis.xaxis.set_major_locator(MaxNLocator(integer=True))
            for index, ((name,), line) in enumerate(own.group_by(family, maintain_order=True)):
                look: dict[str, Any] = styles[name] | {"label": name if place == 1 else None}
                # Side by side, so that their intervals do not hide each other.
                places = line["workers"].to_numpy() + 0.05 * (index - 1)
                Bars.of_values(line, scale).paint(axis, places, look, upright=True)
        figure.legend(loc="outside upper center", ncols=len(styles))
    caption = "One middle relay while all its circuits upload, by its number of workers."
    return Drawing(figure, rows, " ".join([caption, *dict.fromkeys(notes)]))


def _times(repeats: Sequence[Repeat], metric: str, field: str) -> Drawing:
    arms, measure, frames = list(repeats[0].arms), MEASURES[metric], []
    styles = looks(arms)
    with styled():
        figure = _sheet(ONE_COLUMN)
        axis = figure.add_subplot()
        for arm in arms:
            times = np.concatenate([getattr(upload_of(each.arms[arm]), field) for each in repeats])
            curve = np.quantile(times, _QUANTILES)
            axis.plot(curve, _QUANTILES, label=arm, markevery=0.25, **styles[arm])
            columns = {"variant": arm, "metric": metric, "quantile": _QUANTILES, "value": curve}
            frames.append(pl.DataFrame(columns))
        axis.set(xlabel=measure.display.titled(measure.title), ylabel="Share of circuits")
        axis.set(xlim=(0, None), ylim=(0, 1))
        figure.legend(loc="outside upper center", ncols=4, handlelength=2, columnspacing=0.8)
    caption = f"{measure.title} of each circuit's upload, over all repeats."
    return Drawing(figure, pl.concat(frames), caption)
