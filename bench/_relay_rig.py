"""One real middle relay under scripted load, in the kernel engine's sandbox.

The load is `tor-patch/quic-link/examples/load`. It plays every neighbour of the relay.
"""

import os
import resource
import shutil
import statistics
import time
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import psutil

from tests.link.identity import Identity, public
from tests.link.relay import Relay
from torquic import build, children
from torquic.build import crates, steps
from torquic.engines.kernel import sandbox
from torquic.engines.kernel.plan import Host, Plan, Process, Route
from torquic.errors import InputError, RunError

CELL_BYTES = 514
#: Cells under way from one generator: enough that the relay never runs dry.
WINDOW_CELLS = 4096
WARMUP_S = 2
SETUP_LIMIT_S = 300
LINK_BITS_PER_S = 10**11
LATENCY_NS = 100_000


@dataclass(frozen=True)
class Arm:
    name: str
    tor: Path
    quic: bool = False
    workers: int = 0


@dataclass(frozen=True)
class Load:
    #: Half come in to the relay and half go out.
    links: int
    circuits: int
    seconds: int
    window_cells: int = WINDOW_CELLS
    generators: int = 1
    #: Whether packets cross the emulator as 1,500-byte frames. On loopback both transports
    #: have segmentation and receive offload, as with a server's network card.
    frames: bool = False


@dataclass(frozen=True)
class Sample:
    time_s: float
    cpu_s: float
    main_cpu_s: float
    memory_bytes: int


@dataclass(frozen=True)
class Result:
    relayed_bytes: float
    seconds: float
    cpu_s: float
    main_cpu_s: float
    #: Growth of the relay's private memory since before the first link.
    added_memory_bytes: int


class _Enough(Exception):
    """Ends a run, whose length depends on how long its circuits took to build."""


def setting(name: str, default: int) -> int:
    text = os.environ.get(name) or str(default)
    if not text.isdecimal() or not int(text):
        raise InputError(f"{name} is {text!r}; set it to a whole number above 0, such as {default}")
    return int(text)


def spread(values: list[float], digits: int = 2) -> str:
    """The median, and the range over repeats."""
    low, middle, high = min(values), statistics.median(values), max(values)
    return f"{middle:.{digits}f} ({low:.{digits}f} to {high:.{digits}f})"


@cache
def _generator() -> Path:
    crate = crates.link_crate()
    command = ["cargo", "build", "--release", "--locked", "--example", "load"]
    steps.run("Building the load generator", command, crate, crates.environment(crate))
    return crates.target_dir(crate) / "release/examples/load"


