"""The rows of comparison.csv: differences between variants, and their verdicts."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import combinations, groupby
from typing import Any

import polars as pl

from torquic_analysis.formats.runs import Point
from torquic_analysis.stats import intervals, stalls, verdicts
from torquic_analysis.stats.contrast import Contrast
from torquic_analysis.stats.measure import unfinished
from torquic_analysis.stats.series import Schema, Series
from torquic_analysis.stats.verdicts import CHANCE, INCONCLUSIVE, NO_DIFFERENCE, TOO_WIDE

LOSES_MORE = "more downloads failed or stalled"
FEW_SAMPLES = "few samples"

_COUNTS = ("failures", "baseline_failures", "unfinished", "baseline_unfinished")
_NUMBERS = ("value", "baseline_value", "difference", "ci_low", "ci_high", "relative_difference")
COMPARISON: Schema = (
    dict.fromkeys(("variant", "baseline", "metric", "group", "statistic"), pl.String)
    | dict.fromkeys((*_NUMBERS, "ratio", "ratio_low", "ratio_high"), pl.Float64)
    | dict.fromkeys(("unit", "verdict", "note"), pl.String)
    | dict.fromkeys(("p_value", "p_adjusted", "paired_share"), pl.Float64)
    | dict.fromkeys(("seeds", "seeds_needed", *_COUNTS), pl.Int64)
    | {"primary": pl.Boolean}
)
BETWEEN: Schema = COMPARISON | dict.fromkeys(("key", "baseline_at"), pl.String)
Row = dict[str, Any]


def compare(
    series: list[Series],
    precision: float,
    baseline: str | None = None,
    is_primary: Callable[[Contrast], bool] = lambda _: False,
) -> list[Row]:
    """Rows for each variant against every variant before it, or against `baseline`."""
    pairs: dict[object, list[Contrast]] = defaultdict(list)
    for _, variants in groupby(series, lambda s: (s.point, s.metric.name, s.group)):
        for first, second in combinations(variants, 2):
            base, other = (second, first) if second.variant == baseline else (first, second)
            if baseline in (None, base.variant):
                pairs[base.point, base.variant, other.variant] += _contrasts(other, base)
    # The primary endpoint was named beforehand, so only its own rows count against it.
    chosen = [each for family in pairs.values() for each in family if is_primary(each)]
    primary = dict(zip(map(id, chosen), judged(chosen, precision), strict=True))
    rows = []
    for family in pairs.values():
        rest = iter(judged([each for each in family if id(each) not in primary], precision))
        for each in family:
            rows.append((primary.get(id(each)) or next(rest)) | {"primary": id(each) in primary})
    return rows


def between(series: list[Series], points: list[Point], precision: float) -> list[Row]:
    """Rows for each variant at two points that differ in one key."""
    at: dict[tuple[str, Point], dict[object, Series]] = defaultdict(dict)
    for one in series:
        at[one.variant, one.point][one.metric.name, one.group] = one
    rows = []
    for key, base, point in _neighbours(points):
        for variant in dict.fromkeys(one.variant for one in series):
            ours, theirs = at[variant, point], at[variant, base]
            both = [(one, theirs[what]) for what, one in ours.items() if what in theirs]
            apart = [pair for pair in both if base not in pair[0].runs[0].points]
            family = [each for pair in apart for each in _contrasts(*pair)]
            where = {"key": key, "baseline_at": dict(base)[key], "primary": False}
            rows += [row | where for row in judged(family, precision)]
    return rows


def _neighbours(points: list[Point]) -> Iterator[tuple[str, Point, Point]]:
    """Each value of a key against its first and the one before: all pairs would be too many."""
    for key, _ in points[0]:
        lines = defaultdict(list)
        for point in points:
            lines[tuple(pair for pair in point if pair[0] != key)].append(point)
        for line in lines.values():
            for index, point in enumerate(line[1:]):
                yield from ((key, base, point) for base in dict.fromkeys([line[0], line[index]]))


def _contrasts(variant: Series, baseline: Series) -> list[Contrast]:
    return [Contrast(variant, baseline, statistic) for statistic in variant.metric.statistics]


def judged(family: list[Contrast], precision: float) -> list[Row]:
    """Each one's row. A verdict stands only if it survives the correction for their number."""
    rows = [_row(each, precision) for each in family]
    tested = [(each, row) for each, row in zip(family, rows, strict=True) if each.seeds > 1]
    # A class with one size is two groups of the same samples, and one test.
    keys = [(row["metric"], row["statistic"], row["value"], row["p_value"]) for _, row in tested]
    unequal = _adjusted(keys, (row["p_value"] for _, row in tested))
    equal = _adjusted(keys, (each.p_equal(precision) for each, _ in tested))
    for key, (each, row) in zip(keys, tested, strict=True):
        verdict, why = _verdict(each, precision, unequal[key], equal[key])
        row |= {"verdict": verdict, "p_adjusted": unequal[key], "note": [why, *row["note"]]}
    return [row | {"note": "; ".join(filter(None, row["note"])) or None} for row in rows]


