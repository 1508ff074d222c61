"""A claim, our figure for it, and the rule that gives the verdict (docs/commands.md)."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

from torquic_analysis.errors import AnalysisError
from torquic_analysis.stats import intervals, stalls, verdicts
from torquic_analysis.stats.contrast import LOWER_BOUND, Contrast
from torquic_analysis.stats.intervals import Interval
from torquic_analysis.stats.measure import lost_share, lower_bound
from torquic_analysis.stats.metrics import LEAST, METRICS
from torquic_analysis.stats.period import ALL
from torquic_analysis.stats.series import Series
from torquic_analysis.stats.study import Study
from torquic_analysis.stats.verdicts import INCONCLUSIVE

REPRODUCED, NOT_REPRODUCED = "reproduced", "not reproduced"
#: How far from a published value, and from a published change, ours may lie, as a share of it.
VALUE_TOLERANCE, CHANGE_TOLERANCE = 0.10, 0.33
# A verdict, and the least and the most for which it holds.
_Region = tuple[str, float, float]
# A swept value is a number, or else the name of a case.
_At = dict[str, Annotated[float | str, Field(union_mode="left_to_right")]]


class Where(BaseModel):
    """One point of one of a paper's experiments."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    part: str
    #: Swept keys, in base units. Those left out take their first value.
    at: _At = {}


class Claim(Where):
    """A value of `variant`, or with `baseline` its relative change. At most one target is set."""

    metric: str
    group: str = ALL
    statistic: Literal["p50", "p90", "p99", "mean", "geomean", "min"] = "p50"
    variant: str
    baseline: str | None = None
    #: Where the baseline ran, if not at the same point.
    baseline_at: _At | None = None
    published: float | None = None
    at_most: float | None = None
    at_least: float | None = None
    #: What qualifies its verdict, whatever the runs show.
    note: str = ""
    #: Named beforehand as what the study is for, and so not corrected for the other claims.
    primary: bool = False
    #: Its row and column in the paper's map.
    cell: tuple[str, str] | None = None

    @model_validator(mode="after")
    def _sound(self) -> Self:
        if self.metric not in METRICS:
            raise ValueError(f"unknown metric {self.metric!r}; choose from {', '.join(METRICS)}")
        if [self.published, self.at_most, self.at_least].count(None) < 2:
            raise ValueError("give only one of published, at_most and at_least")
        return self


@dataclass(frozen=True)
class Finding:
    claim: Claim
    verdict: str
    value: float | None = None
    low: float | None = None
    high: float | None = None
    seeds: int = 0
    note: str = ""
    #: Of the test behind its verdict, or the one that came nearest.
    p_value: float | None = None


def judge_all(claims: Sequence[Claim], studies: Mapping[str, Study]) -> list[Finding]:
    """`studies` are by part."""
    return corrected([judge(claim, studies.get(claim.part)) for claim in claims])


def corrected(findings: list[Finding]) -> list[Finding]:
    """A verdict stands only if it survives the correction for the rest."""
    family = {
        index: found.p_value
        for index, found in enumerate(findings)
        if found.p_value is not None and not found.claim.primary
    }
    for index, adjusted in zip(family, verdicts.adjusted(list(family.values())), strict=True):
        found = findings[index]
        if adjusted > verdicts.LEVEL and found.verdict != INCONCLUSIVE:
            note = "; ".join(filter(None, [verdicts.CHANCE, found.note]))
            findings[index] = replace(found, verdict=INCONCLUSIVE, note=note)
    return findings


def _sides(claim: Claim, study: Study) -> list[Series]:
    """Those that the study has of the variant and the baseline."""
    wanted = (claim.variant, claim.at), (claim.baseline, claim.baseline_at or claim.at)
    return [
        one
        for name, at in wanted
        if (point := study.point(at)) is not None
        for one in study.select(claim.metric, claim.group, point)
        if one.variant == name
    ]


