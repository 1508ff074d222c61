"""Variants: the ways of configuring Tor that an experiment compares."""

from __future__ import annotations

import re
from collections.abc import Collection
from typing import Annotated, Any

from pydantic import (
    BeforeValidator,
    SerializeAsAny,
    ValidationInfo,
)

from torquic.schema import torrc
from torquic.schema.section import unknown
from torquic.transports import TRANSPORTS
from torquic.transports.base import Variant
from torquic_analysis.formats.yaml12 import as_list

BUILT_IN = {
    name: {"transport": transport} | settings
    for transport, kind in TRANSPORTS.items()
    for name, settings in kind.built_in.items()
}
#: Every variant key, and a transport that has it.
KEYS = {key: name for name, kind in TRANSPORTS.items() for key in kind.model_fields}

#: The keys that hold further keys, which a dotted path can reach.
OPEN_KEYS = ("torrc", "consensus")
DEFAULT_BASE = "kist"
MAX_BASES = 32

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_+-]{0,47}")
#: Names that results use for something else.
_RESERVED = ("figures", "latex", "tables")


def transport(settings: Any) -> type[Variant]:
    """The class that holds a variant's keys."""
    name = str(settings.get("transport", "tcp")).lower()
    if name not in TRANSPORTS:
        raise ValueError("transport: " + unknown("transport", name, TRANSPORTS))
    return TRANSPORTS[name]


def _validate(settings: Any, info: ValidationInfo) -> Variant:
    kind = transport(settings)
    for key in settings:
        if key in KEYS and key not in kind.model_fields:
            owner = KEYS[key]
            raise ValueError(f"{key} needs {owner.upper()}; add 'transport: {owner}' or remove it")
    return kind.model_validate(settings, context=info.context)


AnyVariant = SerializeAsAny[Annotated[Variant, BeforeValidator(_validate)]]


def by_name(value: Any) -> dict[str, Any]:
    """The ``variants`` key, a list of names or a mapping, as a mapping from name to settings."""
    named: dict[str, Any] = {}
    for item in value.split(",") if isinstance(value, str) else as_list(value):
        if not isinstance(item, str | dict):
            raise ValueError("expected a list of names, or a mapping from name to settings")
        for name, settings in ({item.strip(): None} if isinstance(item, str) else item).items():
            if name in named:
                raise ValueError(f"the variant {name!r} appears twice; keep one")
            named[name] = settings
    if not named:
        raise ValueError("name at least one variant")
    return named


def expand(name: str, named: dict[str, Any], chain: tuple[str, ...] = ()) -> dict[str, Any]:
    """A variant's settings laid over those of its ``base``. `named` is what the file defines."""
    settings = named.get(name)
    if settings is None and name not in BUILT_IN:
        raise ValueError(unknown("variant", name, BUILT_IN))
    if not _NAME.fullmatch(name) or name in _RESERVED or name in KEYS:
        raise ValueError(
            f"{name[:60]!r} cannot name a variant: use up to 48 letters, digits, '-', '_' and "
            f"'+', and not the name of a variant key or one of {', '.join(_RESERVED)}"
        )
    if not isinstance(settings, dict | None):
        raise ValueError(f"{name}: expected a mapping of settings, such as {{base: quic}}")
    own, chain = dict(settings or {}), (*chain, name)
    base = own.pop("base") if "base" in own else _namesake(name, own)
    if not isinstance(base, str) or not (base in named or base in BUILT_IN):
        raise ValueError(f"{name}: " + unknown("base", str(base), BUILT_IN | named))
    if "base" not in (settings or {}) or (base == name and base in BUILT_IN):
        lower = BUILT_IN[base]
    elif base in chain:
        raise ValueError(f"the bases form a loop, {' -> '.join((*chain, base))}; remove one")
    elif len(chain) > MAX_BASES:
        raise ValueError(f"{chain[0]}: it has a chain of more than {MAX_BASES} bases; shorten it")
    else:
        lower = expand(base, named, chain)
    try:
        return _derive(lower, own)
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None


def _namesake(name: str, own: dict[str, Any]) -> str:
    """The base of a variant that gives none. Its name must not promise another."""
    plain = name.lower().replace("_", "-")
    if plain in BUILT_IN:
        return plain
    for other, settings in sorted(BUILT_IN.items(), reverse=True):
        special = {key for key in settings if settings[key] != BUILT_IN[DEFAULT_BASE].get(key)}
        if re.match(rf"{re.escape(other)}[-+\d]", plain) and special and not special & own.keys():
            raise ValueError(
                f"{name} would start from {DEFAULT_BASE}, whatever its name suggests; "
                f"add 'base: {other}' or 'base: {DEFAULT_BASE}'"
            )
    return DEFAULT_BASE


def _derive(lower: dict[str, Any], own: dict[str, Any]) -> dict[str, Any]:
    """Options and parameters are inherited one by one; another transport's keys are not."""
    keys = transport(lower | own).model_fields
    above, params = _open(own, "torrc"), _open(own, "consensus")
    lower = _unset(lower, torrc.voted(above) | params)
    # What is set for every tor also replaces what the base set for some.
    for_all = torrc.replaced(above.get(torrc.ALL, ())) - {torrc.PARAMS}
    lines = {
        role: torrc.overlay(
            torrc.without(lower["torrc"].get(role, ()), for_all), above.get(role, ())
        )
        for role in torrc.ROLES
    }
    inherited = {key: value for key, value in lower.items() if key in keys}
    return inherited | own | {"torrc": lines, "consensus": lower["consensus"] | params}


def assign(settings: dict[str, Any], path: list[str], value: Any) -> None:
    """Set what a dotted path names inside one of `OPEN_KEYS`, such as ``torrc.relays.NumCPUs``."""
    key, *inner = path
    for part in reversed(inner):
        value = {part: value}
    new = _open({key: value}, key)
    settings |= _unset(settings, new if key == "consensus" else torrc.voted(new))
    if inner and key == "torrc":
        role = inner[0].lower() if inner[0].lower() in torrc.ROLES else torrc.ALL
        kept = () if inner[-1].lower() == role else settings[key].get(role, ())
        new = {role: (*torrc.without(kept, torrc.names(inner[-1:])), *new.get(role, ()))}
    settings[key] = settings[key] | new if inner else new


def _unset(settings: dict[str, Any], params: Collection[str]) -> dict[str, Any]:
    """`settings` without these consensus parameters, whichever of the two keys gave them."""
    lines = {role: torrc.unvoted(each, params) for role, each in _open(settings, "torrc").items()}
    kept = {name: v for name, v in _open(settings, "consensus").items() if name not in params}
    return settings | {"torrc": lines, "consensus": kept}


def _open(settings: dict[str, Any], key: str) -> dict[str, Any]:
    try:
        return (torrc.by_role if key == "torrc" else torrc.params)(settings.get(key, {}))
    except ValueError as error:
        raise ValueError(f"{key}: {error}") from None
