"""Artefacts: what is in them, what is not, and what can be drawn from them."""

import gzip
import io
import json
import shutil
import socket
import tarfile
from pathlib import Path

import polars as pl
import pytest
import yaml

from tests.analysis import synthetic as s
from tests.analysis.folders import contents, extract
from torquic_analysis import AnalysisError, analyze, load, pack
from torquic_analysis.figures import catalogue, primary
from torquic_analysis.figures.view import View
from torquic_analysis.report import output
from torquic_analysis.report.anonymous import Anonymous

USER, HOST = "aliceq", "lab-seven.example.edu"
TOR = f"/home/{USER}/My Tor/src/app/tor"
pytestmark = pytest.mark.usefixtures("no_figures")


@pytest.fixture(autouse=True)
def machine(monkeypatch):
    monkeypatch.setenv("USER", USER)
    monkeypatch.setattr(socket, "gethostname", lambda: HOST)


@pytest.fixture
def results(tmp_path):
    root = tmp_path / "private place" / "results"
    mine = {"tor": TOR, "torrc": [f"ContactInfo {USER}@{HOST}"]}
    perf = [s.download(n, 40 + 10 * n, 1 + n, size=51200) for n in range(4)]
    s.write_run(root, "kist", 1, clients={"perfclient1exit": perf})
    run = s.write_run(
        root,
        "mine",
        1,
        clients={"perfclient1exit": perf[1:]},
        variant_settings=mine,
        warnings=[f"lab-seven was busy: see {root}/mine/shadow.log"],
        proven={"options": {"GeoIPFile": {f"/home/{USER}/geoip": 4}}},
    )
    config = yaml.safe_load(s.CONFIG)
    config["hosts"]["relay3exit"]["processes"] = [{"path": TOR, "args": "--ORPort 9001"}]
    (run / "shadow.config.yaml").write_text(yaml.safe_dump(config))
    s.write_run(root, "mine", 2, status="failed", problems=[f"{TOR} crashed"])
    experiment = {"variants": {"kist": {}, "mine": mine}, "seeds": 2}
    (root / "experiment.yaml").write_text(yaml.safe_dump(experiment))
    return root


def members(archive):
    with tarfile.open(archive) as tar:
        return {each.name.partition("/")[2]: tar.extractfile(each).read() for each in tar}


def test_an_artefact_is_anonymous_and_gives_the_same_results(results, tmp_path, monkeypatch):
    def one_figure(study, findings, folder):
        drawing = primary.draw(View(study), findings.against_primary)
        return [catalogue.save(drawing, folder, "primary", catalogue.ANSWER)]

    monkeypatch.setattr(output, "draw_all", one_figure)
    analyze([results])
    assert TOR in pl.read_parquet(results / "mine/seed-1/tables/hosts.parquet")["tor"]
    before, archive = contents(results), tmp_path / "study.tar.gz"
    assert pack(results, archive).warnings == []
    assert contents(results) == before
    inside, summary = members(archive), before[results / "summary.csv"]

    tables = (pl.read_parquet(io.BytesIO(v)) for k, v in inside.items() if k.endswith(".parquet"))
    packed = archive.read_bytes()
    everything = gzip.decompress(packed).decode("latin-1") + repr([t.rows() for t in tables])
    for private in (USER, "lab-seven", "example.edu", "/home", "My Tor", "private", "/tmp/"):
        assert private not in everything
    assert packed[3:8] == bytes(5), "gzip's header has no name and no time"
    with tarfile.open(archive) as tar:
        assert {(m.uid, m.gid, m.uname, m.gname, m.mtime) for m in tar} == {(0, 0, "", "", 0)}
    assert b"torquic analyze study.tar.gz" in inside["README.md"]
    assert yaml.safe_load(inside["experiment.yaml"])["variants"]["mine"]["tor"] == "FOLDER-1/tor"

    shutil.rmtree(results)
    monkeypatch.setenv("PATH", "")
    redrawn = analyze([archive], tmp_path / "redrawn")
    assert inside["summary.csv"] == summary
    for name in ("summary.csv", "comparison.csv", "figures/primary.pdf", "figures/primary.tex"):
        assert (redrawn.out / name).read_bytes() == inside[name]
    assert any("left out mine/seed-2: failed" in text for text in redrawn.warnings)


