"""Adding runs to earlier results, only where they are comparable with the complete runs there."""

from __future__ import annotations

import json
import tempfile
from collections.abc import Iterator
from copy import deepcopy
from pathlib import Path
from typing import Any

import yaml

from torquic.engines.base import Engine
from torquic.errors import InputError
from torquic.experiment import labels
from torquic.experiment.load import SIDES, load
from torquic.experiment.study import Study
from torquic.network import tornettools
from torquic.runs import folder, plan, provenance, results
from torquic.runs.plan import Run
from torquic_analysis.formats import files
from torquic_analysis.formats.experiment import EXPERIMENT
from torquic_analysis.formats.manifest import Manifest
from torquic_analysis.formats.yaml12 import as_list

_SHOWN = 8


def inputs(study: Study, engine: Engine, out: Path) -> dict[str, Any]:
    """What `out` will hold results of, once it has this study's. Refuses unlike inputs."""
    hashes = provenance.of(plan.runs(study), engine)
    new: dict[str, Any] = {
        "experiment": deepcopy(study.resolved),
        "engine": engine.name,
        "hashes": hashes,
    }
    new["labels"] = study.labels
    old = folder.recorded(out)
    done = {path for path in results.present(out) if results.complete(out / path)}
    if old is None or not done:
        return new
    # Loading fills in the defaults that the experiment file has gained since.
    earlier = _load(old["experiment"], out)
    before, now = earlier.resolved, deepcopy(study.resolved)
    bound = {path.split("/")[0] for path in done}
    variants = {name: own for name, own in before["variants"].items() if name in bound}
    before["seeds"] = now["seeds"] = max(before["seeds"], now["seeds"])
    now["variants"] = before["variants"] | now["variants"]
    before["variants"] = now["variants"] | variants
    others = now["variants"].keys() - study.resolved["variants"].keys()
    # The primary endpoint changes no run, and may still name a variant that is not asked for now.
    was = before.pop("primary", {})
    for side in SIDES:
        names, asked = as_list(was.get(side, [])), as_list(now.get("primary", {}).get(side, []))
        if others.intersection(names) and set(asked) <= set(names):
            now.setdefault("primary", {})[side] = was[side]
    before["primary"] = now.get("primary")
    cases = {path.rpartition("/")[0] for path in done}
    used = {
        name: value
        for name, value in old["hashes"].items()
        if name.rpartition(": ")[0] in {"", *cases}
    }
    changed = [
        *_changes(before, now, ""),
        *_changes(old["engine"], engine.name, "engine"),
        *hash_changes(used, hashes),
    ]
    witnesses = [
        run
        for run in plan.runs(earlier)
        # A variant that is not asked for now may name a tor that has since been rebuilt.
        if run.path in done and (run.name in study.resolved["variants"] or not run.variant.tor)
    ]
    changed = changed or _given_changes(witnesses, engine, out)
    if changed:
        raise InputError(
            f"--out {out}: the results there came from other inputs, and would not be comparable "
            "with new runs. Name a new directory. What changed:"
            + "".join(f"\n  {change}" for change in changed[:_SHOWN])
        )
    places = {f"variants.{name}" for name in others}
    texts = {place: text for place, text in old.get("labels", {}).items() if place in places}
    try:
        texts = labels.checked(texts | study.labels, now)
    except ValueError as error:
        raise InputError(f"--out {out}: with the variants already there, {error}") from None
    return new | {"experiment": now, "hashes": used | hashes, "labels": texts}


def record(out: Path, new: dict[str, Any]) -> None:
    """Write the result of `inputs`, after moving aside whatever it would misdescribe."""
    old, resolved = folder.recorded(out), out / EXPERIMENT
    if old and resolved.exists() and resolved.read_bytes() != _labelled(old).encode():
        results.set_aside(out, EXPERIMENT)
    if not results.any_complete(out):
        for path in results.present(out):
            results.set_aside(out, path)
        if old and old["hashes"].get(provenance.INPUTS) != new["hashes"][provenance.INPUTS]:
            results.set_aside(out, tornettools.NETWORKS)
    files.write(out / folder.INPUTS, json.dumps(new, indent=2) + "\n")
    files.write(resolved, _labelled(new))


def hash_changes(old: dict[str, str], new: dict[str, str]) -> list[str]:
    """A program that only one side uses is no change."""
    return list(_changes(new | old, old | new, ""))


def _labelled(inputs: dict[str, Any]) -> str:
    return _text(labels.written(inputs["experiment"], inputs.get("labels", {})))


def _text(experiment: dict[str, Any]) -> str:
    plain = json.loads(json.dumps(experiment))
    return yaml.safe_dump(plain, sort_keys=False, allow_unicode=True)


def _load(experiment: dict[str, Any], out: Path) -> Study:
    with tempfile.NamedTemporaryFile("w", suffix=".yaml", encoding="utf-8") as file:
        print(_text(experiment), file=file, flush=True)
        try:
            return load(file.name)
        except InputError as error:
            reason = str(error).replace(file.name, str(out / folder.INPUTS))
            raise InputError(
                f"{reason}\nThese results cannot be resumed; name a new --out"
            ) from None


def _changes(old: Any, new: Any, key: str) -> Iterator[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        for name in old | new:
            yield from _changes(old.get(name), new.get(name), f"{key}.{name}".lstrip("."))
    elif old != new:
        yield f"{key}: was {str(old)[:40]}, now {str(new)[:40]}"


def _given_changes(done: list[Run], engine: Engine, out: Path) -> list[str]:
    """Prepare one complete run of each case again, and see whether it is given the same."""
    for run in plan.one_each(done):
        with provenance.rehearsed(run, engine, out) as root:
            if provenance.given(root) != Manifest.read(out / run.path).hashes.get(provenance.GIVEN):
                was, now = (provenance.network_files(each) for each in (out / run.path, root))
                names = [name for name in was | now if was.get(name) != now.get(name)]
                return [
                    f"{run.path} would now be given another {name}"
                    for name in names or ["configuration or program"]
                ]
    return []
