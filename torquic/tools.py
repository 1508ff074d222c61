"""Finding the programs that the user installs: shadow, tgen, oniontrace and tornettools."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
from pathlib import Path

from torquic.errors import PrerequisiteError

GUIDES = {
    "shadow": "https://shadow.github.io/docs/guide/install_shadow.html",
    "tgen": "https://github.com/shadow/tgen#setup",
    "oniontrace": "https://github.com/shadow/oniontrace#setup",
    "tornettools": "https://github.com/shadow/tornettools#readme",
}


def setting(name: str) -> str:
    """The environment variable that overrides the search for a program."""
    return f"TORQUIC_{name.upper()}"


def find(name: str) -> Path | None:
    """The program named by its setting, else the one on PATH, else in ``~/.local/bin``.

    A setting that names no executable means "absent": it never falls back to another copy.
    """
    override = os.environ.get(setting(name))
    if override:
        found = shutil.which(os.path.expanduser(override))  # noqa: PTH111 - never raises
    else:
        found = shutil.which(name) or shutil.which(name, path=Path.home() / ".local/bin")
    return Path(found).absolute() if found else None


def absence(name: str) -> str:
    """What to tell a user who lacks the program."""
    override = os.environ.get(setting(name))
    if override:
        return f"{setting(name)} is set to {override!r}, which is not an executable file"
    return (
        f"{name} is not on PATH or in ~/.local/bin; install it ({GUIDES[name]}) "
        f"or set {setting(name)} to its path"
    )


def version(program: Path) -> str | None:
    """The first version number that ``--version`` prints, or None if the program does not run."""
    try:
        answer = subprocess.run(
            [program, "--version"], capture_output=True, stdin=subprocess.DEVNULL, timeout=60
        )
    except (OSError, subprocess.TimeoutExpired):
        return None
    found = re.search(rb"\d+(\.\d+){2,3}", answer.stdout) if answer.returncode == 0 else None
    return found[0].decode() if found else None


def require(name: str) -> Path:
    """Like `find`, but a missing program is an error."""
    found = find(name)
    if found is None:
        raise PrerequisiteError(absence(name))
    return found
