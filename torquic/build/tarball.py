"""Find Tor's release tarball, and accept it only with the pinned SHA-256."""

import hashlib
import http.client
import os
import re
import shutil
import subprocess
import tomllib
import urllib.request
from dataclasses import dataclass
from pathlib import Path

from torquic.build import cache, steps
from torquic.errors import InputError, PrerequisiteError

ARCHIVE = "https://archive.torproject.org/tor-package-archive"
_TIMEOUT_S = 30


@dataclass(frozen=True)
class Release:
    version: str
    sha256: str

    @classmethod
    def read(cls, file: Path) -> "Release":
        try:
            pin = tomllib.loads(file.read_text())
            return cls(pin["version"], pin["sha256"])
        except (OSError, KeyError, tomllib.TOMLDecodeError) as error:
            raise InputError(f"{file} must be TOML with `version` and `sha256`: {error}") from error

    @property
    def file_name(self) -> str:
        return f"tor-{self.version}.tar.gz"

    def fault(self, file: Path) -> str | None:
        """Why the file is not this release."""
        try:
            found = hashlib.sha256(file.read_bytes()).hexdigest()
        except OSError as error:
            return str(error.strerror)
        return None if found == self.sha256 else f"its SHA-256 is {found}, not {self.sha256}"


def fetch(release: Release) -> Path:
    """Try TOR_TARBALL, the cache, Debian's source package and the Tor Project's archive."""
    cached = cache.cache_dir() / "downloads" / release.file_name
    with cache.locked("downloads"), cache.scratch(cached.with_name("partial")) as folder:
        if named := os.environ.get("TOR_TARBALL"):
            file = Path(named).expanduser()
            if fault := release.fault(file):
                raise InputError(
                    f"TOR_TARBALL={named}: {fault}. Point it at {release.file_name}, or unset it."
                )
            return shutil.copyfile(file, folder / cached.name).replace(cached)
        if not release.fault(cached):
            return cached
        faults = []
        for name, source in (("Debian's source package", _from_apt), (ARCHIVE, _from_archive)):
            try:
                file = source(release, folder)
                if not (fault := release.fault(file)):
                    return file.replace(cached)
            except (OSError, http.client.HTTPException, PrerequisiteError) as error:
                fault = str(error)
            faults.append(f"- {name}: {fault}")
    advice = f"Download {release.file_name} elsewhere and set TOR_TARBALL to its path."
    raise PrerequisiteError("\n".join([f"Cannot get Tor {release.version}.", *faults, advice]))


def source_entries(text: str) -> str:
    """Turn apt's binary sources, in either of its two formats, into the matching deb-src ones."""
    text = re.sub(r"(?m)^[ \t]*deb-src[ \t].*$", "", text)
    text = re.sub(r"(?m)^[ \t]*deb(?=[ \t])", "deb-src", text)
    return re.sub(r"(?mi)^Types:.*$", "Types: deb-src", text)


def _from_apt(release: Release, folder: Path) -> Path:
    """Ask the machine's own mirrors, with private lists: no root, and no system file changes."""
    if not shutil.which("apt-get"):
        raise PrerequisiteError("this machine has no apt")
    for name in ("sources", "lists/partial", "cache"):
        (folder / name).mkdir(parents=True)
    etc = Path("/etc/apt")
    for number, file in enumerate([*etc.glob("sources.list"), *etc.glob("sources.list.d/*")]):
        if file.suffix in (".list", ".sources"):
            entries = source_entries(file.read_text(errors="replace"))
            (folder / "sources" / f"{number}{file.suffix}").write_text(entries)
    # Read in place of the system's hooks, which would touch its caches after an update.
    (folder / "apt.conf").write_text(
        "#clear APT::Update::Pre-Invoke;\n"
        "#clear APT::Update::Post-Invoke;\n"
        "#clear APT::Update::Post-Invoke-Success;\n"
    )
    options = [
        f"-c={folder / 'apt.conf'}",
        "-oDir::Etc::SourceList=/dev/null",
        f"-oDir::Etc::SourceParts={folder / 'sources'}",
        f"-oDir::State::Lists={folder / 'lists'}",
        f"-oDir::Cache={folder / 'cache'}",
    ]
    # A third-party source that fails makes the update fail, yet Debian's lists have arrived.
    subprocess.run(["apt-get", *options, "update"], capture_output=True, check=False)
    offers = subprocess.run(
        ["apt-cache", *options, "showsrc", "--only-source", "tor"],
        capture_output=True,
        text=True,
        check=False,
    )
    offer = re.search(rf"(?m)^Version: ({re.escape(release.version)}-\S+)$", offers.stdout)
    if not offer:
        raise PrerequisiteError("apt does not offer this version")
    command = ["apt-get", *options, "source", "--download-only", "--only-source", f"tor={offer[1]}"]
    steps.run("Fetching Tor's source with apt", command, folder)
    return folder / f"tor_{release.version}.orig.tar.gz"


def _from_archive(release: Release, folder: Path) -> Path:
    file = folder / release.file_name
    with urllib.request.urlopen(f"{ARCHIVE}/{release.file_name}", timeout=_TIMEOUT_S) as response:
        file.write_bytes(response.read())
    return file
