"""What a metric is, and how its samples are put into groups."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import polars as pl

from torquic_analysis.stats.period import ALL, Period

QUANTILES = {"p50": 0.5, "p90": 0.9, "p99": 0.99}
MEAN, GEOMEAN, LEAST = "mean", "geomean", "min"
LEVELS = QUANTILES | {LEAST: 0.0}

Samples = Callable[[Period], pl.DataFrame]
Better = Literal["lower", "higher", None]
Limits = tuple[float, float]


@dataclass(frozen=True)
class Metric:
    name: str
    label: str
    unit: str
    better: Better
    function: Samples
    distribution: bool  # false: only the mean is meaningful
    of_downloads: bool  # true: failed and unfinished downloads are counted beside it
    milliseconds: bool  # true: people are shown ms, while files keep seconds
    drawn: bool  # false: it gets no figure of its own
    positive: bool  # false: zero is a usual value, so it has no geometric mean
    limits: Limits  # the least and the most that it can be

    def samples(self, period: Period) -> pl.DataFrame:
        """`group`, `value` and `censored`, with every group of onion clients named apart."""
        group, found = pl.col("group").str, []
        for part in period.parts:
            rows = self.function(part)
            censored = "censored" if "censored" in rows.columns else False
            named = group.strip_suffix(part.suffix) + part.suffix
            found.append(rows.select(named, "value", censored=censored))
        return pl.concat(found)

    @property
    def statistics(self) -> list[str]:
        return [*QUANTILES, MEAN, *[GEOMEAN] * self.positive] if self.distribution else [MEAN]


METRICS: dict[str, Metric] = {}


def metric(
    label: str,
    unit: str = "s",
    better: Better = "lower",
    *,
    distribution: bool = True,
    of_downloads: bool = False,
    milliseconds: bool = False,
    drawn: bool = True,
    positive: bool = True,
    limits: Limits | None = None,
) -> Callable[[Samples], Samples]:
    fraction = not distribution and unit in ("share", "index")
    usual = (0, 1) if fraction else (0, math.inf)

    def register(samples: Samples) -> Samples:
        name = samples.__name__
        flags = distribution, of_downloads, milliseconds, drawn, positive, limits or usual
        METRICS[name] = Metric(name, label, unit, better, samples, *flags)
        return samples

    return register


def check(name: str | None, statistic: str | None) -> None:
    """Raises `ValueError` unless there is such a metric, with that statistic."""
    if name is None:
        return
    if name not in METRICS:
        raise ValueError(f"unknown metric {name[:80]!r}; choose from {', '.join(METRICS)}")
    if statistic not in (None, *(known := METRICS[name].statistics)):
        raise ValueError(f"{name} has no {statistic}; choose from {', '.join(known)}")


def grouped(
    rows: pl.DataFrame,
    value: str | pl.Expr,
    groups: Sequence[str] = ("workload", "group"),
    censored: pl.Expr | bool = False,
) -> pl.DataFrame:
    """Every row in `all`, and again in the group that each of these columns names."""
    names = pl.concat_list(pl.repeat(ALL, pl.len()), *groups)
    each = rows.lazy().select(group=names, value=value, censored=censored).explode("group")
    return each.cast({"value": pl.Float64}).drop_nulls().collect()


def pooled(rows: pl.DataFrame, value: str | pl.Expr) -> pl.DataFrame:
    """Every row in the group `all`."""
    return grouped(rows, value, ())