def _adjusted(keys: Sequence[object], p_values: Iterable[float]) -> dict[object, float]:
    distinct = dict(zip(keys, p_values, strict=True))
    return dict(zip(distinct, verdicts.adjusted(list(distinct.values())), strict=True))


def _row(contrast: Contrast, precision: float) -> Row:
    variant, statistic = contrast.variant, contrast.statistic
    lost, baseline_lost = contrast.downloads
    notes = {
        LOSES_MORE: contrast.loses_more[0],
        f"{LOSES_MORE} in the baseline": contrast.loses_more[1],
        FEW_SAMPLES: not all(each.supports(statistic) for side in contrast.sides for each in side),
    }
    row: Row = dict(variant.point) | {
        "variant": variant.variant,
        "baseline": contrast.baseline.variant,
        "metric": variant.metric.name,
        "group": variant.group,
        "statistic": statistic,
        "unit": variant.metric.unit,
        "verdict": verdicts.NO_DATA,
        "note": [note for note, applies in notes.items() if applies] + contrast.notes,
        "seeds": contrast.seeds,
        "failures": lost["failed"],
        "baseline_failures": baseline_lost["failed"],
        "unfinished": unfinished(lost),
        "baseline_unfinished": unfinished(baseline_lost),
        "paired_share": contrast.paired_share,
    }
    if not contrast.seeds:
        return row
    value, base = (float(side.mean()) for side in contrast.values)
    found, change = contrast.difference, contrast.change
    row |= {
        "value": value,
        "baseline_value": base,
        "difference": found.value,
        "ci_low": found.low,
        "ci_high": found.high,
        "relative_difference": change.value,
        "ratio": 1 + change.value,
        "ratio_low": 1 + change.low,
        "ratio_high": 1 + change.high,
    }
    if contrast.seeds == 1 and contrast.explained_by_stalls:
        return row | {"verdict": INCONCLUSIVE, "note": [stalls.NOTE, *row["note"]]}
    if contrast.seeds == 1:
        return row | {"verdict": verdicts.ONE_SEED}
    if math.isnan(change.spread):
        needed = intervals.seeds_needed(found.spread, precision * abs(base))
    else:
        needed = intervals.seeds_needed(change.spread, math.log1p(precision))
    return row | {"p_value": contrast.tested.p_value, "seeds_needed": needed}


def _verdict(
    contrast: Contrast, precision: float, p_unequal: float, p_equal: float
) -> tuple[str, str]:
    """With the reason for `inconclusive`, unless the row has a note of it anyway."""
    found, better = contrast.tested, contrast.variant.metric.better
    if p_unequal <= verdicts.LEVEL:
        direction = "lower" if found.value < 0 else "higher"
        if contrast.explained_by_stalls:
            return INCONCLUSIVE, stalls.NOTE
        if not better:
            return direction, ""
        # A side cannot win on figures that leave out its worst.
        if contrast.flattered[direction != better]:
            return INCONCLUSIVE, ""
        return "better" if direction == better else "worse", ""
    if p_equal <= verdicts.LEVEL:
        (least, most), (down, up) = verdicts.margins(precision), contrast.leeway
        if found.low - down < least or found.high + up > most:
            return INCONCLUSIVE, stalls.NOTE
        return INCONCLUSIVE if any(contrast.flattered) else NO_DIFFERENCE, ""
    alone = min(found.p_value, contrast.p_equal(precision)) <= verdicts.LEVEL
    return INCONCLUSIVE, CHANCE if alone else TOO_WIDE
