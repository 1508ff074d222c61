"""The ``torquic`` command. docs/commands.md is its manual.

Each command imports what it needs, so that ``torquic path`` and ``--help`` start quickly.
"""

from __future__ import annotations

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.markup import escape

from torquic import __version__, build, children, engines
from torquic.errors import InputError, RunError, TorquicError

INTERRUPTED = 130

app = typer.Typer(
    help="Tor over QUIC, measured against KIST and vanilla Tor.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
console = Console(highlight=False, soft_wrap=True, emoji=False)
errors = Console(highlight=False, soft_wrap=True, emoji=False, stderr=True)


class Artefact(StrEnum):
    tor = "tor"
    plugin = "plugin"


def _version(asked: bool) -> None:
    if asked:
        print(f"torquic {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


@app.command()
def doctor() -> None:
    """Show what is installed, this machine's limits, and what each engine still needs."""
    from torquic.doctor import report

    report(console)


@app.command("build")
def build_all() -> None:
    """Build the patched tor, the plugin and the emulator. Other commands build on demand."""
    for component in (build.tor, build.plugin, build.emulator):
        print(f"{component.__name__}: {component()}")


@app.command()
def path(artefact: Artefact) -> None:
    """Print a built artefact's absolute path, building it if needed."""
    print(build.tor() if artefact is Artefact.tor else build.plugin())


@app.command()
def simulate(
    net: Annotated[
        str,
        typer.Argument(help="A shipped name such as toy, a YAML file or a tornettools directory."),
    ],
    variants: Annotated[
        str | None, typer.Option(metavar="A,B", help="Variants, from the file or built in.")
    ] = None,
    seeds: Annotated[int | None, typer.Option(metavar="N", help="Run seeds 1 to N.")] = None,
    engine: Annotated[
        str, typer.Option(metavar="auto|shadow|kernel", help="auto takes Shadow if it can.")
    ] = "auto",
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Change a key, such as network.loss=1%."),
    ] = None,
    jobs: Annotated[
        int,
        typer.Option(min=1, metavar="N", help="Runs at once, as far as cores and memory allow."),
    ] = 1,
    workers: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="CPUs for each run.")
    ] = None,
    slurm: Annotated[bool, typer.Option("--slurm", help="Submit each run as a Slurm job.")] = False,
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="Where results go, or are resumed. [default: results/NET]"
        ),
    ] = None,
    compress: Annotated[
        bool, typer.Option("--compress", help="Compress each run's logs when it completes.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Check the experiment and predict its cost.")
    ] = False,
    no_preflight: Annotated[
        bool, typer.Option("--no-preflight", help="Run even if it is predicted not to fit.")
    ] = False,
) -> None:
    """Run every variant on the same network and downloads, then draw the figures."""
    from torquic.experiment.load import load
    from torquic.experiment.section import unknown
    from torquic.runs import manifest, plan, results
    from torquic.runs.campaign import Schedule
    from torquic.runs.simulate import review, simulate

    if engine not in ("auto", *engines.ENGINES):
        raise InputError("--engine: " + unknown("engine", engine, ("auto", *engines.ENGINES)))
    study = load(net, settings or (), variants, seeds)
    chosen = engines.choose(engine)
    out = out or results.fresh(study.name)
    schedule = Schedule(jobs, workers, slurm, compress)
    review(study, chosen, out, schedule, not no_preflight, console)
    if dry_run:
        return
    try:
        unfinished = simulate(study, chosen, out, schedule, console)
    except KeyboardInterrupt:
        errors.print(f"Interrupted. To resume, run it again with --out {out}", markup=False)
        raise
    runs = plan.runs(study)
    if len(unfinished) < len(runs):
        _analyze([out], None, None, None)
    if unfinished:
        status = [manifest.read(out / run.path).get("status", "failed") for run in unfinished]
        named = [f"{run.path} ({each})" for run, each in zip(unfinished, status, strict=True)]
        raise RunError(
            f"{len(unfinished)} of {len(runs)} runs in {out} did not complete, for the reasons "
            f"above: {', '.join(named[:5])}{', ...' if len(named) > 5 else ''}"
        )


@app.command()
def analyze(
    dirs: Annotated[
        list[Path],
        typer.Argument(metavar="DIR...", help="Results, single runs or tornettools directories."),
    ],
    warmup: Annotated[
        float | None,
        typer.Option(metavar="SECONDS", help="Start measuring this long after the run began."),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Where the tables and figures go.")
    ] = None,
    precision: Annotated[
        float | None,
        typer.Option(
            metavar="FRACTION",
            help="Say how many seeds give an interval this share of the baseline. [default: 0.05]",
        ),
    ] = None,
) -> None:
    """Make the tables, figures and report from finished runs."""
    _analyze(dirs, out, warmup, precision)


def _analyze(
    dirs: list[Path], out: Path | None, warmup: float | None, precision: float | None
) -> None:
    import torquic_analysis

    extra = {} if precision is None else {"precision": precision}
    try:
        analysis = torquic_analysis.analyze(dirs, out, warmup, **extra)
    except torquic_analysis.AnalysisError as error:
        raise InputError(str(error)) from None
    console.print(analysis, soft_wrap=False, crop=False)


def main() -> None:
    children.interrupt_on_signals()
    try:
        app()
    except TorquicError as error:
        errors.print(f"[red]error:[/] {escape(str(error))}")
        sys.exit(error.exit_code)
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        errors.print(f"[red]error:[/] {escape(place + str(error.strerror or error))}")
        sys.exit(InputError.exit_code)
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
