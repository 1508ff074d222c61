"""The papers' files, the keys that they need, and `torquic reproduce`."""

import json
import re

import polars as pl
import pytest

from torquic import build
from torquic.errors import InputError
from torquic.experiment import paper
from torquic.experiment.load import load
from torquic.network import population
from torquic.network.generate import generate
from torquic.runs import plan
from torquic.runs.census import census
from torquic_analysis.stats.downloads import size_name


def groups(workload):
    sizes = {f"{kind}-{size_name(getattr(workload, kind).size)}" for kind in ("web", "bulk")}
    sizes |= {f"perf-{size_name(size)}" for size in workload.perf.sizes}
    return sizes | {*workload.classes, "all", "web", "bulk", "guard", "middle", "exit", "control"}


@pytest.mark.parametrize("full", [False, True])
@pytest.mark.parametrize("name", paper.names())
def test_claims_and_figures_name_what_their_experiments_run(name, full):
    own = paper.read(name)
    studies = {part: own.study(part, full, (), None, None) for part in own.parts}
    for each in (*own.claims, *own.figures.values()) if full else own.claims:
        points = studies[each.part].points
        for at in each.at, getattr(each, "baseline_at", None) or {}:
            assert any(at.items() <= point.sweep.items() for point in points), each
    for claim in own.claims:
        experiment = studies[claim.part].points[0].experiment
        assert {claim.variant, claim.baseline} - {None} <= experiment.variants.keys(), claim
        assert full or claim.group in groups(experiment.workload), claim
    for part, study in studies.items():
        engine = (full and own.parts[part].full_engine) or own.parts[part].engine
        assert engine == "shadow" or census(study.points[-1].experiment).hosts <= 80


def test_tornettools_inputs_go_only_to_the_parts_that_run_it(tmp_path):
    own, given = paper.read("torquic"), [f"network.tornettools.inputs={tmp_path}"]
    headline, small = (own.study(part, False, given, None, None) for part in ("headline", "map"))
    assert headline.points[0].experiment.network.tornettools.inputs == tmp_path
    assert small.points[0].experiment.network.tornettools is None
    assert paper.read("kist").settings_of("network", given) == given


def test_positions_give_the_relays_of_quux():
    shares = {"exitguard": 5, "exit": 10, "guard": 14, "middle": 66}
    relays = population.relays(95, 10**7, shares)
    assert {name: sum(r.position == name for r in relays) for name in shares} == shares
    assert sum(relay.bandwidth for relay in relays) == pytest.approx(95 * 10**7, rel=0.01)
    assert {relay.bandwidth for relay in population.relays(9, 10**7, spread=False)} == {10**7}


def paths_of(tmp_path, net, *settings):
    layout = generate(tmp_path, load(net, settings).points[-1].experiment, 1)
    edges = layout.config.graph(layout.root).edges
    by_ends = {frozenset((edge.source, edge.target)): edge for edge in edges}
    return lambda *hosts: by_ends[frozenset(layout.hosts[h].network_node_id for h in hosts)]


def test_quux_loses_packets_only_between_the_exit_and_other_relays(tmp_path):
    path = paths_of(tmp_path, "quux-loss")
    hops = ["bulkclient1", "relay3guard", "relay5middle", "relay1exit", "server1exit"]
    edges = [path(*hops[n : n + 2]) for n in range(4)]
    assert [edge.loss for edge in edges] == [0, 0, 0.01832, 0]
    assert [round(edge.latency_s, 3) for edge in edges] == [0.044, 0.005, 0.044, 0.005]


def test_quuxs_clients_each_upload_one_file(tmp_path):
    study = paper.read("quux").study("loss", True, (), None, None)
    files = generate(tmp_path, study.points[-1].experiment, 1).files
    for number in range(1, 9):
        (stream,) = files.graphml(f"bulkclient{number}", "tgenrc.graphml").transfers().values()
        assert stream["sendsize"] == f"{32 * 2**20} bytes"


