"""The Makefile, the system check and the wheel."""

import os
import re
import shutil
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest

from torquic import build

ROOT = Path(__file__).parents[2]


def stub(file, script):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(f"#!/bin/sh\n{script}\n")
    file.chmod(0o755)


def test_what_is_missing_comes_with_one_command(monkeypatch):
    assert build.missing() == ""
    monkeypatch.setenv("CC", "no-such-compiler")
    monkeypatch.setenv("CXX", "no-such-compiler")
    assert "apt-get install build-essential libevent-dev libssl-dev zlib1g-dev'" in build.missing()


def test_an_old_rust_is_told_the_version_that_the_crates_need(tmp_path, monkeypatch):
    stub(tmp_path / "cargo", "echo cargo 1.9.0")
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    minimum = re.match(r"Rust 1\.(\d+) or newer is needed, and cargo is 1\.9\.0", build.missing())
    for crate in ("tor-patch/quic-link", "emulator"):
        package = tomllib.loads((ROOT / crate / "Cargo.toml").read_text())["package"]
        assert int(package["rust-version"].split(".")[1]) <= int(minimum[1])


def test_make_passes_settings_on_as_text(tmp_path):
    shutil.copy(ROOT / "Makefile", tmp_path)
    stub(tmp_path / ".venv/bin/torquic", 'printf "%s\\n" "$@"')
    awkward = "a b'\"$(shell touch x)`touch y`;$HOME"
    command = ["make", "-o", ".venv/installed", "simulate", f"NET={awkward}", f"OUT={awkward}"]
    words = subprocess.check_output(
        command, cwd=tmp_path, env={"PATH": os.environ["PATH"]}, text=True
    )
    assert words.splitlines() == ["simulate", f"--out={awkward}", "--", awkward]
    assert sorted(file.name for file in tmp_path.iterdir()) == [".venv", "Makefile"]


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    command = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder]
    subprocess.run(command, cwd=ROOT, check=True, capture_output=True)
    zipfile.ZipFile(next(folder.glob("*.whl"))).extractall(folder / "site")
    return folder / "site"


def test_the_wheel_builds_the_same_components_as_the_checkout(installed):
    """The cache is keyed by content, so equal paths mean that no source file is left out."""
    code = (
        "from torquic import build, resources\n"
        "print(resources.path('networks'), build.tor(), sep='\\n')\n"
        "print(build.plugin(), build.emulator(), sep='\\n')"
    )
    found = subprocess.check_output([sys.executable, "-c", code], cwd=installed, text=True)
    expected = [installed / "torquic/_data/networks", build.tor(), build.plugin(), build.emulator()]
    assert found.splitlines() == [str(path) for path in expected]


@pytest.mark.parametrize(
    ("source", "shipped"),
    [
        ("networks", "torquic/_data/networks"),
        ("tornettools-configs", "torquic/_data/tornettools-configs"),
        ("analysis/notebooks", "torquic_analysis/notebooks"),
        ("analysis/torquic_analysis", "torquic_analysis"),
    ],
)
def test_the_wheel_carries(installed, source, shipped):
    files = build.cache.read_sources(ROOT / source)
    assert files
    assert files.items() <= build.cache.read_sources(installed / shipped).items()
