"""CPU use, run-queue wait and memory of the sandbox's processes, read from its own /proc.

Other work on the machine shows only through the wait that it causes these processes.
"""

from __future__ import annotations

import os
import time
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

from torquic.engines.kernel.plan import Load

#: Reading a process's memory walks its page tables, so a sample reads only this many.
MEMORY_READS_PER_SAMPLE = 4


def _read(path: str) -> str:
    """The text of a /proc file, which is empty if its process has just ended."""
    try:
        return Path(path).read_text()
    except OSError:
        return ""


def _cpu_s(pid: int) -> float | None:
    """A process's CPU time, ended threads included: the clock of clock_getcpuclockid(3)."""
    try:
        return time.clock_gettime(~pid << 3 | 2)
    except OSError:
        return None


def await_idle(pid: int, patience_s: float) -> None:
    """Return once a process has slept through a moment, or has ended."""
    deadline, before = time.monotonic() + patience_s, None
    while time.monotonic() < deadline:
        state = _read(f"/proc/{pid}/stat").rpartition(") ")[2][:1]
        now = _cpu_s(pid) if state in ("S", "Z") else None
        if now is not None and now == before:
            return
        before = now
        time.sleep(0.01)


class Usage:
    def __init__(self) -> None:
        self._cpus = len(os.sched_getaffinity(0))
        #: The latest totals, by process name; waits by thread as well.
        self._cpu: dict[str, float] = {}
        self._wait: dict[tuple[str, str], float] = {}
        self._memory: dict[int, int] = {}
        self._sampled = time.monotonic()
        self.peak_memory_bytes = 0
        self.restart()

    @property
    def cpu_s(self) -> float:
        return sum(self._cpu.values())

    def restart(self) -> None:
        """Judge the load from the latest sample onwards."""
        self._began = self._sampled
        self._cpu_before = dict(self._cpu)
        self._wait_before = dict(self._wait)
        self._peak_share = 0.0

    def sample(self, processes: Mapping[str, int]) -> None:
        """Read the counters of these processes, given as name and process id."""
        before = self.cpu_s
        for name, pid in processes.items():
            self._cpu[name] = _cpu_s(pid) or self._cpu.get(name, 0.0)
            for thread in Path(f"/proc/{pid}/task").glob("*"):
                if fields := _read(f"{thread}/schedstat").split():
                    self._wait[name, thread.name] = int(fields[1]) / 1e9
        now = time.monotonic()
        share = (self.cpu_s - before) / max(1.0, now - self._sampled) / self._cpus
        self._peak_share, self._sampled = max(self._peak_share, share), now
        self._sample_memory(set(processes.values()))

    def _sample_memory(self, pids: set[int]) -> None:
        # The dictionary's order is the order of reading, the stalest first.
        self._memory = {pid: size for pid, size in self._memory.items() if pid in pids}
        for pid in [*(pids - self._memory.keys()), *list(self._memory)[:MEMORY_READS_PER_SAMPLE]]:
            self._memory.pop(pid, None)
            _, _, rest = _read(f"/proc/{pid}/smaps_rollup").partition("\nPss:")
            self._memory[pid] = int(rest.split()[0]) * 1024 if rest else 0
        self.peak_memory_bytes = max(self.peak_memory_bytes, sum(self._memory.values()))

    def load(self) -> Load:
        elapsed = max(self._sampled - self._began, 1e-3)
        cpu = {name: used - self._cpu_before.get(name, 0) for name, used in self._cpu.items()}
        waits = Counter[str]()
        for key, waited in self._wait.items():
            waits[key[0]] += round(1e6 * (waited - self._wait_before.get(key, 0)))
        # The supervisor carries no traffic.
        del waits["supervisor"]
        name, waited_us = next(iter(waits.most_common(1)), (None, 0))
        return Load(
            cpus=self._cpus,
            cpu_share=round(sum(cpu.values()) / elapsed / self._cpus, 4),
            peak_cpu_share=round(self._peak_share, 4),
            most_delayed=name,
            wait_share=round(waited_us / 1e6 / elapsed, 4),
            process_cpu_s={name: round(used, 3) for name, used in cpu.items()},
        )
