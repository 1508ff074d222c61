"""The notebooks, and the command that opens them."""

import os
import sys
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

from tests.analysis.folders import extract
from tests.analysis.sweeps import write_sweep
from torquic.cli import sharing
from torquic.errors import PrerequisiteError

NOTEBOOKS = Path(__file__).parents[2] / "analysis" / "notebooks"


def draw(runs):
    """In one kernel, whose start is most of a notebook's time."""
    assert {name for name, _ in runs} == {path.stem for path in NOTEBOOKS.glob("*.ipynb")}
    whole, own = nbformat.v4.new_notebook(), {}
    for name, results in runs:
        start = f"%reset -f\n%env TORQUIC_RESULTS={results}"
        own[name] = nbformat.read(NOTEBOOKS / f"{name}.ipynb", as_version=4).cells
        whole.cells += [nbformat.v4.new_code_cell(start), *own[name]]
    NotebookClient(whole, timeout=None, startup_timeout=600).execute()
    shown = {
        name: [out.get("data", {}) for cell in cells for out in cell.get("outputs", [])]
        for name, cells in own.items()
    }
    assert all(any("image/png" in data for data in outputs) for outputs in shown.values())
    return shown


def test_the_notebooks_run_and_draw(tmp_path):
    extract(Path(__file__).with_name("data") / "format-1.tar.xz", tmp_path)
    stored, sweep = tmp_path / "format-1", write_sweep(tmp_path / "sweep", seeds=1)
    runs = [("ttfb", stored), ("ttlb", stored), ("congestion", stored), ("comparison", sweep)]
    assert "at network.loss=0.0,network.tcp_controller=reno" in str(draw(runs)["comparison"])


def test_the_notebooks_draw_the_headline():
    headline = NOTEBOOKS.parent / "data" / "headline.tar.gz"
    shown = draw([(path.stem, headline) for path in sorted(NOTEBOOKS.glob("*.ipynb"))])
    assert all("quic-fast" in str(outputs) for outputs in shown.values())


def test_the_command_opens_copies_on_the_result_and_keeps_edits(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("results").mkdir()
    monkeypatch.setattr(sharing, "find_spec", lambda _: None)
    with pytest.raises(PrerequisiteError, match="-m pip install notebook"):
        sharing.notebooks(Path("results"))
    started = []
    monkeypatch.setattr(sharing, "find_spec", lambda _: True)
    monkeypatch.setattr(os, "execve", lambda *call: started.append(call))
    Path("torquic-notebooks").mkdir()
    Path("torquic-notebooks/ttfb.ipynb").write_text("mine")
    sharing.notebooks(Path("results"), ["--no-browser"])
    ((_, command, environment),) = started
    folder = tmp_path / "torquic-notebooks"
    assert command == [sys.executable, "-m", "notebook", f"--notebook-dir={folder}", "--no-browser"]
    assert environment["TORQUIC_RESULTS"] == str(tmp_path / "results")
    assert (folder / "ttlb.ipynb").read_bytes() == (NOTEBOOKS / "ttlb.ipynb").read_bytes()
    assert (folder / "ttfb.ipynb").read_text() == "mine"
