"""Whether the Tor network came up and carried downloads."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path

from torquic.errors import RunError
from torquic.excerpts import last_lines, some
from torquic.network.layout import Layout
from torquic.runs.prepare import Prepared
from torquic_analysis.formats.shadow import DATA, Process
from torquic_analysis.logs import tgen
from torquic_analysis.logs.lines import Damage

#: How long after the bootstrap period, at most, a slow tor is waited for.
GRACE_S = 30
#: A run goes on, with a warning, if no more than this share of its tors is late.
LATE_SHARE = 0.02
#: More failed downloads than this share earn a warning.
FAILURE_SHARE = 0.02


def home(layout: Layout, host: str) -> Path:
    """A host's working directory during and after the run."""
    return layout.root / DATA / "hosts" / host


def output(layout: Layout, host: str, pattern: str) -> Iterator[bytes]:
    """The lines of a host's files that match a pattern."""
    for log in sorted(home(layout, host).glob(pattern)):
        with log.open("rb") as lines:
            yield from lines


def consensus(layout: Layout) -> str:
    """The latest consensus that any authority holds; empty if there is none."""
    authorities = (host for host in layout.hosts if layout.role(host) == "authority")
    texts = (b"".join(output(layout, host, "cached-microdesc-consensus")) for host in authorities)
    return next(filter(None, texts), b"").decode(errors="replace")


class Bootstrap:
    """Ends a run early, rather than after hours of silence, if its network never came up."""

    def __init__(self, prepared: Prepared) -> None:
        self.prepared = prepared
        experiment = prepared.run.experiment
        self.deadline_s = experiment.bootstrap + min(GRACE_S, experiment.warmup)
        self.checked = False
        self.warnings: list[str] = []

    def check(self, reached_s: float) -> None:
        if self.checked or reached_s < self.deadline_s:
            return
        self.checked = True
        layout, tors = self.prepared.layout, self.prepared.applied.tors
        listed = set(re.findall(r"^r (\S+)", consensus(layout), re.M))
        if not listed:
            authority = next(host for host in tors if layout.role(host) == "authority")
            raise self._failure("the authorities made no consensus", authority)
        due = dict.fromkeys(filter(self._is_due, tors))
        relays = [host for host in layout.relays() if host in due]
        unlisted = [host for host in relays if layout.nickname(host) not in listed]
        self._judge(unlisted, relays, "in the consensus")
        self._judge([host for host in due if not self._ready(host)], list(due), "bootstrapped")

    def _tor(self, host: str) -> Process:
        processes = self.prepared.layout.hosts[host].processes
        return next(each for each in processes if each.program == "tor")

    def _is_due(self, host: str) -> bool:
        """A directory may start a tor only later, or have stopped it already."""
        tor = self._tor(host)
        stopped = tor.shutdown_time is not None and tor.shutdown_time <= self.deadline_s
        return tor.start_time < self.prepared.run.experiment.bootstrap and not stopped

    def _ready(self, host: str) -> bool:
        """Only a client must have built a circuit; a relay needs just the consensus."""
        layout = self.prepared.layout
        if layout.role(host) in ("authority", "relay"):
            return any(home(layout, host).glob("cached-*consensus"))
        return any(b"Bootstrapped 100%" in line for line in output(layout, host, "*.stdout"))

    def _judge(self, late: list[str], hosts: list[str], state: str) -> None:
        what = f"{len(late)} of {len(hosts)} tors were not {state}"
        if len(late) > LATE_SHARE * len(hosts):
            raise self._failure(what, late[0])
        if late:
            self.warnings.append(f"{what} after {self.deadline_s} s: {some(late, 5)}")

    def _failure(self, what: str, host: str) -> RunError:
        lines = last_lines(self.prepared.layout.root, host, Path(self._tor(host).path).name)
        return RunError(
            f"the network did not bootstrap: {what} after {self.deadline_s} s. Check the "
            f"variant's torrc lines, or raise 'bootstrap'. Last lines of tor on {host}:\n{lines}"
        )


def measured_us(prepared: Prepared, epoch_s: float) -> tuple[int, int]:
    """The measured period, in microseconds of Unix time."""
    experiment = prepared.run.experiment
    start_s, end_s = experiment.measure_start_s, experiment.measure_end_s
    return round((epoch_s + start_s) * 1e6), round((epoch_s + end_s) * 1e6)


def downloads(prepared: Prepared, epoch_s: float) -> tuple[dict[str, int], list[str]]:
    """Downloads that began in the measured period, and warnings.

    They may all be slow, and are then censored. Only a run in which nothing arrives has failed.
    """
    experiment, layout = prepared.run.experiment, prepared.layout
    clients = [host for host in layout.hosts if layout.role(host) == "client"]
    # A log bears its program's file name, such as tgen-1.1.
    logs = [log for host in clients for log in home(layout, host).glob("*tgen*.stdout")]
    streams = tgen.read(logs, Damage()).streams
    # A Markov model's stream has no size. It may pause for hours, and its timeouts are its end.
    idle = (streams["size"] == 0) & streams["error"].is_in(["STALLOUT", "TIMEOUT"])
    start_us, end_us = measured_us(prepared, epoch_s)
    later = streams.filter(streams["end_us"] >= start_us, ~idle.fill_null(False))
    ended = later.filter(later["start_us"].is_between(start_us, end_us, "left"))
    complete, failed = ended["error"].null_count(), ended["error"].count()
    if not later["error"].null_count():
        raise RunError(
            f"no download finished in the {experiment.duration} measured seconds or after "
            f"({later.height} failed). Raise 'duration' or 'drain', or lower the load; if "
            f"downloads fail, see the clients' logs in {layout.root / DATA / 'hosts'}."
        )
    many = failed and failed >= FAILURE_SHARE * (complete + failed)
    warnings = [f"{failed} of {complete + failed} downloads failed"] if many else []
    return {"complete": complete, "failed": failed}, warnings