class Rig:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._first = Identity()
        self._sinks: list[tuple[bytes, bytes]] = []
        limit = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (limit, limit))

    def measure(self, arm: Arm, load: Load) -> Result:
        data = self.folder / "run"
        shutil.rmtree(data, ignore_errors=True)
        plan = self._plan(arm, load, data)
        meter = _Meter(arm, load, data)
        try:
            sandbox.run(plan, meter.tick)
        except _Enough:
            return meter.result()
        raise RunError(f"{arm.name}: the circuits were not built within {SETUP_LIMIT_S} s")

    def _plan(self, arm: Arm, load: Load, data: Path) -> Plan:
        names = ["relay", *(f"load{number}" for number in range(load.generators))]
        addresses = [f"{11 if load.frames else 127}.0.1.{n + 1}" for n in range(len(names))]
        processes = [Process("relay", "tor", self._tor(arm, addresses[0]))]
        for number, (name, address) in enumerate(zip(names[1:], addresses[1:], strict=True)):
            share = load.links // 2 // load.generators
            folder = self._identities(data / name, range(number * share, (number + 1) * share))
            arguments = [addresses[0], address, folder, load.circuits // load.generators]
            arguments += [load.window_cells, 2 * SETUP_LIMIT_S]
            command = [_generator(), "quic" if arm.quic else "tls", *arguments]
            host = name if load.frames else "relay"
            processes.append(Process(host, name, list(map(str, command)), start_s=1.5))
        placed = list(zip(names, addresses, strict=True))
        if not load.frames:
            placed = [("relay", "11.0.0.1")]
        ends = [("relay", name) for name, _ in placed[1:]]
        return Plan(
            data_directory=str(data),
            forwarder=str(build.emulator() / "torquic-forwarder"),
            hosts=[Host(*each, LINK_BITS_PER_S, LINK_BITS_PER_S) for each in placed],
            routes=[Route(*pair, LATENCY_NS) for each in ends for pair in (each, each[::-1])],
            processes=processes,
            stop_s=SETUP_LIMIT_S + load.seconds,
            head_start_until_s=1,
        )

    def _tor(self, arm: Arm, address: str) -> list[str]:
        relay = Relay(self.folder / "relay", address)
        ours = dict.fromkeys(("QUICLink", "QUICAssumePeers", "QUICMaxDatagram"))
        arguments = relay.write_torrc(
            Log="notice stdout",
            ControlPort=0,
            LinkTelemetryFile=None,
            DisableDebuggerAttachment=0,
            QUICWorkers=arm.workers or None,
            **({} if arm.quic else ours),
        )
        return [str(arm.tor), *arguments]

    def _identities(self, folder: Path, numbers: range) -> Path:
        while len(self._sinks) < numbers.stop:
            identity = Identity(self._first.link)
            names = identity.fingerprint + public(identity.ed)
            self._sinks.append((identity.certs(responder=True, shown=self._first), names))
        folder.mkdir(parents=True)
        (folder / "link.der").write_bytes(self._first.link_certificate)
        (folder / "link.key").write_bytes(self._first.link_key)
        for index, (certs, names) in enumerate(self._sinks[numbers.start : numbers.stop]):
            (folder / f"{index}.certs").write_bytes(certs)
            (folder / f"{index}.identity").write_bytes(names)
        return folder


class _Meter:
    """Samples the relay from outside the sandbox, once a second."""

    def __init__(self, arm: Arm, load: Load, data: Path) -> None:
        self.arm, self.load, self.data = arm, load, data
        self.relay: psutil.Process | None = None
        self.at_rest: Sample | None = None
        self.samples: list[Sample] = []

    def tick(self, second: float) -> None:
        if self.relay is None:
            self.relay = next(p for p in children.tree(os.getpid()) if p.name() == "tor")
        sample = self._sample(self.relay)
        if second <= 1:
            self.at_rest = sample
        elif all(len(counts) for counts in self._counts()):
            self.samples.append(sample)
        # One more, so that the generators have reported past the last sample that counts.
        if len(self.samples) > WARMUP_S + self.load.seconds + 1:
            raise _Enough

    @staticmethod
    def _sample(relay: psutil.Process) -> Sample:
        threads = {
            int(task.name): int((task / "schedstat").read_text().split()[0]) / 1e9
            for task in Path(f"/proc/{relay.pid}/task").iterdir()
        }
        memory = relay.memory_info()
        private = memory.rss - memory.shared
        return Sample(time.time(), sum(threads.values()), threads[relay.pid], private)

    def _counts(self) -> list[np.ndarray]:
        """Each generator's rows of time and cells."""
        logs = [next(self.data.glob(f"hosts/*/load{n}.stdout"), None) for n in range(self.load.generators)]
        lines = [log.read_text().split("\n")[:-1] if log else [] for log in logs]
        return [np.array([line.split() for line in each], dtype=float) for each in lines]

    def result(self) -> Result:
        assert self.at_rest
        first, last = self.samples[WARMUP_S], self.samples[-2]
        ends = sum(np.interp([first.time_s, last.time_s], *each.T) for each in self._counts())
        return Result(
            relayed_bytes=float(np.diff(ends)[0]) * CELL_BYTES,
            seconds=last.time_s - first.time_s,
            cpu_s=last.cpu_s - first.cpu_s,
            main_cpu_s=last.main_cpu_s - first.main_cpu_s,
            added_memory_bytes=last.memory_bytes - self.at_rest.memory_bytes,
        )
