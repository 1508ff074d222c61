"""The measurements of one variant, metric, group and sweep point, over seeds."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from torquic_analysis.formats.experiment import Experiment
from torquic_analysis.formats.runs import Point, Run
from torquic_analysis.stats import intervals
from torquic_analysis.stats.downloads import ONION, size_of
from torquic_analysis.stats.intervals import Floats
from torquic_analysis.stats.measure import GRID, Measurement, lower_bound, outcomes
from torquic_analysis.stats.metrics import METRICS, POSITIONS, Metric
from torquic_analysis.stats.period import ALL

Schema = dict[str, type[pl.DataType]]
SUMMARY: Schema = (
    dict.fromkeys(("variant", "metric", "group", "statistic"), pl.String)
    | dict.fromkeys(("value", "ci_low", "ci_high"), pl.Float64)
    | {"unit": pl.String}
    | dict.fromkeys(("samples", "failures", "seeds", "censored"), pl.Int64)
    | {"lower_bound": pl.Boolean}
)


@dataclass(frozen=True)
class Series:
    variant: str
    point: Point
    metric: Metric
    group: str
    measurements: list[Measurement]

    @cached_property
    def by_seed(self) -> dict[int, Measurement]:
        """The seeds that have samples."""
        return {each.run.manifest.seed: each for each in self.measurements if each.samples}

    @property
    def runs(self) -> list[Run]:
        return [each.run for each in self.measurements]

    @property
    def downloads(self) -> Counter[str]:
        return outcomes(self.measurements)

    def summary(self) -> list[dict[str, Any]]:
        seeds = self.by_seed.values()
        rows = []
        for statistic in self.metric.statistics:
            row = {
                "variant": self.variant,
                "metric": self.metric.name,
                "group": self.group,
                "statistic": statistic,
                "unit": self.metric.unit,
                "samples": sum(each.samples for each in seeds),
                "failures": self.downloads["failed"],
                "seeds": len(seeds),
                "censored": sum(each.censored for each in seeds),
                "lower_bound": lower_bound(seeds, statistic),
            }
            if seeds:
                estimate = self.estimate([each.statistic(statistic) for each in seeds])
                row |= {name: float(value) for name, value in estimate.items()}
            rows.append(row | dict(self.point))
        return rows

    @property
    def reached(self) -> float:
        """The highest quantile that every seed knows."""
        return min((each.reached for each in self.by_seed.values()), default=0.0)

    def cdf(self) -> pl.DataFrame:
        """Each `reached` quantile's mean over seeds, and interval; needs a seed with samples."""
        estimate = self.estimate([each.quantiles for each in self.by_seed.values()])
        names = {"variant": self.variant, "metric": self.metric.name, "group": self.group}
        extra = {"unit": self.metric.unit} | dict(self.point)
        rows = pl.DataFrame(names | {"quantile": GRID} | estimate | extra).fill_nan(None)
        return rows.filter(pl.col("quantile") <= self.reached)

    def estimate(self, values: list[float] | list[Floats]) -> dict[str, Floats]:
        estimate = intervals.over_seeds(values)
        low, high = self.cut(estimate.low, estimate.high, values)
        return {"value": estimate.value, "ci_low": low, "ci_high": high}

    def cut(self, low: ArrayLike, high: ArrayLike, values: ArrayLike) -> tuple[Floats, Floats]:
        """To the metric's limits; the lower holds only where no seed's value is under it."""
        least, most = self.metric.limits
        floor = np.where(np.min(values, axis=0) < least, -np.inf, least)
        return np.maximum(low, floor), np.minimum(high, most)


def collect(measurements: Iterable[Measurement], points: Sequence[Point] = ((),)) -> list[Series]:
    """In the order of sweep points, metrics, groups, and then variants as given."""
    members = defaultdict(list)
    for each in measurements:
        members[each.run.point, each.metric.name, each.group, each.run.variant].append(each)
    series = [
        Series(variant, point, METRICS[metric], group, found)
        for (point, metric, group, variant), found in members.items()
    ]
    metrics = list(METRICS)
    return sorted(
        series,
        key=lambda s: (points.index(s.point), metrics.index(s.metric.name), group_order(s.group)),
    )


def frame(rows: list[dict[str, Any]], schema: Schema, sweep: Iterable[str]) -> pl.DataFrame:
    return pl.DataFrame(rows, schema | dict.fromkeys(sweep, pl.String)).fill_nan(None)


def point_order(point: Point, experiment: Experiment) -> list[tuple[float, int, str]]:
    """Numbers ascend, and words keep the experiment's order."""
    listed = {key: [*experiment.swept(key), value.lower()] for key, value in point}
    return [
        (as_number(value) or 0, listed[key].index(value.lower()), value) for key, value in point
    ]


def as_number(text: str) -> float | None:
    try:
        return float(text)
    except ValueError:
        return None


def group_order(group: str) -> tuple[int, float, str]:
    """`all`, relay positions, classes, then downloads from small to large."""
    if (name := group.removesuffix(ONION)) in (ALL, *POSITIONS):
        return 0, (ALL, *POSITIONS).index(name), group
    size = size_of(group)
    return (1, 0, group) if size is None else (2, size, group)
