"""`pack`: results as an artefact, from which anyone can draw the same figures."""

import gzip
import io
import json
import tarfile
import tempfile
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import polars as pl

from torquic_analysis.errors import AnalysisError, some
from torquic_analysis.figures.live import Live, beside
from torquic_analysis.formats import archives, artefact, files, yaml12
from torquic_analysis.formats.discovery import discover
from torquic_analysis.formats.experiment import EXPERIMENT
from torquic_analysis.formats.manifest import MANIFEST, Manifest
from torquic_analysis.formats.written import Update
from torquic_analysis.report import output, readme
from torquic_analysis.report.anonymous import Anonymous
from torquic_analysis.report.destination import ITSELF
from torquic_analysis.stats.findings import Findings
from torquic_analysis.stats.study import Study, check_options
from torquic_analysis.stats.verdicts import PRECISION
from torquic_analysis.tables import store
from torquic_analysis.tables.schemas import SCHEMAS
from torquic_analysis.tables.thin import thinned

_SUFFIXES = (".tar.gz", ".tgz")
_TEXT_FILES = (".csv", ".json", ".md", ".tex", ".yaml")


@dataclass(frozen=True)
class Packed:
    path: Path
    runs: int
    warnings: list[str]


def pack(
    results: Path,
    out: Path,
    warmup: float | None = None,
    precision: float | None = None,
    torperf: Path | None = None,
    thin: int | None = None,
) -> Packed:
    """Write the artefact `out`, leaving `results` untouched.

    `thin` is the most sampled cells to keep of a run. The other options are those of `analyze`.
    """
    if thin is not None and thin < 1:
        raise AnalysisError(f"--thin {thin}: give the cells to keep of each run, such as 3000.")
    results, out = Path(results), Path(out)
    check_options(warmup, PRECISION if precision is None else precision)
    _check(results, out)
    measured = Live.read(Path(torperf)) if torperf else None
    with tempfile.TemporaryDirectory(prefix="torquic-") as name:
        scratch = Path(name)
        top, anonymous = scratch / "artefact", Anonymous([results, scratch])
        runs, notes = discover([results], scratch)
        options = artefact.Options.of(runs, warmup, precision)
        ensure = partial(store.ensure, scratch=scratch)
        kept = ensure if thin is None else lambda run: thinned(ensure(run), thin, scratch)
        ours = Findings(Study(runs, notes, options.warmup, kept), options.precision or PRECISION)
        _copy(ours.study, results, top, anonymous)
        files.write(top / artefact.OPTIONS, options.model_dump_json(indent=2) + "\n")
        if measured := measured or beside(ours.study):
            measured.download_times.get("ALL", []).clear()
            files.write(top / artefact.LIVE, measured.model_dump_json() + "\n")

        runs, notes = discover([top], scratch)
        notes = [note.replace(str(top), archives.stem(out)) for note in notes]
        theirs = Findings(Study(runs, notes, options.warmup, ensure), ours.precision)
        _check_same(ours, theirs, results)
        analysis = output.render(theirs, scratch / "report", archives.stem(out), measured)
        # The report holds the pictures already.
        for picture in analysis.out.glob("figures/*.png"):
            picture.unlink()
        Update(analysis.out, top, ITSELF).apply()
        files.write(top / "README.md", readme.write(theirs, out))
        warnings = [] if thin else _other_summary(results, top)
        warnings += _names_left(top, out, anonymous)
        files.write(out, _archive(top, archives.stem(out)))
    return Packed(out, len(runs), warnings)


def _check(results: Path, out: Path) -> None:
    if not out.name.lower().endswith(_SUFFIXES) or archives.stem(out)[:1] in ("", "."):
        raise AnalysisError(f"{out}: give --out a name that ends in .tar.gz, such as study.tar.gz.")
    if out.exists() and not _is_artefact(out):
        raise AnalysisError(
            f"{out}: it exists, and is not an artefact. Move it away, or give another --out."
        )
    if not (results / EXPERIMENT).is_file():
        inside = [str(path.parent) for path in sorted(results.glob(f"*/{EXPERIMENT}"))]
        problem = f"has no {EXPERIMENT}" if results.exists() else "does not exist"
        raise AnalysisError(
            f"{results} {problem}. "
            + (
                f"Pack one at a time: {some(inside)}."
                if inside
                else "Give a folder that `torquic simulate` wrote."
            )
        )


