"""The CPU cost of tracing cells, over TLS and over QUIC.

Under Shadow, tracing changes no packet, so runs with and without it do the same work. They run
side by side on one core and share its noise; a second run without tracing shows what is left.
Only the tor processes count, and only once downloads have begun.
"""

import os
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil
import yaml

from torquic import children, engines, tools
from torquic.errors import RunError, TorquicError
from torquic.experiment.load import load
from torquic.runs import plan
from torquic.runs.prepare import prepare

EXPERIMENT = {
    "network": {"relays": 5, "relay_bandwidth": "20 Mbit", "oniontrace": False},
    "workload": {"servers": 1, "bulk": {"clients": 4}},
    "bootstrap": "40 s",
    "warmup": "0 s",
    "duration": "20 s",
}
ARMS = {"off": False, "on": True, "off-again": False}
POLL_S = 0.05


class Meter:
    """The CPU time of one simulation's tors."""

    def __init__(self, directory: Path, shadow: int) -> None:
        self.directory = directory
        self.shadow = shadow
        self.first: dict[psutil.Process, float] = {}
        self.last: dict[psutil.Process, float] = {}

    def sample(self) -> None:
        if not self.first and any(self.directory.glob("shadow.data/hosts/bulk*/tgen.*.stdout")):
            tors = [each for each in children.tree(self.shadow) if each.name() == "tor"]
            self.first = {tor: sum(tor.cpu_times()[:2]) for tor in tors}
        for tor in self.first:
            with suppress(psutil.Error):
                self.last[tor] = sum(tor.cpu_times()[:2])

    @property
    def seconds(self) -> float:
        return sum(self.last.values()) - sum(self.first.values())


def side_by_side(base: str, out: Path) -> list[float]:
    variants = {name: {"base": base, "trace_cells": trace} for name, trace in ARMS.items()}
    file = out / "experiment.yaml"
    file.write_text(yaml.safe_dump(EXPERIMENT | {"variants": variants}, sort_keys=False))
    engine = engines.choose("shadow")
    directories = [prepare(run, engine, out).layout.root for run in plan.runs(load(str(file)))]
    command = [str(tools.require("shadow")), "--parallelism", "1", "shadow.config.yaml"]
    core = [max(os.sched_getaffinity(0))]
    with ExitStack() as stack:
        shadows, meters = [], []
        for directory in directories:
            log = stack.enter_context((directory / "shadow.log").open("wb"))
            shadows.append(
                stack.enter_context(children.started(command, directory, log, cpus=core))
            )
            meters.append(Meter(directory, shadows[-1].pid))
        while any(shadow.poll() is None for shadow in shadows):
            for meter in meters:
                meter.sample()
            time.sleep(POLL_S)
        if any(shadow.returncode for shadow in shadows):
            raise RunError(f"Shadow failed on the {base} network.")
    return [meter.seconds for meter in meters]


def main() -> None:
    for base in ("kist", "quic"):
        with tempfile.TemporaryDirectory(prefix="torquic-") as out:
            off, on, again = side_by_side(base, Path(out))
        print(
            f"{base}: {off:.2f} and {again:.2f} CPU-s without tracing, {on:.2f} with: "
            f"{2 * on / (off + again) - 1:+.1%} (equal runs differ by {abs(again / off - 1):.1%})"
        )


if __name__ == "__main__":
    try:
        main()
    except TorquicError as error:
        print(error, file=sys.stderr)
        sys.exit(error.exit_code)
