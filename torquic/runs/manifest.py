"""``manifest.json``: what a run was, and whether its numbers may be used."""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

FORMAT = 1
NAME = "manifest.json"


def sha256(*paths: Path) -> str:
    """A file's SHA-256; for several files, that of their digests in order."""
    digests = []
    for path in paths:
        with path.open("rb") as stream:
            digests.append(hashlib.file_digest(stream, "sha256").hexdigest())
    return digests[0] if len(paths) == 1 else hashlib.sha256("".join(digests).encode()).hexdigest()


def files(*folders: Path) -> Iterable[Path]:
    return (path for folder in folders for path in sorted(folder.rglob("*")) if path.is_file())


def write_whole(path: Path, text: str) -> None:
    """Write so that a reader, even after a crash, finds the old file or all of the new one."""
    partial = path.with_name(f".{path.name}.partial")
    with partial.open("w", encoding="utf-8") as stream:
        stream.write(text)
        stream.flush()
        os.fsync(stream.fileno())
    partial.replace(path)


def write(directory: Path, manifest: dict[str, Any]) -> None:
    """The last step of a run: a directory without a manifest is half-finished."""
    write_whole(directory / NAME, json.dumps({"format": FORMAT} | manifest, indent=2) + "\n")


def read(directory: Path) -> dict[str, Any]:
    """A run's manifest; empty if the run never finished."""
    try:
        manifest = json.loads((directory / NAME).read_bytes())
    except (OSError, ValueError):
        return {}
    return manifest if isinstance(manifest, dict) else {}


def complete(directory: Path) -> bool:
    return read(directory).get("status") == "complete"
