"""Dotted keys, and the sweep that turns one file into an experiment for each point."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Collection, Iterable
from copy import deepcopy
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from torquic.experiment import cases, document, variants
from torquic.experiment.labels import Labels, take
from torquic.experiment.model import Experiment, Tornettools
from torquic.schema import torrc
from torquic.schema.section import unknown
from torquic.transports.base import OWN_TOR_KEYS
from torquic_analysis.formats.yaml12 import as_list

MAX_SWEEP_POINTS = 1000
MAX_SWEPT_TEXT = 60
PATH_KEYS = {"directory", "tor"} | {
    key for key, each in Tornettools.model_fields.items() if each.default is None
}

SweepValue = bool | int | float | str


@dataclass(frozen=True)
class Point:
    """An experiment with one value, in base units, for each swept key."""

    sweep: dict[str, SweepValue]
    experiment: Experiment


@dataclass(frozen=True)
class Study:
    """A whole experiment file."""

    name: str
    points: tuple[Point, ...]
    #: The file with every default filled in. Loading it gives the same study.
    resolved: dict[str, Any]
    labels: Labels = field(default_factory=dict)

    @property
    def seeds(self) -> int:
        return self.points[0].experiment.seeds

    def with_seeds(self, count: int) -> Study:
        change = {"seeds": count}
        points = (Point(p.sweep, p.experiment.model_copy(update=change)) for p in self.points)
        return replace(self, points=tuple(points), resolved=self.resolved | change)


def within(key: str, outer: str) -> bool:
    """Whether a dotted key names `outer` or a part of it. Tor's options may have any case."""
    if "torrc" in key.split("."):
        key, outer = key.lower(), outer.lower()
    return f"{key}.".startswith(f"{outer}.")


def _targets(raw: dict[str, Any], key: str) -> list[list[str]]:
    """The places that a dotted key names. ``variants.KEY`` names it in every variant it suits."""
    parts = key.split(".")
    if parts[0] != "variants":
        return [parts]
    named, inner = raw["variants"], parts[1:]
    if len(inner) > 1 and inner[0] in named:
        targets = [parts]
    elif inner and inner[0] in variants.KEYS:
        suited = (n for n, own in named.items() if inner[0] in variants.transport(own).model_fields)
        targets = [["variants", name, *inner] for name in suited]
        if inner[0] in OWN_TOR_KEYS:
            targets = [target for target in targets if "tor" in named[target[1]]]
    elif len(inner) == 1:
        raise ValueError(f"{key}: " + unknown("key", inner[0], variants.KEYS))
    else:
        choices = [*named, *variants.OPEN_KEYS]
        raise ValueError(f"{key}: " + unknown("variant", "".join(inner[:1]), choices))
    if not targets:
        needed = "its own tor" if inner[0] in OWN_TOR_KEYS else variants.KEYS[inner[0]].upper()
        raise ValueError(f"{key}: no variant here uses {needed}; add one or drop the key")
    return targets


def assign(raw: dict[str, Any], key: str, value: Any) -> None:
    if key.count(".") >= document.MAX_DEPTH:
        raise ValueError(f"{key[:60]}: nested more than {document.MAX_DEPTH} levels deep")
    for target in _targets(raw, key):
        if target[0] == "variants" and target[2] in variants.OPEN_KEYS:
            variants.assign(raw["variants"][target[1]], target[2:], value)
            continue
        section = raw
        for part in target[:-1]:
            if section.get(part) is None:
                section[part] = {}
            section = section[part]
            if not isinstance(section, dict):
                raise ValueError(f"{key}: {part} has no keys of its own")
        section[target[-1]] = deepcopy(value)


def read_sweep(given: Any, labels: Labels) -> dict[str, list[Any]]:
    if not isinstance(given, dict | None):
        raise ValueError("sweep: expected keys with lists, such as network.loss: [0, 1%]")
    sweep = {}
    for key, entry in take("sweep", given or {}, labels).items():
        if isinstance(entry, dict) and entry.keys() != {"values"}:
            raise ValueError(
                f"sweep: {key} needs a list of plain values, or {{values: [1, 2], label: TEXT}}"
            )
        values = sweep[key] = as_list(entry["values"] if isinstance(entry, dict) else entry)
        if key in ("seeds", "first_seed") or key.rpartition(".")[2] in PATH_KEYS:
            raise ValueError(f"sweep: {key} cannot be swept; use seeds, variants or two files")
        if within(key, "primary"):
            raise ValueError(f"sweep: {key} changes no run, so it cannot be swept")
        if not values or not all(isinstance(value, str) for value in values):
            raise ValueError(f"sweep: {key} needs a list of plain values, such as [1, 2]")
    return sweep


