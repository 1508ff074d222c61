"""What the machine lacks. system.sh holds the list, which the Makefile uses too."""

import subprocess
from pathlib import Path

from torquic.errors import PrerequisiteError

_SCRIPT = Path(__file__).with_name("system.sh")
TOR_GROUPS = ("c", "tor", "rust", "boringssl")


def missing(*groups: str) -> str:
    """What is missing and how to get it, or "". With no groups, for building every component."""
    command = ["/bin/sh", str(_SCRIPT), "check", *(groups or TOR_GROUPS)]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    return result.stderr.strip() if result.returncode else ""


def require(*groups: str) -> None:
    if advice := missing(*groups):
        raise PrerequisiteError(advice)
