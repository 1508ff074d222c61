"""A variant's torrc lines and consensus parameters, in every form that a file may give them."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Annotated, Any

from pydantic import BeforeValidator, PlainSerializer

from torquic.schema.section import unknown
from torquic.schema.units import COUNT
from torquic_analysis.formats.yaml12 import as_list

ALL = "all"
#: From the widest to the narrowest, which wins.
ROLES = (ALL, "clients", "authorities", "relays", "guards", "exits")
PARAMS = "consensusparams"

ByRole = dict[str, tuple[str, ...]]


def name(line: str) -> str:
    """The option that a line sets, as it is spelt there."""
    return re.split("[ #]", line, maxsplit=1)[0].lstrip("+/")


def names(lines: Iterable[str]) -> set[str]:
    return {name(line).lower() for line in lines}


def without(lines: Iterable[str], options: Collection[str]) -> tuple[str, ...]:
    return tuple(line for line in lines if name(line).lower() not in options)


def replaced(lines: Iterable[str]) -> set[str]:
    """The options that these lines set, and do not only add to with ``+``."""
    return names(line for line in lines if not line.startswith("+"))


def overlay(lower: Sequence[str], upper: Sequence[str]) -> tuple[str, ...]:
    """``ConsensusParams`` lines always add up."""
    return (*without(lower, replaced(upper) - {PARAMS}), *upper)


def by_role(value: Any) -> ByRole:
    """Text, lists and mappings, nested in any way, as lines for each role that has some."""
    found: dict[str, list[str]] = {role: [] for role in ROLES}
    for role, line in _lines(value, ALL):
        if name(line).lower() == PARAMS:
            if role not in (ALL, "authorities") or line.startswith("/"):
                raise ValueError(f"{line[:60]!r} cannot work here; use the key 'consensus'")
            pasted([line])
        found[role].append(line)
    return {role: tuple(lines) for role, lines in found.items() if lines}


def _lines(value: Any, role: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, str):
        for line in map(str.strip, re.split("[\r\n]", value.replace("\t", " "))):
            if line and not line.startswith("#"):
                yield role, _checked(line)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _lines(item, role)
    elif isinstance(value, dict):
        for key, inner in value.items():
            if key.lower() in ROLES and role == ALL:
                yield from _lines(inner, key.lower())
            elif key.lower() in ROLES:
                raise ValueError(f"{key} cannot stand under {role}; put the roles side by side")
            else:
                yield from ((role, _line(key, each)) for each in as_list(inner))
    else:
        raise ValueError("expected torrc lines, or a mapping from options or roles to values")


def _line(option: str, value: Any) -> str:
    if isinstance(value, dict):
        raise ValueError(unknown("role", option, ROLES))
    if not re.fullmatch(r"\+?\w+", option):
        raise ValueError(f"{option[:60]!r} is not an option's name; write 'Name: value'")
    if not isinstance(value, str):
        raise ValueError(f"{option} has no plain value; give it one, or '' to empty it")
    if value.isprintable() and re.search(r"#|\\$", value) and not value.startswith('"'):
        value = json.dumps(value, ensure_ascii=False)
    return _checked(f"{option} {value}".strip(" "))


def _checked(line: str) -> str:
    if not line.isprintable() or line.endswith("\\"):
        raise ValueError(f"{line[:60]!r} is not one torrc line of plain text; retype it")
    if line.startswith("%"):
        raise ValueError(f"{line[:60]!r}: results would not record that file; paste its lines")
    return line


def params(value: Any) -> dict[str, int]:
    """Consensus parameters: whole numbers of 32 bits, under names in which case matters."""
    if not isinstance(value, dict):
        raise ValueError("expected a mapping, such as {cc_cwnd_init: 62}")
    found = {}
    for key, given in value.items():
        if not re.fullmatch(r"[A-Za-z0-9_-]{1,100}", key):
            raise ValueError(f"{key[:60]!r} is not a parameter's name; write 'name: number'")
        try:
            found[key] = int(COUNT.parse(given))
        except ValueError as error:
            raise ValueError(f"{key}: {error}") from None
        if not -(2**31) <= found[key] < 2**31:
            raise ValueError(f"{key}: {given} does not fit Tor's 32 bits; write a smaller number")
    return found


def pasted(lines: Iterable[str]) -> dict[str, int]:
    """What the ``ConsensusParams`` lines among `lines` say; a later value wins."""
    voting = (line.partition("#")[0] for line in lines if name(line).lower() == PARAMS)
    words = [word for line in voting for word in line.replace('"', "").split()[1:]]
    for word in words:
        if "=" not in word:
            raise ValueError(f"ConsensusParams takes NAME=NUMBER, not {word[:60]!r}")
    return params(dict(word.split("=", 1) for word in words))


def voted(torrc: Mapping[str, Sequence[str]]) -> dict[str, int]:
    return pasted(line for lines in torrc.values() for line in lines)


def unvoted(lines: Iterable[str], unwanted: Collection[str]) -> tuple[str, ...]:
    """`lines` with these parameters taken out of their ``ConsensusParams``."""
    kept = []
    for line in lines:
        said = pasted([line])
        if not any(param in unwanted for param in said):
            kept.append(line)
        elif rest := [f"{key}={value}" for key, value in said.items() if key not in unwanted]:
            kept.append(" ".join(["ConsensusParams", *rest]))
    return tuple(kept)


def _written(torrc: ByRole) -> Any:
    lists = {role: list(lines) for role, lines in torrc.items()}
    return lists if lists.keys() - {ALL} else lists.get(ALL, [])


Torrc = Annotated[ByRole, BeforeValidator(by_role), PlainSerializer(_written)]
Consensus = Annotated[dict[str, int], BeforeValidator(params)]
