"""``torquic reproduce``: a paper's experiments one after another, then its claims and figures."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from rich.console import Console

from torquic import engines
from torquic.engines.base import Engine
from torquic.experiment.paper import OWN_TOR, Paper
from torquic.runs import folder
from torquic.runs.campaign import Schedule
from torquic.runs.review import review
from torquic.runs.simulate import simulate
from torquic_analysis.report.papers import report


@dataclass(frozen=True)
class Request:
    paper: Paper
    parts: list[str]
    full: bool = False
    settings: Sequence[str] = ()
    seeds: str | None = None
    #: A tor of the user's own, to run as one more variant.
    tor: Path | None = None
    #: Replaces each part's engine.
    engine: str | None = None


def run(
    request: Request, out: Path, schedule: Schedule, dry_run: bool, console: Console
) -> list[str]:
    """Returns the runs that did not complete. Every part is reviewed before any starts."""
    reviewed, unfinished = {}, []
    with ExitStack() as claims:
        for name in request.parts:
            study = request.paper.study(
                name, request.full, request.settings, request.seeds, request.tor
            )
            engine, own = _engine_and_schedule(request, name, schedule)
            place = claims.enter_context(folder.claimed(out / name, name))
            reviewed[name] = study.name, review(study, engine, place, own, True, console)
        for name, (title, work) in [] if dry_run else reviewed.items():
            console.print(f"Running {title}", markup=False)
            unfinished += [f"{name}/{each.path}" for each in simulate(work, console)]
    return unfinished


def _engine_and_schedule(request: Request, name: str, given: Schedule) -> tuple[Engine, Schedule]:
    part = request.paper.parts[name]
    engine = engines.choose(request.engine or (request.full and part.full_engine) or part.engine)
    if not engine.real_time:
        return engine, given
    # Other settings could make a light part heavy.
    together = 1 if request.paper.settings_of(name, request.settings) else part.together
    return engine, replace(given, jobs=together, workers=None, slurm=False, light=together > 1)


def draw(paper: Paper, out: Path, console: Console) -> None:
    """Judge the claims and draw the figures, from whichever parts `out` holds."""
    own = paper.own_claims() if any(out.glob(f"*/{OWN_TOR}")) else []
    console.print(report(out, paper.title, [*paper.claims, *own], paper.figures))
    console.print(f"Claims: {out / 'claims.csv'}\nFigures: {out / 'figures'}", markup=False)
