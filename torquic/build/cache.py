"""The build cache: one immutable folder per component and content."""

import fcntl
import hashlib
import os
import platform
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from torquic.errors import PrerequisiteError

# Relative path -> content. A build works from the bytes that its key was made of, so an edit
# during a build cannot end up under the wrong key.
Sources = dict[str, bytes]

_NOT_SOURCES = {"target", "__pycache__"}


def cache_dir() -> Path:
    """TORQUIC_CACHE, or torquic/ in the user's cache folder."""
    default = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "torquic"
    return Path(os.environ.get("TORQUIC_CACHE") or default).expanduser().resolve()


def read_sources(folder: Path) -> Sources:
    """Every file under the folder, but for hidden files and build output."""
    sources = {}
    for parent, folders, files in os.walk(folder):
        folders[:] = [f for f in folders if f not in _NOT_SOURCES and not f.startswith(".")]
        for file in (Path(parent, name) for name in files if not name.startswith(".")):
            sources[str(file.relative_to(folder))] = file.read_bytes()
    return sources


def write_sources(sources: Sources, folder: Path) -> None:
    for name, content in sources.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def key_of(*parts: object) -> str:
    """A name for this content on this kind of machine: clusters share one home between kinds."""
    content = [sorted(part.items()) if isinstance(part, dict) else part for part in parts]
    text = repr([platform.machine(), platform.libc_ver(), content])
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def c_toolchain() -> dict[str, str]:
    """The user's choice of C compiler and flags."""
    choice = {name: os.environ.get(name, "") for name in ("CC", "CFLAGS", "CPPFLAGS", "LDFLAGS")}
    # conda puts its own cc, with its own headers and libraries, on PATH and sets none of those.
    conda = os.environ.get("CONDA_PREFIX")
    return choice | {"conda": conda} if conda and Path(conda, "bin/cc").exists() else choice


@contextmanager
def locked(name: str) -> Iterator[None]:
    """Work in the cache, excluding other processes and threads that use the same name."""
    try:
        (cache_dir() / "locks").mkdir(parents=True, exist_ok=True)
        with (cache_dir() / "locks" / name).open("w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                print(f"Waiting for another build of {name}", file=sys.stderr)
                fcntl.flock(lock, fcntl.LOCK_EX)
            yield
    except OSError as error:
        raise PrerequisiteError(
            f"Cannot build {name} in {cache_dir()}: {error}. "
            "Set TORQUIC_CACHE to a writable folder with 3 GB free."
        ) from error


def entry(component: str, key: str, fill: Callable[[Path], None]) -> Path:
    """The folder for this key. If it is absent, `fill` makes it, and it appears whole or never."""
    folder = cache_dir() / component / key
    if os.path.isdir(folder):  # noqa: PTH112 (Path.is_dir raises when the cache is unreadable)
        return folder
    with locked(component):
        if not folder.is_dir():
            with scratch(folder.with_name("partial")) as partial:
                fill(partial)
                partial.rename(folder)
    return folder


@contextmanager
def scratch(folder: Path) -> Iterator[Path]:
    """An empty folder, removed afterwards. Its fixed name means a killed build leaks nothing."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)
