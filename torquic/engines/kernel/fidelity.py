"""Judges whether a run kept up with real time, from what harmed its own packets and processes."""

from __future__ import annotations

import time
from dataclasses import dataclass

from torquic.engines.kernel.plan import Report
from torquic.errors import RunError

ADVICE = "Free the machine's CPUs, make the network smaller, or use --engine shadow."
#: The logs are dated by the wall clock, so a larger step in it would falsify their intervals.
CLOCK_STEP_S = 0.1


class ClockWatch:
    """Notices when the wall clock is set or the machine sleeps. Gradual corrections, as NTP
    makes them, move both clocks and pass."""

    def __init__(self) -> None:
        self._offset = self._bounds()

    @staticmethod
    def _bounds() -> tuple[float, float]:
        """Wall time minus monotonic time lies between these, even if reading is interrupted."""
        before, wall, after = time.monotonic(), time.time(), time.monotonic()
        return wall - after, wall - before

    def check(self) -> None:
        low, high = self._bounds()
        if (step := max(low - self._offset[1], self._offset[0] - high)) > CLOCK_STEP_S:
            raise RunError(
                f"the clock jumped by {step:.1f} s, so the run did not keep up with real time. "
                "Keep the machine awake and run the command again."
            )


@dataclass(frozen=True)
class Gauge:
    """A measure of harm. Above `strained` the run gets a warning; above `overloaded` it is
    invalid."""

    value: float
    strained: float
    overloaded: float
    text: str


def _gauges(report: Report) -> list[Gauge]:
    forwarding, load = report["forwarding"], report["load"]
    median, tail = forwarding["late_p50_ms"], forwarding["late_p99_ms"]
    dropped = forwarding["forwarder_drops"]
    drop_share = dropped / max(1, dropped + forwarding["packets"])
    cpu, wait = load["cpu_share"], load["wait_share"]
    return [
        Gauge(median, 0.5, 2, f"the forwarder delivered half the packets {median:.1f} ms late"),
        Gauge(tail, 1, 20, f"the forwarder delivered 1% of packets {tail:.1f} ms late or more"),
        Gauge(drop_share, 0, 0.0005, f"the forwarder lost {dropped} packets ({drop_share:.3%})"),
        Gauge(cpu, 0.7, 0.9, f"the run used {cpu:.0%} of its {load['cpus']} CPUs"),
        Gauge(wait, 0.1, 0.4, f"{load['most_delayed']} waited for a CPU {wait:.0%} of the time"),
    ]


def judge(report: Report) -> tuple[str, str | None]:
    """``faithful``, ``strained`` or ``overloaded``, and for the last two the reasons."""
    gauges = _gauges(report)
    harms = "; ".join(gauge.text for gauge in gauges if gauge.value > gauge.strained)
    if any(gauge.value > gauge.overloaded for gauge in gauges):
        return "overloaded", f"The run did not keep up with real time: {harms}. {ADVICE}"
    if harms:
        return "strained", f"the machine was strained: {harms}"
    return "faithful", None
