"""YAML text to nested dicts, lists and strings, refusing what is ambiguous or oversized.

Scalars stay text so that YAML's own guesses (``1:30`` as 90, ``010`` as 8) never apply: the
type of the key decides what a value means.
"""

from __future__ import annotations

import codecs
from pathlib import Path
from typing import Any

import yaml

from torquic.errors import InputError

MAX_BYTES = 128 * 1024
MAX_DEPTH = 12
#: Counted after aliases are expanded.
MAX_VALUES = 20_000


def read(path: Path) -> dict[str, Any]:
    """The mapping in an experiment file."""
    try:
        with path.open("rb") as stream:
            data = stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: cannot read it: {error.strerror}") from None
    if len(data) > MAX_BYTES:
        raise InputError(f"{path}: larger than {MAX_BYTES // 1024} KiB, so not an experiment file")
    document = parse(_decode(data), str(path))
    if not isinstance(document, dict):
        raise InputError(f"{path}: expected keys such as 'network:', 'workload:' and 'variants:'")
    return document


def _decode(data: bytes) -> str:
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = data.decode("utf-16" if wide else "utf-8-sig")
    except UnicodeDecodeError:
        text = data.decode("cp1252", errors="replace")
    # Text pasted from a web page brings no-break spaces; DOS tools end a file with Ctrl-Z.
    text = text.replace("\N{NO-BREAK SPACE}", " ").rstrip("\x1a")
    return "\n".join(map(_untab, text.splitlines()))


def _untab(line: str) -> str:
    """YAML forbids tabs only as indentation, but PyYAML refuses them everywhere."""
    content = line.lstrip()
    indent = line[: len(line) - len(content)] if content else ""
    return indent + content.replace("\t", " ")


def parse(text: str, source: str) -> Any:
    """One YAML document. `source` names it in messages."""
    try:
        depth = 0
        for event in yaml.parse(text, yaml.SafeLoader):
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            if depth > MAX_DEPTH:
                raise InputError(f"{source}: nested more than {MAX_DEPTH} levels deep")
        root = yaml.compose(text, yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        hint = "; use spaces, not tabs" if "'\\t'" in str(error.problem) else ""
        raise InputError(f"{source}{line}: not valid YAML: {error.problem}{hint}") from None
    except yaml.YAMLError:
        raise InputError(f"{source}: holds control characters, so it is not YAML text") from None
    return None if root is None else _Builder(source).build(root, 0)


class _Builder:
    def __init__(self, source: str) -> None:
        self.source = source
        self.values = 0

    def refuse(self, node: yaml.Node, message: str) -> InputError:
        return InputError(f"{self.source}, line {node.start_mark.line + 1}: {message}")

    def build(self, node: yaml.Node, depth: int) -> Any:
        self.values += 1
        if self.values > MAX_VALUES or depth > MAX_DEPTH:
            raise self.refuse(node, "too many values, or aliases that expand without end")
        if isinstance(node, yaml.ScalarNode):
            return None if node.tag == "tag:yaml.org,2002:null" else node.value
        if isinstance(node, yaml.SequenceNode):
            return [self.build(item, depth + 1) for item in node.value]
        mapping: dict[str, Any] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise self.refuse(key, "a key must be a plain name")
            if key.value in mapping:
                raise self.refuse(key, f"the key {key.value!r} appears twice; keep one")
            mapping[key.value] = self.build(value, depth + 1)
        if isinstance(mapping.get("<<"), dict):
            mapping = mapping.pop("<<") | mapping
        return mapping
