"""The Makefile and the wheel."""

import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from torquic import build

ROOT = Path(__file__).parents[2]


def test_make_passes_settings_on_as_text(tmp_path, stub):
    shutil.copy(ROOT / "Makefile", tmp_path)
    stub(".venv/bin/torquic", 'printf "%s\\n" "$@"')
    awkward = "a b'\"$(shell touch x)`touch y`;$HOME"
    command = ["make", "-o", ".venv/installed", "simulate", f"NET={awkward}", f"OUT={awkward}"]
    words = subprocess.check_output(
        [*command, f"INPUTS={awkward}"], cwd=tmp_path, env={"PATH": os.environ["PATH"]}, text=True
    )
    inputs = f"--set=network.tornettools.inputs={awkward}"
    assert words.splitlines() == ["simulate", f"--out={awkward}", inputs, "--", awkward]
    assert sorted(file.name for file in tmp_path.iterdir()) == [".venv", "Makefile"]


@pytest.mark.parametrize(
    ("goal", "extras"),
    [
        ("simulate", []),
        ("figures", []),
        ("reproduce", []),
        ("reproduce JOBS=1", []),
        ("reproduce JOBS=2", ["campaign"]),
        ("setup", ["campaign"]),
        ("test", ["campaign", "dev"]),
        ("lint", ["campaign", "dev"]),
    ],
)
def test_each_goal_installs_only_the_extras_that_it_uses(goal, extras):
    command = ["make", "--dry-run", "--always-make", *goal.split()]
    plan = subprocess.check_output(command, cwd=ROOT, env={"PATH": os.environ["PATH"]}, text=True)
    assert re.findall(r"venv\.sh ?(\w*)", plan) == ["", *extras]
    assert ("system.sh install campaign" in plan) == bool(extras)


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
