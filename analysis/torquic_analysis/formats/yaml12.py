"""YAML as Shadow reads it: version 1.2 with merge keys. PyYAML alone reads version 1.1."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

import yaml

from torquic_analysis.errors import AnalysisError
from torquic_analysis.formats import files

LARGEST_FILE = 256 << 20
DEEPEST = 64
#: With every alias written out.
MOST_VALUES = 20_000_000

_SCALARS = {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?(0|[1-9][0-9]{0,38}|0x[0-9a-fA-F]{1,32}|0o[0-7]{1,43}|0b[01]{1,128})",
    "float": r"[-+]?(?![0-9]++$)(\.[0-9]++|[0-9]++(\.[0-9]*+)?)([eE][-+]?[0-9]++)?",
    "merge": r"<<",
}


class _Loader(yaml.CSafeLoader):
    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {}  # type: ignore[misc]


class _Dumper(yaml.CSafeDumper):
    """Quotes text that either version would take for something else."""


for _name, _pattern in _SCALARS.items():
    for _class in (_Loader, _Dumper):
        _class.add_implicit_resolver(
            f"tag:yaml.org,2002:{_name}", re.compile(f"(?:{_pattern})$"), None
        )
_Loader.add_constructor("tag:yaml.org,2002:int", lambda _, node: int(node.value, 0))


def read(path: Path) -> Any:
    content = files.read(path, LARGEST_FILE)
    try:
        _check(content)
        return yaml.load(content, _Loader)
    except (yaml.YAMLError, ValueError) as error:
        cause = " ".join(str(error).replace('in "<byte string>",', "at").split())
        raise AnalysisError(f"{path}: not valid YAML: {cause}") from None


def dump(content: object) -> str:
    return yaml.dump(content, Dumper=_Dumper, sort_keys=False)


@dataclass
class _Open:
    """A list or mapping that has begun."""

    anchor: str | None
    mapping: bool
    before: int
    entries: int = 0
    keys: set[str] = field(default_factory=set)


def _check(content: bytes) -> None:
    """Refuse repeated keys, as Shadow does, and what would exhaust the stack or the memory."""
    values, sizes, stack = 0, dict[str | None, int](), [_Open(None, False, 0)]
    for event in yaml.parse(content, _Loader):
        fault, parent = None, stack[-1]
        if isinstance(event, yaml.CollectionEndEvent):
            sizes[stack.pop().anchor] = values - parent.before
        elif isinstance(event, yaml.NodeEvent):
            if isinstance(event, yaml.CollectionStartEvent):
                mapping = isinstance(event, yaml.MappingStartEvent)
                stack.append(_Open(event.anchor, mapping, values))
                sizes[event.anchor] = MOST_VALUES  # An alias inside its own anchor has no end.
            elif isinstance(event, yaml.ScalarEvent) and parent.mapping and parent.entries % 2 == 0:
                if event.value in parent.keys:
                    fault = f"the key {event.value!r:.80} is there twice; remove one"
                parent.keys.add(event.value)
            parent.entries += 1
            values += sizes.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
        if len(stack) > DEEPEST + 1:
            fault = f"it is nested over {DEEPEST} deep"
        if values > MOST_VALUES:
            fault = f"with its aliases written out, it has over {MOST_VALUES:,} values"
        if fault:
            line = event.start_mark.line + 1 if event.start_mark else "?"
            raise ValueError(f"line {line}: {fault}")


def as_list(value: Any) -> Any:
    """Lets a list of one be written as its only item."""
    return value if isinstance(value, list | tuple) else [value]
