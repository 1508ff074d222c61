"""Our perf clients against Torperf's or OnionPerf's measurements of the live network."""

from codecs import BOM_UTF8
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from pydantic import BaseModel, Field, PositiveInt, ValidationError

from torquic_analysis.errors import AnalysisError
from torquic_analysis.figures import cdf
from torquic_analysis.figures.style import Drawing
from torquic_analysis.figures.view import Panel, View
from torquic_analysis.formats import artefact, files
from torquic_analysis.formats.runs import Point
from torquic_analysis.stats.downloads import size_name
from torquic_analysis.stats.intervals import Floats
from torquic_analysis.stats.measure import GRID
from torquic_analysis.stats.period import ALL
from torquic_analysis.stats.study import Study

NAME = "live network"
#: The axis reaches at least this quantile of the live measurements.
_SHOWN = 0.9
_LOOK: dict[str, Any] = {"color": "0.6", "linewidth": 2.4, "zorder": 1.5, "label": NAME}
_BESIDE = (artefact.LIVE, ".networks/staged/tor_metrics_*.json")
_PERF = "perf"
#: Our metric for the live times, and its axis.
_FROM_REQUEST = "ttlb_completed", "Time to last byte (s)"
_WITH_SETUP = "ttlb_completed_with_setup", "Time to last byte, with setup (s)"

Times = list[Annotated[float, Field(allow_inf_nan=False)]]


class Live(BaseModel):
    """The file that `tornettools stage` makes of OnionPerf's data. Times are in seconds."""

    #: By size in bytes. ``ALL`` pools the sizes in OnionPerf's own mix, so it matches no group.
    download_times: dict[PositiveInt | Literal["ALL"], Times]
    circuit_rtt: Times = []
    circuit_build_times: Times = []
    daily_counts: dict[str, dict[str, int]] = {}

    @property
    def timed_as(self) -> tuple[str, str]:
        """Torperf's files, which have no ``ALL``, count from before the SOCKS request."""
        torperf = self.daily_counts and "ALL" not in self.download_times
        return _WITH_SETUP if torperf else _FROM_REQUEST

    @classmethod
    def read(cls, path: Path) -> "Live":
        try:
            return cls.model_validate_json(files.read(path).removeprefix(BOM_UTF8))
        except ValidationError as error:
            raise AnalysisError(
                f"{path}: {files.first_fault(error)}. Give --torperf the tor_metrics_*.json file "
                "that `tornettools stage` writes."
            ) from error


def beside(study: Study) -> Live | None:
    """What was packed with these runs or staged for them, if it has something to compare with."""
    folders = dict.fromkeys(filter(None, (run.experiment.folder for run in study.runs)))
    paths = (path for folder in folders for each in _BESIDE for path in sorted(folder.glob(each)))
    return next((live for live in map(Live.read, paths) if _downloads(study, live)), None)


def _downloads(study: Study, live: Live) -> dict[Panel, list[float]]:
    sizes = sorted((size, t) for size, t in live.download_times.items() if size != "ALL" and t)
    metric, axis = live.timed_as
    panels = {Panel(metric, f"perf-{size_name(size)}", xlabel=axis): t for size, t in sizes}
    return {panel: times for panel, times in panels.items() if panel.group in study.groups(metric)}


def draw_all(study: Study, live: Live) -> Iterator[tuple[Point, Drawing]]:
    if not (panels := _downloads(study, live)):
        raise AnalysisError(
            "--torperf: download_times has no size that a perf client downloaded in these runs. "
            "Set workload.perf.sizes to the file's sizes."
        )
    for metric, own in (
        ("circuit_rtt", live.circuit_rtt),
        ("circuit_build", live.circuit_build_times),
    ):
        panels[Panel(metric, _PERF if _PERF in study.groups(metric) else ALL)] = own
    curves = {panel: np.quantile(times, GRID) for panel, times in panels.items() if times}
    for point in study.points:
        if drawing := _draw(View(study), curves, point):
            yield point, drawing


def _draw(view: View, curves: dict[Panel, Floats], point: Point) -> Drawing | None:
    rows = []

    def overlay(axis: Axes, panel: Panel, scale: float) -> None:
        values = curves[panel] * scale
        axis.plot(values, GRID, **_LOOK)
        axis.set_xlim(right=max(axis.get_xlim()[1], values[np.searchsorted(GRID, _SHOWN)]))
        names = {"variant": NAME, "metric": panel.metric, "group": panel.group, "unit": "s"}
        rows.append(pl.DataFrame(names | {"quantile": GRID, "value": curves[panel]}))

    note = "Download times, ours and the live network's, are of those that completed."
    drawing = cdf.draw(view, list(curves), point, cdf.Overlay(overlay, _LOOK, note))
    if drawing is None:
        return None
    data = pl.concat([drawing.data, *rows], how="diagonal")
    return replace(drawing, data=data.with_columns(pl.col("metric").str.replace("_completed", "")))
