"""The metrics of side channels (docs/leaks.md). Only a run with `leaks` has samples."""

import math
from collections.abc import Callable, Iterable
from dataclasses import replace

import polars as pl

from torquic_analysis.stats.leaks import Distance, Trial
from torquic_analysis.stats.metrics.registry import metric
from torquic_analysis.stats.period import ALL, Period

CONTROL, OFF_PATH = "control", "off-path"


def _frame(rows: Iterable[tuple[str, float]]) -> pl.DataFrame:
    return pl.DataFrame(list(rows), {"group": pl.String, "value": pl.Float64}, orient="row")


def _trials(period: Period, channel: str) -> list[Trial]:
    return getattr(period.evidence, channel) if period.evidence else []


def _each(period: Period, channel: str, value: Callable[[Trial], float]) -> pl.DataFrame:
    trials = _trials(period, channel)
    return _frame((CONTROL if trial.control else ALL, value(trial)) for trial in trials)


def _scores(period: Period, channel: str) -> pl.DataFrame:
    """`all` has the right candidates."""
    return _frame(
        (CONTROL if trial.control else ALL if right else OFF_PATH, score)
        for trial in _trials(period, channel)
        for score, right in zip(trial.scores, trial.truth, strict=True)
        if right or not trial.control
    )


def _estimates(period: Period) -> list[tuple[Distance, float]]:
    return period.evidence.estimates if period.evidence else []


@metric("ROC area of latency probes", "index", None, distribution=False)
def latency_roc(period: Period) -> pl.DataFrame:
    return _each(period, "latency", lambda trial: trial.roc_area)


@metric("Latency score", "index", None, positive=False, limits=(-math.inf, math.inf))
def latency_score(period: Period) -> pl.DataFrame:
    return _scores(period, "latency")


@metric("Relays left by latency probes", "share", None, distribution=False)
def latency_remaining(period: Period) -> pl.DataFrame:
    return _each(period, "latency", lambda trial: trial.remaining / len(trial.scores))


@metric("Entropy lost to latency probes", "share", None, distribution=False)
def latency_entropy_lost(period: Period) -> pl.DataFrame:
    return _each(period, "latency", lambda trial: 1 - math.log(trial.remaining, len(trial.scores)))


@metric("ROC area of throughput probes", "index", None, distribution=False)
def throughput_roc(period: Period) -> pl.DataFrame:
    return _each(period, "throughput", lambda trial: trial.roc_area)


@metric("ROC area of throughput probes, of either sign", "index", None, distribution=False)
def throughput_roc_unsigned(period: Period) -> pl.DataFrame:
    """Two flows that share a relay with little else take from each other."""
    return _each(period, "throughput", lambda t: replace(t, scores=abs(t.scores)).roc_area)


@metric("Throughput correlation", "index", None, positive=False, limits=(-1, 1))
def throughput_score(period: Period) -> pl.DataFrame:
    return _scores(period, "throughput")


@metric("Highest throughput correlation", "index", None, distribution=False, limits=(-1, 1))
def throughput_peak(period: Period) -> pl.DataFrame:
    peaks = _each(period, "throughput", lambda trial: trial.scores.max())
    return peaks.group_by("group", maintain_order=True).max()


@metric("Entropy left by throughput probes", "bit", None, positive=False)
def throughput_entropy(period: Period) -> pl.DataFrame:
    return _each(period, "throughput", lambda trial: math.log2(trial.remaining))


@metric("Rank by correlation", "relays", None)
def throughput_rank(period: Period) -> pl.DataFrame:
    return _each(period, "throughput", lambda trial: trial.rank)


@metric("ROC area of the latency estimate", "index", None, distribution=False)
def distance_roc(period: Period) -> pl.DataFrame:
    return _each(period, "distance", lambda trial: trial.roc_area)


@metric("Error of the latency estimate", "s", None, milliseconds=True, positive=False)
def distance_error(period: Period) -> pl.DataFrame:
    return _frame((ALL, abs(each.estimate_s - true_s)) for each, true_s in _estimates(period))


@metric("Pings until the best estimate", "pings", None)
def distance_pings(period: Period) -> pl.DataFrame:
    return _frame((ALL, each.pings) for each, _ in _estimates(period))
