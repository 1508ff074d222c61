"""Metrics, statistics and runs in plain words, for captions, tables and the report."""

from collections.abc import Iterable

from torquic_analysis.formats.runs import Run
from torquic_analysis.stats.metrics import METRICS

_STATISTICS = {
    "geomean": "geometric mean",
    "p50": "median",
    "p90": "90th percentile",
    "p99": "99th percentile",
    "min": "minimum",
}
_SHORT = {
    "ttfb": "TTFB",
    "ttlb": "TTLB",
    "ttfb_with_setup": "TTFB with setup",
    "ttlb_with_setup": "TTLB with setup",
    "circuit_congestion": "Congestion",
}
_FIRST = "Time to first byte (TTFB) runs from a download's request until its first byte arrives."
_LAST = "Time to last byte (TTLB) runs from a download's request until its last byte arrives."
_SET_UP = "With setup, a time includes the wait for a circuit and for the exit's connection."
_DEFINITIONS = {
    "ttfb": [_FIRST],
    "ttlb": [_LAST],
    "ttlb_completed": [_LAST],
    "page_load": ["Page-load time runs from a page's first request until its last object arrives."],
    "ttfb_with_setup": [_FIRST, _SET_UP],
    "ttlb_with_setup": [_LAST, _SET_UP],
    "ttlb_completed_with_setup": [_LAST, _SET_UP],
    "circuit_congestion": [
        "Congestion is the time that a cell takes to cross its circuit, less the path's latency."
    ],
    "link_delay": [
        "Link delay runs from a relay's handing a cell to its transport until the next hop reads "
        "it, less the latency between them."
    ],
}
_ENGINES = {"shadow": "simulated in Shadow", "kernel": "run in real time on a Linux kernel"}


def statistic(name: str) -> str:
    return _STATISTICS.get(name, name)


def short(metric: str) -> str:
    return _SHORT.get(metric, METRICS[metric].label)


def metric(name: str) -> str:
    """Its label, for the middle of a sentence."""
    label = METRICS[name].label
    return label if label[1:2].isupper() else label[0].lower() + label[1:]


def definitions(metrics: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(text for name in metrics for text in _DEFINITIONS.get(name, ())))


def seeds(runs: Iterable[Run]) -> str:
    """Such as ``3 seeds``; ``2 to 3 seeds`` if some variant or sweep point lacks one."""
    found: dict[object, set[int]] = {}
    for run in runs:
        found.setdefault((run.variant, run.point), set()).add(run.manifest.seed)
    fewest, most = min(map(len, found.values())), max(map(len, found.values()))
    return counted(most, "seed") if fewest == most else f"{fewest} to {most} seeds"


def engine(name: str) -> str:
    return _ENGINES.get(name, f"run on the engine {name}")


def counted(number: int, thing: str) -> str:
    return f"{number:,} {thing}{'s' * (number != 1)}"


def listed(items: Iterable[str]) -> str:
    *first, last = list(items) or [""]
    return f"{', '.join(first)} and {last}" if first else last
