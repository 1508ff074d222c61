"""The primary endpoint's estimate, and how narrow its interval is."""

import math
import tempfile
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np

from torquic_analysis.errors import AnalysisError
from torquic_analysis.formats.discovery import discover
from torquic_analysis.formats.lock import held
from torquic_analysis.formats.runs import Point, point_name
from torquic_analysis.stats import comparison, intervals
from torquic_analysis.stats.contrast import Contrast
from torquic_analysis.stats.series import Series
from torquic_analysis.stats.study import Study, check_options
from torquic_analysis.stats.verdicts import NO_DATA, PRECISION
from torquic_analysis.tables import store


@dataclass(frozen=True)
class Result:
    """At one sweep point. With only one variant there is no ratio: the width is its value's."""

    name: str
    point: Point
    variant: str
    baseline: str | None
    seeds: int = 0
    value: float | None = None
    baseline_value: float | None = None
    ratio: float | None = None
    low: float | None = None
    high: float | None = None
    #: The interval's longer arm, as a share of the estimate.
    half_width: float | None = None
    seeds_needed: int | None = None
    verdict: str = NO_DATA
    note: str = ""
    paired_share: float | None = None


def estimates(study: Study, precision: float = PRECISION) -> list[Result]:
    """One for each sweep point and variant."""
    endpoint, results, contrasts = study.primary, {}, {}
    for key in product(study.points, endpoint.variants):
        point, variant = key
        name = " at ".join(filter(None, [endpoint.label(variant), point_name(point)]))
        results[key] = Result(name, point, variant, endpoint.baseline)
        sides = {one.variant: one for one in study.select(endpoint.metric, endpoint.group, point)}
        ours, theirs = sides.get(variant), sides.get(endpoint.baseline or "")
        if ours and theirs:
            contrasts[key] = Contrast(ours, theirs, endpoint.statistic)
        elif ours and not endpoint.baseline:
            results[key] = _alone(results[key], ours, endpoint.statistic, precision)
    rows = comparison.judged(list(contrasts.values()), precision)
    for key, row in zip(contrasts, rows, strict=True):
        ratio, low, high = (_number(row.get(f"ratio{end}")) for end in ("", "_low", "_high"))
        results[key] = replace(
            results[key],
            seeds=row["seeds"],
            value=row.get("value"),
            baseline_value=row.get("baseline_value"),
            seeds_needed=row.get("seeds_needed"),
            verdict=row["verdict"],
            paired_share=row["paired_share"],
            ratio=ratio,
            low=low,
            high=high,
            half_width=_half_width(ratio, low, high),
            note=row["note"] or "",
        )
    return list(results.values())


def widths(out: Path, precision: float = PRECISION) -> list[Result]:
    """`estimates` for a results folder. It draws nothing, and keeps the tables that it makes."""
    check_options(precision=precision)
    with held(out), tempfile.TemporaryDirectory(prefix="torquic-") as name:
        runs, notes = discover([out], Path(name))
        study = Study(runs, notes, None, partial(store.ensure, scratch=Path(name)))
        for run in runs:
            if update := store.update(run, study.period(run).tables, run.path):
                with held(run.path):
                    update.apply()
        if study.primary_fault:
            raise AnalysisError(f"{out}: {study.primary_fault}.")
        return estimates(study, precision)


def _alone(result: Result, own: Series, statistic: str, precision: float) -> Result:
    values = np.array([each.statistic(statistic) for each in own.by_seed.values()])
    if not len(values) or np.isnan(values).any():
        return result
    found = intervals.paired(values, np.zeros(len(values)))
    needed = len(values) > 1 and intervals.seeds_needed(found.spread, precision * abs(found.value))
    return replace(
        result,
        seeds=len(values),
        value=found.value,
        half_width=_half_width(found.value, _number(found.low), _number(found.high)),
        seeds_needed=needed or None,
        verdict="",
    )


def _number(value: float | None) -> float | None:
    return None if value is None or math.isnan(value) else value


def _half_width(value: float | None, low: float | None, high: float | None) -> float | None:
    if not value or low is None or high is None:
        return None
    return max(high - value, value - low) / abs(value)
