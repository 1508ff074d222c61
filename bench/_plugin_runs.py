"""Runs of real Tor in Shadow, for the plugin's cost and the figures of docs/fairness.md."""

import json
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

import polars as pl

from torquic import tools
from torquic.errors import RunError


def simulate(folder: Path, net: str, variant: str, *settings: str, seeds: int = 1) -> Path:
    """Run or resume it with one worker; return its results, named after what was asked for."""
    out = folder / re.sub(r"[^\w.-]", "_", "_".join([net, variant, *settings]))
    tools.require("shadow")
    tools.require("tgen")
    options = [f"--variants={variant}", f"--seeds={seeds}", f"--out={out}", "--workers=1"]
    options += [f"--set={setting}" for setting in settings]
    command = [sys.executable, "-m", "torquic", "simulate", net, "--engine=shadow", *options]
    print("Running", out.name, file=sys.stderr)
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise RunError(done.stderr)
    return out


def manifest(run: Path) -> dict[str, Any]:
    return dict(json.loads((run / "manifest.json").read_text()))


def summary(out: Path, metric: str, statistic: str, group: str = "all") -> float:
    table = pl.read_csv(out / "summary.csv")
    return float(table.filter(metric=metric, statistic=statistic, group=group)["value"].item())


def print_table(header: list[str], rows: list[list[str]]) -> None:
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(row) + " |")
    print(flush=True)
