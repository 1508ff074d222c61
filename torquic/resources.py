"""The folders shipped with torquic: inside the package in a wheel, beside it in a checkout."""

from pathlib import Path

from torquic.errors import PrerequisiteError

_PACKAGE = Path(__file__).resolve().parent


def path(name: str) -> Path:
    """Return a shipped folder, such as "networks" or "tor-patch". Treat it as read-only."""
    packaged = _PACKAGE / "_data"
    found = (packaged if packaged.is_dir() else _PACKAGE.parent) / name
    if not found.exists():
        raise PrerequisiteError(f"{found} is missing from this installation; reinstall torquic.")
    return found
