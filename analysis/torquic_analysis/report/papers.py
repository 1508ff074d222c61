"""From the results of a paper's parts to claims.csv and its figures."""

import tempfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import polars as pl
from rich.console import Group
from rich.text import Text

from torquic_analysis.errors import AnalysisError
from torquic_analysis.figures import grid, papers
from torquic_analysis.figures.catalogue import save
from torquic_analysis.formats import files
from torquic_analysis.formats.discovery import discover
from torquic_analysis.formats.lock import held
from torquic_analysis.formats.written import RECORD, Update
from torquic_analysis.report.publish import publish
from torquic_analysis.stats import units
from torquic_analysis.stats.claims import Claim, Finding, judge_all
from torquic_analysis.stats.metrics import METRICS
from torquic_analysis.stats.period import ALL
from torquic_analysis.stats.study import Study
from torquic_analysis.tables import store

_TEXT = ("claim", "part", "metric", "group", "statistic", "variant", "baseline", "kind")
SCHEMA = (
    dict.fromkeys(_TEXT, pl.String())
    | dict.fromkeys(("target", "value", "ci_low", "ci_high"), pl.Float64())
    | dict.fromkeys(("unit", "verdict", "note", "engine"), pl.String())
    | {"seeds": pl.Int64()}
)
_KINDS = ("published", "at_most", "at_least")


@dataclass(frozen=True)
class Report:
    findings: pl.DataFrame
    warnings: list[str]

    def __rich__(self) -> Group:
        lines = [
            Text.assemble(f"{row['claim']}: {describe(row)} ", (row["verdict"], "bold"), note)
            for row in self.findings.iter_rows(named=True)
            for note in [f" ({row['note']})" if row["note"] else ""]
        ]
        return Group(*lines, *(Text.assemble(("warning: ", "yellow"), t) for t in self.warnings))


def describe(row: Mapping[str, object]) -> str:
    """Our figure with its interval, and the target."""
    change = bool(row["baseline"])
    display = units.PERCENT if change else units.display(str(row["metric"]))

    def number(key: str) -> str:
        value = row[key]
        return display.number(value, signed=change) if isinstance(value, float) else ""

    unit = display.unit if display.unit in ("%", "") else f" {display.unit}"
    kind = str(row["kind"]).replace("at_", "published at ")
    parts = [
        number("value") and number("value") + unit,
        number("ci_low") and f"[{number('ci_low')}, {number('ci_high')}]",
        number("target") and f"against {kind} {number('target')}{unit}",
    ]
    return " ".join(filter(None, parts))


def report(out: Path, title: str, claims: list[Claim], plots: Mapping[str, papers.Plot]) -> Report:
    """Each part's results lie in the folder of its name under `out`."""
    if not out.is_dir():
        raise AnalysisError(f"{out} holds no results of this paper.")
    with held(out), tempfile.TemporaryDirectory(prefix="torquic-") as name:
        scratch = Path(name)
        studies, warnings = _studies(out, (*claims, *plots.values()), scratch)
        stage = scratch / "report"
        engines = {part: study.engine for part, study in studies.items()}
        findings = judge_all(claims, studies)
        rows = [row(each, engines.get(each.claim.part)) for each in findings]
        if drawing := grid.draw(findings):
            save(drawing, stage / "figures", "map")
        for figure, plot in plots.items():
            if plot.part in studies and (drawing := papers.draw(plot, studies[plot.part], claims)):
                save(drawing, stage / "figures", figure)
        tables = [
            update
            for study in studies.values()
            for run in study.runs
            if (update := store.update(run, study.period(run).tables, run.path))
        ]
        return deliver(stage, out, title, rows, tables, warnings)


def deliver(
    stage: Path,
    out: Path,
    title: str,
    rows: list[dict[str, object]],
    tables: Sequence[Update] = (),
    warnings: Sequence[str] = (),
) -> Report:
    """Add the claims to what `stage` holds, and move it all to `out`."""
    findings = pl.DataFrame(rows, pl.Schema(SCHEMA))
    files.write_csv(stage / "claims.csv", findings)
    if drawing := papers.draw_changes(findings, title):
        save(drawing, stage / "figures", "claims")
    own = Update(stage, out, {title: title}, record_name=f"claims-{RECORD}")
    return Report(findings, [*warnings, *publish(own, tables, in_place=True)])


def _studies(
    out: Path, users: Iterable[Claim | papers.Plot], scratch: Path
) -> tuple[dict[str, Study], list[str]]:
    studies: dict[str, Study] = {}
    warnings = []
    for part in dict.fromkeys(each.part for each in users):
        try:
            if (out / part).is_dir():
                studies[part] = Study(
                    *discover([out / part], scratch), None, partial(store.ensure, scratch=scratch)
                )
                warnings += [f"{part}: {text}" for text in studies[part].warnings]
        except AnalysisError as error:
            warnings.append(f"{part}: {error}")
    if not studies:
        raise AnalysisError("\n".join([f"{out} holds no results of this paper.", *warnings]))
    return studies, warnings


def _point(at: Mapping[str, float | str] | None) -> str:
    return "".join(
        f" {key.rpartition('.')[2]}={value:{'' if isinstance(value, str) else 'g'}}"
        for key, value in (at or {}).items()
    )


def row(finding: Finding, engine: str | None) -> dict[str, object]:
    claim = finding.claim
    kind = next((kind for kind in _KINDS if getattr(claim, kind) is not None), None)
    what = " ".join(part for part in (claim.metric, claim.group, claim.statistic) if part != ALL)
    sides = " vs ".join(filter(None, (claim.variant, claim.baseline)))
    return claim.model_dump(include=set(_TEXT)) | {
        "claim": f"{claim.part}{_point(claim.at)}: {what}, {sides}{_point(claim.baseline_at)}",
        "kind": kind,
        "target": getattr(claim, kind) if kind else None,
        "value": finding.value,
        "ci_low": finding.low,
        "ci_high": finding.high,
        "unit": "change" if claim.baseline else METRICS[claim.metric].unit,
        "verdict": finding.verdict,
        "note": "; ".join(filter(None, [finding.note, claim.note])) or None,
        "engine": engine,
        "seeds": finding.seeds,
    }