def expand_sweep(
    name: str, path: Path, raw: dict[str, Any], sweep: dict[str, list[Any]], named: cases.Cases
) -> Study:
    size = math.prod(len(values) for values in sweep.values())
    if size > MAX_SWEEP_POINTS:
        raise ValueError(f"sweep: it has {size} points; keep it to {MAX_SWEEP_POINTS}")
    points: dict[tuple[SweepValue, ...], Point] = {}
    spelt: dict[str, dict[SweepValue, None]] = {key: {} for key in sweep}
    bases = []
    for values in itertools.product(*sweep.values()):
        given, at_point = dict(zip(sweep, values, strict=True)), deepcopy(raw)
        case = given.pop(cases.KEY, None)
        # A variant's transport decides which other keys suit it.
        for key in sorted(given, key=lambda key: not key.endswith(".transport")):
            assign(at_point, key, given[key])
        experiment = Experiment.model_validate(at_point, context={"base": path.parent})
        bases.append(experiment)
        places = _places(at_point, given)
        plain, written = experiment.model_dump(), experiment.written()
        swept = {key: _swept(plain, places[key], given[key]) for key in given}
        if case is not None:
            case, settings = cases.choose(named, case)
            _apply_case(at_point, case, settings, given)
            experiment = Experiment.model_validate(at_point, context={"base": path.parent})
            swept[cases.KEY], spelt[cases.KEY][case] = case, None
        point = Point({key: swept[key] for key in sweep}, experiment)
        # Folders are named in lower case.
        same = tuple(v.lower() if isinstance(v, str) else v for v in point.sweep.values())
        if points.setdefault(same, point) is not point:
            raise ValueError(f"sweep: {point.sweep} comes up twice; remove the repeated value")
        for key in given:
            exact = "torrc" in places[key]
            spelt[key][given[key] if exact else _swept(written, places[key], given[key])] = None
    resolved = _resolved(bases) | ({cases.SECTION: named} if named else {})
    if sweep:
        resolved["sweep"] = {key: list(values) for key, values in spelt.items()}
    return Study(name, tuple(points.values()), resolved)


def _apply_case(
    raw: dict[str, Any], name: str, settings: dict[str, Any], swept: Collection[str]
) -> None:
    classes = (raw.get("workload") or {}).get("classes") or {}
    for key, value in settings.items():
        parts = key.split(".")
        if key in swept:
            raise ValueError(f"cases.{name}: the sweep also sets {key}; keep one")
        if parts[-1] in PATH_KEYS or parts[-1] == "kind":
            raise ValueError(f"cases.{name}: {key} must be the same in every case; use two files")
        if parts[1:2] == ["classes"] and "".join(parts[2:3]) not in classes:
            raise ValueError(f"cases.{name}: " + unknown("class", "".join(parts[2:3]), classes))
        assign(raw, key, value)


def _resolved(experiments: list[Experiment]) -> dict[str, Any]:
    """The first point, without the keys of a transport that a variant has only at some."""
    resolved = experiments[0].written()
    for name, settings in resolved["variants"].items():
        for kind in {type(each.variants[name]) for each in experiments}:
            for key in settings.keys() - kind.model_fields:
                del settings[key]
    return resolved


def _places(raw: dict[str, Any], sweep: Iterable[str]) -> dict[str, list[str]]:
    """One place for each swept key. Two keys for one setting would mislabel the runs."""
    owners: dict[str, str] = {}
    for key in sweep:
        for target in _targets(raw, key):
            place = ".".join([*target[:2], *(part.lower().lstrip("+") for part in target[2:])])
            if (other := owners.setdefault(place.replace(".torrc.all.", ".torrc."), key)) != key:
                raise ValueError(f"sweep: {other} and {key} set the same thing; keep one")
    return {key: _targets(raw, key)[0] for key in sweep}


def _swept(values: Any, parts: list[str], given: str) -> SweepValue:
    if parts[2:3] == ["torrc"] and parts[-1].lower() not in ("torrc", *torrc.ROLES):
        if torrc.names(parts[-1:]) == {torrc.PARAMS}:
            raise ValueError("sweep: name the parameter, as in variants.consensus.cc_cwnd_init")
        if len(given) > MAX_SWEPT_TEXT:
            raise ValueError(f"sweep: {given[:40]!r}... is too long to name a folder; use variants")
        number = re.fullmatch(r"-?\d+(\.\d+)?", given)
        return (float if number[1] else int)(given) if number else given
    for part in parts[:3] if parts[2:3] == ["torrc"] else parts:
        values = values[part]
    if not isinstance(values, SweepValue):
        raise ValueError(f"sweep: {'.'.join(parts)} holds a list, so it cannot be swept")
    return values