def _is_artefact(path: Path) -> bool:
    try:
        with tarfile.open(path) as tar:
            return (first := tar.next()) is not None and first.name.endswith(artefact.OPTIONS)
    except (OSError, EOFError, tarfile.TarError):
        return False


def _copy(study: Study, results: Path, top: Path, anonymous: Anonymous) -> None:
    """The manifests of runs that failed go too, so that a reader sees what was left out."""
    experiment = anonymous.data(yaml12.read(results / EXPERIMENT))
    files.write(top / EXPERIMENT, yaml12.dump(experiment))
    patterns = (f"[!.]*/seed-*/{MANIFEST}", f"[!.]*/*=*/seed-*/{MANIFEST}")
    failed = [p.parent for each in patterns for p in sorted(results.glob(each))]
    failed = [path for path in failed if Manifest.read(path).status != "complete"]
    for path in [*failed, *(run.path for run in study.runs)]:
        content = Manifest.read(path).model_dump(mode="json", exclude_unset=True, exclude={"files"})
        text = json.dumps(anonymous.data(content), indent=1, ensure_ascii=False)
        files.write(top / path.relative_to(results) / MANIFEST, text + "\n")
    for run in study.runs:
        tables = study.period(run).tables
        stage = Path(tempfile.mkdtemp(dir=top.parent))
        for name in SCHEMAS:
            table = _without_paths(tables.read(name), anonymous)
            table.write_parquet(stage / f"{name}.parquet", compression_level=12, statistics=False)
        index = anonymous.data(
            tables.index.model_dump(mode="json", exclude_unset=True) | {"source": ""}
        )
        files.write(stage / "index.json", json.dumps(index, indent=1) + "\n")
        Update(stage, top / run.path.relative_to(results) / store.FOLDER, {}).apply()


def _without_paths(table: pl.DataFrame, anonymous: Anonymous) -> pl.DataFrame:
    for name in table.select(pl.col(pl.String)).columns:
        paths = table[name].filter(table[name].str.contains("/")).unique(maintain_order=True)
        table = table.with_columns(pl.col(name).replace({p: anonymous.text(p) for p in paths}))
    return table


def _check_same(ours: Findings, theirs: Findings, results: Path) -> None:
    same = ours.study.summary.equals(theirs.study.summary)
    if not same or not ours.comparison.equals(theirs.comparison):
        raise AnalysisError(
            f"{results}: its manifests and tables alone, without this machine's paths, would give "
            "other results. Pack runs from different experiments one experiment at a time, and "
            "sweep no value that is a path."
        )


def _other_summary(results: Path, top: Path) -> list[str]:
    earlier = results / "summary.csv"
    if not earlier.is_file() or files.read(earlier) == files.read(top / earlier.name):
        return []
    return [
        f"the artefact's summary.csv is not the same as {earlier}; if that was made with "
        "--warmup, pack with it too, and otherwise run `torquic analyze` again"
    ]


def _names_left(top: Path, out: Path, anonymous: Anonymous) -> list[str]:
    """A variant, a class or a label is the author's own word, and results depend on it."""
    texts = {out.name: out.name} | {
        str(path.relative_to(top)): path.read_text()
        for path in sorted(top.rglob("*"))
        if path.suffix in _TEXT_FILES
    }
    found = {
        name: match[0] for name, text in texts.items() if (match := anonymous.names.search(text))
    }
    return [
        f"{word!r} is this machine's name or its user's, and is still in "
        + some([name for name in found if found[name] == word], 3)
        for word in dict.fromkeys(found.values())
    ]


def _archive(top: Path, stem: str) -> bytes:
    """With no owner and no time, so that the same results give the same bytes."""
    content = io.BytesIO()
    members = [path for path in top.rglob("*") if path.is_file()]
    # Like files side by side compress better.
    members.sort(key=lambda path: (path.name != artefact.OPTIONS, path.suffix, path.name, path))
    with (
        gzip.GzipFile(fileobj=content, mode="wb", mtime=0) as compressed,
        tarfile.open(fileobj=compressed, mode="w") as tar,
    ):
        for path in members:
            entry = tarfile.TarInfo(f"{stem}/{path.relative_to(top).as_posix()}")
            entry.size = path.stat().st_size
            with path.open("rb") as member:
                tar.addfile(entry, member)
    return content.getvalue()
