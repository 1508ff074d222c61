"""The primary endpoint of a set of runs, with whatever their experiment left out chosen."""

from collections.abc import Collection
from dataclasses import dataclass

from torquic_analysis.errors import AnalysisError, some
from torquic_analysis.formats.primary import Primary
from torquic_analysis.formats.runs import Run
from torquic_analysis.stats import metrics
from torquic_analysis.stats.contrast import Contrast
from torquic_analysis.stats.downloads import ONION
from torquic_analysis.stats.metrics import GEOMEAN, MEAN, METRICS
from torquic_analysis.stats.period import ALL
from torquic_analysis.stats.series import Series


@dataclass(frozen=True)
class Endpoint:
    metric: str
    group: str
    statistic: str
    variants: list[str]
    baseline: str | None  # None if there is no other variant
    named: bool  # by the experiment

    def label(self, variant: str) -> str:
        sides = " against ".join(filter(None, [variant, self.baseline]))
        return f"{self.statistic} of {self.metric} ({self.group}), {sides}"

    def matches(self, contrast: Contrast) -> bool:
        """Whichever way round it is."""
        ours, theirs = contrast.variant, contrast.baseline
        what = ours.metric.name, ours.group, contrast.statistic
        sides = any({ours.variant, theirs.variant} == {v, self.baseline} for v in self.variants)
        return sides and what == (self.metric, self.group, self.statistic)


def resolve(given: Primary | None, runs: list[Run], series: list[Series]) -> Endpoint:
    """Raises `AnalysisError` if `given` names what these runs lack."""
    asked = given or Primary()
    tcp, quic = (
        list(dict.fromkeys(run.variant for run in runs if run.uses_quic == kind))
        for kind in (False, True)
    )
    for key, name in asked.named():
        _require(key, name, tcp + quic)
    variants, baseline = asked.sides(tcp, quic)
    measured: dict[str, list[str]] = {}
    for one in series:
        measured.setdefault(one.metric.name, []).append(one.group)
    _require("metric", asked.metric, measured)
    groups = dict.fromkeys(measured[asked.metric or "ttlb"])
    experiment = runs[0].experiment
    kinds = ("web", "page", "perf")
    classes = [
        name
        for kind in kinds
        for name in (kind, *experiment.classes())
        if experiment.kind(name) == kind
    ]
    names = [asked.group] if asked.group else [*classes, ALL]
    found = (name + end for name in names for end in ("", ONION) if name + end in groups)
    group = next(found, asked.group) or next(iter(groups))
    _require("group", group, groups)
    pages = group != ALL and group in measured.get("page_load", [])
    metric = asked.metric or ("page_load" if pages else "ttlb")
    try:
        metrics.check(metric, asked.statistic)
    except ValueError as error:
        raise AnalysisError(f"primary.statistic: {error}") from None
    usual = GEOMEAN if GEOMEAN in METRICS[metric].statistics else MEAN
    return Endpoint(metric, group, asked.statistic or usual, variants, baseline, given is not None)


def _require(key: str, name: str | None, known: Collection[str]) -> None:
    if name is not None and name not in known:
        raise AnalysisError(
            f"primary.{key}: these runs have no {name[:80]!r}; choose from {some(known, 30)}"
        )
