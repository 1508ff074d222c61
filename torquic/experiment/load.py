"""From ``NET`` and the command line to validated experiments, one per point of the sweep."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from torquic import resources
from torquic.errors import InputError
from torquic.experiment import cases, document, labels, variants
from torquic.experiment.model import DRAIN_S
from torquic.experiment.study import PATH_KEYS, Study, assign, expand_sweep, read_sweep, within
from torquic.schema.section import unknown
from torquic_analysis.formats.directory import Directory
from torquic_analysis.formats.hosts import traffic_start_s
from torquic_analysis.formats.shadow import CONFIG
from torquic_analysis.formats.yaml12 import as_list

DEFAULT_VARIANTS = ["vanilla", "kist", "quic"]
#: tornettools leaves out the first 1,200 s, of which 300 are bootstrap.
TORNETTOOLS_WARMUP_S = 900
#: The keys of ``primary`` that name a variant. ``--variants`` may leave it out.
SIDES = ("variant", "baseline")
_LABEL = re.compile(rf"(variants\.[^.]+|sweep\..+)\.{labels.KEY}")


def shipped() -> dict[str, Path]:
    """The experiment files that come with torquic, by name."""
    networks = resources.path("networks")
    folders = (networks, networks / "controls", resources.path("tornettools-configs"))
    names = {path.stem: path for folder in folders for path in sorted(folder.glob("*.yaml"))}
    return names | {
        f"{p.parent.name}-{p.stem}": p for p in sorted(networks.glob("papers/*/*.yaml"))
    }


def load(
    net: str,
    settings: Sequence[str] = (),
    chosen: str | None = None,
    seeds: int | str | None = None,
    added: Mapping[str, dict[str, Any]] | None = None,
) -> Study:
    """Read `net`, then apply ``--variants``, ``--set KEY=VALUE`` and ``--seeds``.

    `added` holds further variants, with their settings.
    """
    path = _locate(net)
    raw = _describe_directory(path) if path.is_dir() else document.read(path)
    source = f"{path} with --set" if settings else str(path)
    texts: labels.Labels = {}
    try:
        _expand_variants(raw, chosen, texts)
        raw["variants"] |= {name: variants.expand(name, dict(added or {})) for name in added or {}}
        sweep = read_sweep(raw.pop("sweep", None), texts)
        if named := cases.read(raw.pop(cases.SECTION, None)):
            sweep = {cases.KEY: list(named)} | sweep
        for setting in settings:
            key, value = _setting(setting)
            if _LABEL.fullmatch(key):
                section, _, owner = (place := key.rpartition(".")[0]).partition(".")
                if owner not in (known := sweep if section == "sweep" else raw["variants"]):
                    kind = "swept key" if section == "sweep" else "variant"
                    raise ValueError(f"{key}: " + unknown(kind, owner, known))
                texts[place] = value
            elif key.startswith("sweep.") or key == cases.KEY:
                sweep |= read_sweep({key.removeprefix("sweep."): value}, texts)
            else:
                assign(raw, key, value)
                sweep = {swept: each for swept, each in sweep.items() if not within(swept, key)}
                for name, own in named.items():
                    named[name] = {k: each for k, each in own.items() if not within(k, key)}
        if seeds is not None:
            raw["seeds"] = seeds
        raw |= _seed_range(raw.get("seeds"))
        name = net if net in shipped() else path.name if path.is_dir() else path.stem
        study = expand_sweep(name, path, raw, sweep, named)
        return replace(study, labels=labels.checked(texts, study.resolved))
    except ValidationError as error:
        raise InputError("\n".join(f"{source}: {line}" for line in _explain(error))) from None
    except ValueError as error:
        raise InputError(f"{source}: {error}") from None


def _locate(net: str) -> Path:
    """A shipped name wins over a file of that name, which ``./NAME`` reaches."""
    names = shipped()
    if net in names:
        return names[net]
    if net and os.path.exists(os.path.expanduser(net)):  # noqa: PTH110, PTH111 - never raise
        return Path(net).expanduser().resolve()
    if "/" in net or net.endswith((".yaml", ".yml")):
        raise InputError(f"{net}: no such file or directory")
    raise InputError(unknown("network", net, names))


def _describe_directory(path: Path) -> dict[str, Any]:
    """The experiment that a bare tornettools directory stands for."""
    if not any(path.glob("shadow.config.*")):
        earlier = path / "experiment.yaml"
        hint = f"to repeat these results, name {earlier}" if earlier.is_file() else None
        hint = hint or "name a directory written by 'tornettools generate'"
        raise InputError(f"{path}: there is no {CONFIG} in it; {hint}")
    directory = Directory(path, ran=False)
    traffic = max(2, int(directory.config.general.stop_time - traffic_start_s(directory)))
    warmup = min(TORNETTOOLS_WARMUP_S, traffic // 2)
    drain = min(DRAIN_S, (traffic - warmup) // 2)
    return {
        "network": {"directory": str(path)},
        "warmup": f"{warmup} s",
        "duration": f"{traffic - warmup - drain} s",
        "drain": f"{drain} s",
    }


def _seed_range(seeds: object) -> dict[str, int]:
    """The keys for which a range such as ``101-105`` stands."""
    found = re.fullmatch(r"(\d{1,12}) *(?:-|\.\.|\N{EN DASH}) *(\d{1,12})", str(seeds).strip())
    if found is None:
        return {}
    first, last = map(int, found.groups())
    if last < first:
        raise ValueError(f"seeds: {seeds} ends before it begins; write {last}-{first}")
    return {"first_seed": first, "seeds": last - first + 1}


def _expand_variants(raw: dict[str, Any], chosen: str | None, texts: labels.Labels) -> None:
    try:
        given = variants.by_name(raw.get("variants", DEFAULT_VARIANTS))
        named = labels.take("variants", given, texts)
        wanted = named if chosen is None else variants.by_name(chosen)
        for name in wanted:
            if name not in named and name not in variants.BUILT_IN:
                raise ValueError(unknown("variant", name, variants.BUILT_IN | named))
        raw["variants"] = {name: variants.expand(name, named) for name in wanted}
        if isinstance(primary := raw.get("primary"), dict):
            left_out = [name for name in named if name not in wanted]
            for side in SIDES:
                names = as_list(primary.get(side))
                if any(name in left_out for name in names):
                    del primary[side]
                    if kept := [name for name in names if name not in left_out]:
                        primary[side] = kept
    except ValueError as error:
        raise ValueError(f"variants: {error}") from None


def _setting(text: str) -> tuple[str, Any]:
    key, equals, value = text.partition("=")
    key = key.strip()
    if not equals or not key:
        raise InputError(f"--set {text}: expected KEY=VALUE, such as network.loss=1%")
    if key == "variants":
        raise InputError(f"--set {text}: choose variants with --variants")
    if value and key.rpartition(".")[2] in PATH_KEYS:
        # A path on the command line is relative to where the user stands.
        return key, str(Path.cwd() / os.path.expanduser(value))  # noqa: PTH111 - never raises
    if _LABEL.fullmatch(key) and not value.startswith(("'", '"')):
        return key, value
    if re.match(r"variants\.(.*\.)?torrc\b", key) and not re.match(
        r"""\s*[\[{'"|>]|\s*- |\w+: """, value
    ):
        # As YAML, this text would lose its line ends and whatever follows a '#'.
        return key, value
    return key, document.parse(os.fsencode(value), f"--set {key}")


def _explain(error: ValidationError) -> list[str]:
    """One line for each key at fault."""
    lines: dict[str, str] = {}
    for fault in error.errors():
        # Pydantic adds the branch of a union to the place, in brackets.
        key = ".".join(str(part) for part in fault["loc"] if "[" not in str(part))
        message = fault["msg"].removeprefix("Value error, ")
        if fault["type"] == "missing":
            message = "this key is required"
        elif fault["type"].startswith("bool"):
            message = f"expected true or false, not {str(fault['input'])[:40]!r}"
        elif fault["type"] != "value_error":
            message = f"{message.replace('Input should be', 'expected')}, "
            message += f"not {str(fault['input'])[:40]!r}"
        lines.setdefault(key, f"{key}: {message}" if key else message)
    return list(lines.values())[:10]