def judge(claim: Claim, study: Study | None) -> Finding:
    sides = _sides(claim, study) if study else []
    if len(sides) < 1 + bool(claim.baseline) or not all(side.by_seed for side in sides):
        return Finding(claim, verdicts.NO_DATA)
    if claim.statistic not in (LEAST, *METRICS[claim.metric].statistics):
        raise AnalysisError(f"{claim.metric} has no {claim.statistic}; use its mean.")
    notes = [
        f"{side.variant} lost {share:.0%} of its downloads"
        for side in sides
        if (share := lost_share(side.downloads)) >= 0.01
    ]
    if claim.baseline:
        return _change(claim, Contrast(sides[0], sides[1], claim.statistic), notes)
    own = list(sides[0].by_seed.values())
    values = np.array([each.statistic(claim.statistic) for each in own])
    if np.isnan(values).any():
        return Finding(claim, verdicts.NO_DATA)
    if claim.statistic == LEAST:
        least = float(values.min())
        estimate = Interval(least, least, least)
    else:
        estimate = intervals.paired(values, np.zeros(len(own)))
    down, up = (stalls.leeway(own, claim.statistic, direction) for direction in (-1, 1))
    bound = lower_bound(own, claim.statistic)
    notes += [LOWER_BOUND] * bound
    found = _finding(claim, estimate, len(own), (down, up), (False, bound), notes)
    if found.low is None:
        return found
    low, high = sides[0].cut(estimate.low, estimate.high, values)
    return replace(found, low=float(low), high=float(high))


def _change(claim: Claim, contrast: Contrast, notes: list[str]) -> Finding:
    if not contrast.seeds:
        return Finding(claim, verdicts.NO_DATA)
    found = contrast.change
    if not contrast.relative:
        value = None if np.isnan(found.value) else found.value
        note = "the baseline's value may be zero"
        return Finding(claim, INCONCLUSIVE, value, seeds=contrast.seeds, note=note)
    # As in a comparison, a side whose figure flatters it can lose, and nothing else.
    may_fall, may_rise = {
        "lower": contrast.flattered[::-1],
        "higher": contrast.flattered,
        None: [False, False],
    }[contrast.variant.metric.better]
    doubt = may_fall and not found.high < 0, may_rise and not found.low > 0
    return _finding(claim, found, contrast.seeds, contrast.leeway, doubt, notes + contrast.notes)


def finding(claim: Claim, estimate: Interval, seeds: int) -> Finding:
    """For an estimate that nothing but chance leaves in doubt."""
    return _finding(claim, estimate, seeds, (0, 0), (False, False), [])


def _finding(
    claim: Claim,
    estimate: Interval,
    seeds: int,
    leeway: tuple[float, float],
    doubt: tuple[bool, bool],
    notes: list[str],
) -> Finding:
    """A verdict must hold wherever in `leeway` Linux's TCP would put the estimate.

    It must also hold however far down or up it went, where lost downloads leave that in `doubt`.
    """
    low, high = (estimate.low, estimate.high) if estimate.bounded else (estimate.value,) * 2
    found, (down, up) = verdict(claim, low, high), leeway
    if found != INCONCLUSIVE and found != verdict(claim, low - down, high + up):
        found, notes = INCONCLUSIVE, [stalls.NOTE, *notes]
    elif not estimate.bounded:
        found = verdicts.ONE_SEED
    elif found != verdict(claim, -np.inf if doubt[0] else low, np.inf if doubt[1] else high):
        found = INCONCLUSIVE
    own = Finding(claim, found, estimate.value, seeds=seeds, note="; ".join(notes))
    if not estimate.bounded or (claim.statistic == LEAST and not claim.baseline):
        return own
    regions = _regions(claim)
    tested = [each for each in regions if each[0] == found] or regions
    p_value = min((estimate.p_within(least, most) for _, least, most in tested), default=None)
    return replace(own, low=low, high=high, p_value=p_value)


def verdict(claim: Claim, low: float, high: float) -> str:
    """That of the region in which the whole interval lies."""
    regions = _regions(claim)
    fitting = (name for name, least, most in regions if least <= low and high <= most)
    return next(fitting, INCONCLUSIVE if regions else "")


def _around(inside: str, outside: str, least: float, most: float) -> list[_Region]:
    below = [(outside, -np.inf, math.nextafter(least, -np.inf))] * (least > -np.inf)
    above = [(outside, math.nextafter(most, np.inf), np.inf)] * (most < np.inf)
    return [(inside, least, most), *below, *above]


def _regions(claim: Claim) -> list[_Region]:
    if claim.published is not None:
        margin = abs(claim.published) * (CHANGE_TOLERANCE if claim.baseline else VALUE_TOLERANCE)
        return _around(
            REPRODUCED, NOT_REPRODUCED, claim.published - margin, claim.published + margin
        )
    if claim.at_most is not None:
        return _around("met", "missed", -np.inf, claim.at_most)
    if claim.at_least is not None:
        return _around("met", "missed", claim.at_least, np.inf)
    if not claim.baseline:
        return []
    tiny, equal = math.ulp(0), verdicts.margins(verdicts.PRECISION)
    return [("lower", -np.inf, -tiny), ("higher", tiny, np.inf), (verdicts.NO_DIFFERENCE, *equal)]