def test_quictor_draws_each_path_from_its_ranges(tmp_path):
    path = paths_of(tmp_path, "quictor-network")
    edges = [path("relay1exitguard", f"webclient{n}") for n in range(1, 10)]
    assert all(0.05 <= e.latency_s <= 0.1 and 0.01 <= e.loss <= 0.025 for e in edges)
    assert len({edge.loss for edge in edges}) > 3


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("workload.bulk.paths=[relay3guard, relay5middle, relay1exit]", "three relays"),
        ("workload.bulk.paths=[[relay3gaurd, relay5middle, relay1exit]]", "mean 'relay3guard'"),
        ("workload.bulk.paths=[[relay5middle, relay3guard, relay1exit]]", "name a guard"),
        ("network.places.exit=Lodnon", "mean 'London'"),
        ("network.positions={middle: 3}", "needs a guard and an exit"),
        ("network.positions={exit: 1, guard: 1000}", "gets the Exit flag"),
        ("network.latency_max=1 s", "set latency to where"),
        ("workload.video={length: 10 h, segment: 1 s}", "raise segment"),
    ],
)
def test_bad_settings_name_their_fix(tmp_path, setting, message):
    with pytest.raises(InputError, match=message):
        paths_of(tmp_path, "quux-loss", setting)


def test_first_seed_moves_the_seeds():
    assert [run.seed for run in plan.runs(load("toy", ["first_seed=101"], "kist", 2))] == [101, 102]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["quictro"], "did you mean 'quictor'"),
        (["kist", "--parts", "netwrok"], "did you mean 'network'"),
        (["kist", "--engine", "ns3"], "unknown engine"),
        (["kist", "--draw-only"], "holds no results"),
    ],
)
def test_bad_requests_are_refused(torquic, arguments, message):
    result = torquic("reproduce", *arguments)
    assert result.returncode == 2
    assert message in result.stderr


@pytest.mark.parametrize("dry", [[], ["--dry-run"]])
def test_a_folder_of_other_files_is_refused(torquic, scripted, tmp_path, dry):
    (tmp_path / "claims.csv").write_text("mine")
    result = torquic("reproduce", "kist", "--parts", "unshared", "--out", ".", *dry)
    assert (result.returncode, list(tmp_path.iterdir())) == (2, [tmp_path / "claims.csv"])
    assert "it is not empty" in result.stderr


def test_a_dry_run_leaves_nothing(torquic, scripted, tmp_path):
    result = torquic("reproduce", "kist", "--parts", "unshared", "--dry-run")
    assert (result.returncode, list(tmp_path.iterdir())) == (0, [])


def test_a_second_command_cannot_join_a_paper_with_another_part(
    torquic, scripted, background, workers_in, until
):
    scripted.play("hang")
    background("reproduce", "kist", "--parts", "unshared", "--out", "out")
    until(lambda: workers_in("tor"))
    result = torquic("reproduce", "kist", "--parts", "network", "--out", "out")
    assert (result.returncode, "another torquic is writing" in result.stderr) == (2, True)


@pytest.mark.needs("shadow", "tgen")
def test_a_users_tor_joins_a_papers_figure_on_its_pinned_paths(torquic, tmp_path):
    options = ["--parts", "unshared", "--seeds", 1, "--tor", build.tor()]
    video = ["--set", "workload.video={clients: 1, length: 2 s, segment: 1 s, bitrate: 80 kbit}"]
    video += ["--set", "workload.video.paths=[[relay3guard, relay5middle, relay1exit]]"]
    short = ["--set", "duration=9s", "--set", "drain=0"]
    result = torquic("reproduce", "kist", *options, *video, *short, "--out", "out")
    assert result.returncode == 0, result.text
    assert re.search(r"my-tor vs kist: 0\.?0*%", result.stdout)
    assert "my-tor" in pl.read_csv(tmp_path / "out/figures/figure-5c.csv")["variant"]
    run = tmp_path / "out/unshared/kist/seed-1"
    hops = (
        pl.read_parquet(run / "tables/hops.parquet").filter(direction="in").drop_nulls("next_host")
    )
    assert set(hops.select("host", "next_host").iter_rows()) == {
        *(("relay1exit", "relay5middle"), ("relay2exit", "relay5middle")),
        *(("relay5middle", "relay3guard"), ("relay5middle", "relay4guard")),
        *(("relay3guard", "webclient1"), ("relay4guard", "bulkclient1")),
    }
    assert json.loads((run / "manifest.json").read_text())["player"]["segments"] == 2
    segments = pl.read_parquet(run / "tables/downloads.parquet").filter(host="videoclient1")
    assert segments["received"].to_list() == [10_000, 10_000]