def test_thinning_keeps_whole_cells_from_all_of_the_run_and_every_download(results, tmp_path):
    cells = [s.cell(n, 20 + n / 10, queues_us=(n, 0, 0)) for n in range(700)]
    s.write_run(results, "kist", 2, cells=cells)
    pack(results, tmp_path / "thin.tgz", thin=100)
    whole, thin = load(results), load(tmp_path / "thin.tgz")
    all_cells, kept = (each.samples("circuit_congestion")["value"] for each in (whole, thin))
    assert kept.sort().to_list() == all_cells.sort().to_list()[6::7]
    assert thin.samples("ttlb").equals(whole.samples("ttlb"))
    assert any("thinned to at most 100 sampled cells" in text for text in thin.warnings)
    extract(tmp_path / "thin.tgz", tmp_path)
    pack(tmp_path / "thin", tmp_path / "thinner.tgz", thin=10)
    (note,) = [text for text in load(tmp_path / "thinner.tgz").warnings if "thinned" in text]
    assert "at most 10 sampled cells" in note
    with pytest.raises(AnalysisError, match="--thin 0: give the cells"):
        pack(results, tmp_path / "none.tgz", thin=0)


def test_its_options_travel_with_it_and_it_can_be_analysed_unpacked(results, tmp_path):
    live, archive = tmp_path / "live.json", tmp_path / "a.tgz"
    live.write_text(json.dumps({"download_times": {"ALL": [1], "51200": [1]}}))
    analyze([results], warmup=45)
    (warning,) = pack(results, archive).warnings
    assert "--warmup" in warning
    assert pack(results, archive, warmup=45, torperf=live).warnings == []
    assert load(archive).samples("ttlb")["value"].min() == 2
    extract(archive, tmp_path)
    assert analyze([tmp_path / "a"]).out == tmp_path / "a"
    assert (tmp_path / "a/summary.csv").read_bytes() == (results / "summary.csv").read_bytes()
    assert (tmp_path / "a/figures/torperf.png").exists()
    assert not (tmp_path / "a/earlier-analysis").exists()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["format-1", "release-0.1"])
def test_earlier_results_can_be_packed(tmp_path, name):
    extract(Path(__file__).with_name("data") / f"{name}.tar.xz", tmp_path)
    (experiment,) = tmp_path.rglob("experiment.yaml")
    pack(experiment.parent, tmp_path / "a.tar.gz")
    assert load(tmp_path / "a.tar.gz").summary().equals(load(experiment.parent).summary())


def test_a_name_that_results_depend_on_is_kept_and_reported(tmp_path):
    s.write_run(tmp_path / "r", f"{USER}-patch")
    (tmp_path / "r/experiment.yaml").write_text(f"variants: [{USER}-patch]")
    (warning,) = pack(tmp_path / "r", tmp_path / "a.tar.gz").warnings
    assert warning.startswith(f"'{USER}' is this machine's name or its user's")


@pytest.mark.parametrize(
    ("source", "out", "message"),
    [
        ("results", "a.zip", "ends in .tar.gz"),
        ("results", "thesis.tar.gz", "is not an artefact"),
        ("results/kist", "a.tar.gz", "has no experiment.yaml"),
        (".", "a.tar.gz", "Pack one at a time: .*results"),
        ("absent", "a.tar.gz", "does not exist"),
    ],
)
def test_bad_input_is_refused_and_nothing_is_lost(results, source, out, message):
    folder = results.parent
    (folder / "thesis.tar.gz").write_text("mine")
    before = contents(folder)
    with pytest.raises(AnalysisError, match=message):
        pack(folder / source, folder / out)
    assert contents(folder) == before


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("/opt/a b/tor", "FOLDER-1/tor"),
        (f"/home/{USER}", "FOLDER-1/USER"),
        ("Log notice file /var/x/n.log", "Log notice file FOLDER-1/n.log"),
        ("%include ~/rc/a, not ../rc/a", "%include FOLDER-1/a, not FOLDER-2/a"),
        ("unix:/run/x/s and file:///srv/y/z", "unix:FOLDER-1/s and file://FOLDER-2/z"),
        (f"run by {USER.upper()} on {HOST}", "run by USER on HOST"),
        ("5 MB/s in kist/seed-1; accept */*; https://a.org/b; 10.0.0.0/8", None),
    ],
)
def test_paths_and_names_are_replaced(text, expected):
    assert Anonymous([]).text(text) == (expected or text)
