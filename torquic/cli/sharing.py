"""The commands that take results elsewhere: into an artefact, and into notebooks."""

from __future__ import annotations

import os
import shlex
import shutil
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

import torquic_analysis
from torquic.cli.options import half_width
from torquic.cli.terminal import console
from torquic.errors import InputError, PrerequisiteError


def pack(
    results: Annotated[Path, typer.Argument(metavar="OUT", help="Results of torquic simulate.")],
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE.tar.gz", help="The artefact. [default: ./OUT.tar.gz]"),
    ] = None,
    warmup: Annotated[float | None, typer.Option(metavar="SECONDS", help="As in analyze.")] = None,
    precision: Annotated[str | None, typer.Option(metavar="SHARE", help="As in analyze.")] = None,
    torperf: Annotated[Path | None, typer.Option(metavar="FILE", help="As in analyze.")] = None,
    thin: Annotated[
        int | None,
        typer.Option(metavar="N", help="Keep N sampled cells of a run, and nothing for explain."),
    ] = None,
) -> None:
    """Write an artefact with no path or name of this machine; analyze redraws its figures."""
    out = out or Path(f"{results.resolve().name}.tar.gz")
    packed = torquic_analysis.pack(results, out, warmup, half_width(precision), torperf, thin)
    for warning in packed.warnings:
        console.print(f"warning: {warning}", markup=False)
    size = out.stat().st_size / 1e6
    console.print(f"Artefact: {out} ({packed.runs} runs, {size:.1f} MB)", markup=False)


def notebooks(
    results: Annotated[
        Path, typer.Argument(metavar="DIR", help="Results, a tornettools directory or an artefact.")
    ],
    jupyter: Annotated[
        list[str] | None,
        typer.Argument(metavar="[-- OPTION...]", help="For Jupyter, such as --no-browser."),
    ] = None,
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="Where your copies of the notebooks are kept.")
    ] = Path("torquic-notebooks"),
) -> None:
    """Open the notebooks on a result, in Jupyter."""
    if not results.exists():
        raise InputError(f"{results} does not exist. Give a results directory or an artefact.")
    if find_spec("notebook") is None:
        raise PrerequisiteError(
            f"Jupyter is not installed. Run: {shlex.quote(sys.executable)} -m pip install notebook"
        )
    out.mkdir(parents=True, exist_ok=True)
    # They lie inside the package in a wheel, and beside it in a checkout.
    package = Path(torquic_analysis.__file__).parent
    for notebook in (*package.glob("notebooks/*.ipynb"), *package.parent.glob("notebooks/*.ipynb")):
        if not (out / notebook.name).exists():
            shutil.copyfile(notebook, out / notebook.name)
    console.print(f"Notebooks: {out}, on {results}", markup=False)
    command = [
        sys.executable,
        "-m",
        "notebook",
        f"--notebook-dir={out.resolve()}",
        *(jupyter or ()),
    ]
    os.execve(sys.executable, command, os.environ | {"TORQUIC_RESULTS": str(results.resolve())})
