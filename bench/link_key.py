"""Whether the shared link key changes an answer: each run again, with tors that make their own."""

import re
import shutil
import subprocess
from pathlib import Path

import numpy as np

from tests.rigs import runs
from tests.rigs.plugin import shadow as rig
from torquic_analysis import load
from torquic_analysis.formats.manifest import MANIFEST, Manifest
from torquic_analysis.formats.shadow import CONFIG
from torquic_analysis.stats import intervals

SEEDS = 4
FIGURES = (("ttlb", "web"), ("ttfb", "web"), ("relay_throughput", "all"))


def without_key(run: Path, copies: Path) -> Path:
    copy = copies / run.name
    shutil.rmtree(copy, ignore_errors=True)
    shutil.copytree(run, copy, ignore=shutil.ignore_patterns("shadow.data", "tables", MANIFEST))
    text, count = re.subn(r" *TORQUIC_LINK_KEY: .*\n", "", (copy / CONFIG).read_text())
    assert count
    (copy / CONFIG).write_text(text)
    command = ["shadow", "--parallelism=1", "--use-cpu-pinning=false", CONFIG]
    subprocess.run(command, cwd=copy, check=True, capture_output=True)
    return copy


def means(run: Path, start_s: float | None) -> list[float]:
    results = load(run, start_s)
    return [float(results.samples(*figure)["value"].to_numpy().mean()) for figure in FIGURES]


def main(folder: Path) -> None:
    settings = "case=medium-light", "drain=0", "first_seed=101"
    out = runs.simulate(folder, "torquic-map", "kist,quic", *settings, seeds=SEEDS)
    rows = []
    for variant in ("kist", "quic"):
        own = sorted((out / variant).glob("case=*/seed-*"))
        start_s = Manifest.read(own[0]).measure_start_s
        shared = np.array([means(run, start_s) for run in own])
        copies = folder / "own-keys" / variant
        apart = np.array([means(without_key(run, copies), start_s) for run in own])
        changes = (
            intervals.change(a, b, pairs=True) for a, b in zip(shared.T, apart.T, strict=True)
        )
        rows.append([variant, *(f"{c.value:+.1%} [{c.low:+.1%}, {c.high:+.1%}]" for c in changes)])
    runs.print_table(["With the shared key", *(f"mean {name}" for name, _ in FIGURES)], rows)


if __name__ == "__main__":
    rig.run_benchmark(main)
