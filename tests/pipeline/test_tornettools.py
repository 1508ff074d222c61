"""Networks from the real tornettools, as a directory and through an experiment file."""

import base64
import json
import lzma
import re
import shutil
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml

from torquic import engines
from torquic.build.cache import locked
from torquic.errors import InputError, PrerequisiteError, TorquicError
from torquic.experiment.load import load
from torquic.network import balance, tornettools, tornettools_inputs
from torquic.network.layout import Layout
from torquic.network.review import review
from torquic.network.source import Source
from torquic.runs import digests, plan, provenance
from torquic.runs.census import census
from torquic.runs.prepare import prepare
from torquic_analysis import AnalysisError
from torquic_analysis.formats import graph, tgen

SHORT = ("bootstrap=45 s", "warmup=5 s", "duration=70 s")
real = [
    pytest.mark.needs("tornettools", "faketime", "shadow", "tgen"),
    pytest.mark.shared("data/tornettools-inputs"),
]


def needs_tornettools(test):
    return real[0](real[1](test))


@pytest.fixture(scope="module")
def experiment(shared, tmp_path_factory):
    data = shared / "data/tornettools-inputs"
    settings = {
        "scale": "0.2%",
        "inputs": str(data),
        "network_info": str(data / "atlas_20node_excerpt.gml"),
        "atlas": str(data / "atlas_20node_excerpt.gml.xz"),
        "exit_user_scale": 0.0014,
        "onion_user_scale": 0.013,
        "perf_clients": 2,
        "onion_perf_clients": 1,
    }
    path = tmp_path_factory.mktemp("with spaces") / "small.yaml"
    live = path.with_name("live.json.xz")
    live.write_bytes(lzma.compress(b'{"download_times": {"51200": [1.5]}}'))
    settings["tor_metrics"] = str(live)
    path.write_text(yaml.safe_dump({"network": {"tornettools": settings}}))
    return load(str(path)).points[0].experiment, path.parent


@pytest.fixture(scope="module")
def directory(experiment):
    return tornettools.network(experiment[0], 1, experiment[1])


def digest(directory):
    return digests.sha256(*digests.files(directory)), sorted(directory.rglob("*"))


@needs_tornettools
def test_a_network_is_generated_once_and_its_size_is_foreseen(experiment, directory):
    before = digest(directory)
    assert digest(tornettools.network(experiment[0], 1, experiment[1])) == before
    actual = census(load(str(directory)).points[0].experiment)
    foreseen = census(experiment[0])
    assert (foreseen.hosts, foreseen.tors) == (actual.hosts, actual.tors)


@needs_tornettools
def test_a_command_waits_while_another_generates(experiment, tmp_path, capsys):
    port = socket.create_server(("127.0.0.1", tornettools.PORT))
    with ThreadPoolExecutor() as pool, locked(tornettools.LOCK), port:
        made = pool.submit(tornettools.network, experiment[0], 1, tmp_path)
        while not made.done() and "Waiting for another" not in capsys.readouterr().err:
            time.sleep(0.05)
    assert made.result().is_dir()


@needs_tornettools
def test_a_port_that_another_program_holds_is_named(experiment, tmp_path):
    port = socket.create_server(("127.0.0.1", tornettools.PORT))
    with port, pytest.raises(PrerequisiteError, match="needs port 9030"):
        tornettools.network(experiment[0], 1, tmp_path)


@needs_tornettools
def test_a_sample_that_would_overload_a_relay_is_drawn_again(experiment, tmp_path, monkeypatch):
    """Seed 204's first has a guard with 26% of the weight and 3.6% of the capacity."""
    as_drawn = load(str(experiment[1] / "small.yaml"), ["network.tornettools.balanced=false"])
    lopsided = tornettools.network(as_drawn.points[0].experiment, 204, tmp_path)
    assert balance.overweight(lopsided) == pytest.approx(0.262, abs=0.001)
    assert balance.overweight(tornettools.network(experiment[0], 204, tmp_path)) <= 0.05

    monkeypatch.setattr(tornettools, "_DRAWS", 1)
    with pytest.raises(InputError, match=r"tornettools\.balanced: .* raise scale"):
        tornettools.network(experiment[0], 204, tmp_path / "unlucky")
    assert not list(tmp_path.glob("unlucky/.networks/*-seed-204"))


@pytest.mark.parametrize(
    ("first_mbit", "limit", "share"),
    [(100, "", 0), (15, "", 0), (14, "", 0.5), (100, "BandwidthRate 1000000", 0.5)],
)
def test_a_relay_is_overweight_beyond_four_times_its_capacity(tmp_path, first_mbit, limit, share):
    rates = {"relay1guard": first_mbit, "relay2exit": 100, "4uthority1": 1000}
    hosts = {
        name: {"network_node_id": 0, "bandwidth_up": f"{n} Mbit", "bandwidth_down": f"{n} Mbit"}
        | {"processes": [{"path": "tor", "args": "-f torrc"}]}
        for name, n in rates.items()
    }
    general = {"stop_time": 60, "template_directory": "shadow.data.template"}
    config = {"general": general, "network": {"graph": {"type": "1_gbit_switch"}}, "hosts": hosts}
    (tmp_path / "shadow.config.yaml").write_text(yaml.safe_dump(config))
    layout = Layout.read(tmp_path)
    for name in rates:
        (layout.home(name) / "torrc").write_text(limit * (name == "relay1guard"))
    weights = "".join(f"node_id=$AB\tbw=70\tnick={name}\n" for name in rates)
    (layout.home("bwauthority") / "v3bw").write_text(f"946684801\n{weights}")
    assert balance.overweight(tmp_path) == share


@needs_tornettools
def test_a_seed_gives_the_same_run_in_a_new_folder(experiment, directory, tmp_path):
    run, engine = plan.Run(experiment[0], {}, "kist", 1), engines.load("shadow")
    first, second = (prepare(run, engine, out).layout.root for out in (experiment[1], tmp_path))
    assert provenance.network_files(first) == provenance.network_files(second)
    assert provenance.given(first) == provenance.given(second)
    (live,) = tmp_path.glob(".networks/staged/tor_metrics_*.json")
    assert json.loads(live.read_text())["download_times"] == {"51200": [1.5]}


@pytest.mark.slow
@needs_tornettools
def test_a_seed_gives_the_same_downloads_in_two_new_folders(experiment, shadow_run, downloads):
    first, second = (shadow_run(experiment[1] / "small.yaml", *SHORT, "drain=0")[0] for _ in "ab")
    assert first != second
    assert downloads(first) == downloads(second)
    busy = {host.partition("client")[0] for host, lines in downloads(first).items() if lines}
    assert busy == {"markov", "perf"}


@needs_tornettools
def test_a_directory_runs_over_quic_and_is_left_unmodified(directory, shadow_run, downloads):
    before = digest(directory)
    added = ("workload.web.clients=1", "workload.web.think_max=20 s", "workload.load=3", "drain=0")
    run, record = shadow_run(directory, *SHORT, *added, variant="quic")
    assert digest(directory) == before
    assert (record["status"], record["problems"]) == ("complete", [])
    assert record["quic_cell_share"] > 0.99
    done = {
        re.sub(r"\d+", "", host)
        for host, lines in downloads(run).items()
        if any("[stream-success]" in line for line in lines)
    }
    assert {"markovclientexit", "perfclientexit", "perfclientonionservice", "webclient"} <= done


@needs_tornettools
def test_the_copy_is_paired_spread_and_scaled(directory, tmp_path):
    settings = [*SHORT, "workload.load=2", "network.loss=1%"]
    kist, quic = (
        prepare(run, engines.load("shadow"), tmp_path).layout
        for run in plan.runs(load(str(directory), settings, "kist,quic"))
    )
    schedules = [
        [(layout.home(f"perfclient{n}exit") / "tgenrc.graphml").read_text() for n in (1, 2)]
        for layout in (kist, quic)
    ]
    assert schedules[0] == schedules[1]
    assert len({re.search(r'"time">(\d+) ms', text)[1] for text in schedules[0]}) == 2
    streams = tgen.Graph.read(kist.home("perfclient1exit") / "tgenrc.graphml").transfers().values()
    limits = {(each["recvsize"], each["timeout"], each["stallout"]) for each in streams}
    sizes = {"50 KiB": "15 seconds", "1 MiB": "60 seconds", "5 MiB": "120 seconds"}
    assert set() < limits <= {(*each, "0 seconds") for each in sizes.items()}
    (markov,) = kist.hosts["markovclient1exit"].running("tgen")
    assert tgen.seconds(kist.files.schedule("markovclient1exit", markov).start["time"]) < 5
    assert "circ_max_cell_queue_size=1250" in kist.torrc("4uthority1").last("consensusparams")
    assert {edge.loss for edge in kist.config.graph(kist.root).edges} == {0.01}
    model = next(directory.glob("conf/tgen.tor-flowmodel-*"))
    rates = [
        float(re.search(r">([\d.]+e-\d+)<", path.read_text())[1])
        for path in (model, kist.conf(model.name))
    ]
    assert rates[1] == 2 * rates[0]
    assert not set(kist.running("oniontrace")) & {"markovclient1exit", "4uthority1"}


@needs_tornettools
@pytest.mark.parametrize(
    ("removed", "message"),
    [("shadow.data.template", "shadow.data.template is missing"), ("conf", "conf/tor")],
)
def test_an_incomplete_directory_is_refused(directory, tmp_path, removed, message):
    copy = shutil.copytree(directory, tmp_path / "copy", ignore=shutil.ignore_patterns(removed))
    with pytest.raises(InputError, match=message):
        Source(copy).inputs()


@pytest.mark.parametrize("text", ["", "[", "general: {stop_time: 1h}", "hosts: 3"])
def test_another_kind_of_configuration_is_refused(tmp_path, text):
    (tmp_path / "shadow.config.yaml").write_text(text)
    with pytest.raises(
        AnalysisError, match=r"shadow.config.yaml: (not valid YAML|.*manual of Shadow 3)"
    ):
        Layout.read(tmp_path)


def test_missing_inputs_are_listed_with_their_origin(tmp_path):
    (tmp_path / "userinfo_staging_2024.json").write_text(json.dumps({}))
    study = load("tornettools-1", [f"network.tornettools.inputs={tmp_path}"])
    with pytest.raises(InputError) as refusal:
        tornettools_inputs.find(study.points[0].experiment.network.tornettools)
    message = str(refusal.value)
    assert all(word in message for word in ("relay_info", "collector.torproject.org", "tmodel"))
    assert "user_info" not in message


def test_a_graph_is_cut_down_to_the_nodes_in_use(tmp_path):
    nodes = "".join(f'node [ id {n} label "city [{n}]" ]\n' for n in range(3))
    edges = "".join(
        f'edge [ source {a} target {b} latency "{1 + a + b} ms" ]\n'
        for a in range(3)
        for b in (0, 2)
    )
    path = tmp_path / "atlas.gml.xz"
    path.write_bytes(lzma.compress(f"graph [ directed 1\n{nodes}{edges}]".encode()))
    cut = graph.read(path, {0, 2}, graph.Graph())
    assert (list(cut.nodes), cut.directed) == ([0, 2], True)
    assert [edge.latency_s for edge in cut.edges] == [0.001, 0.003, 0.003, 0.005]


def write_raw_metrics(folder):
    """One made-up consensus of 24 relays, their descriptors, and a day of user counts."""
    entries = ""
    (folder / "server-descriptors-2024-05").mkdir()
    for number, flags in enumerate(["Guard", "Exit", "Exit Guard", "V2Dir"] * 6, start=1):
        identity, address = bytes([number]) * 20, f"11.0.0.{number}"
        encoded = base64.b64encode(identity).decode().rstrip("=")
        weight = 1 if flags == "V2Dir" else 5000  # a guard needs 2,000 times the least weight
        entries += (
            f"r n{number} {encoded} {encoded} 2024-05-02 00:00:00 {address} 9001 0\n"
            f"s Fast {flags} Running Stable Valid\nw Bandwidth={weight}\np accept 1-65535\n"
        )
        (folder / f"server-descriptors-2024-05/{number}").write_text(
            f"router n{number} {address} 9001 0 0\npublished 2024-05-02 00:00:00\n"
            f"fingerprint {identity.hex(' ', 2).upper()}\nbandwidth 9000000 9000000 2000000\n"
        )
    (folder / "consensuses-2024-05").mkdir()
    (folder / "consensuses-2024-05/consensus").write_text(
        "@type network-status-consensus-3 1.0\nnetwork-status-version 3\nvote-status consensus\n"
        f"valid-after 2024-05-02 00:00:00\n{entries}directory-footer\n"
    )
    (folder / "userstats-relay-country.csv").write_text("date,country,users\n2024-05-02,de,100\n")
    (folder / "geoip").write_text("184549376,184549631,DE\n")
    (folder / "bandwidth-2024-05.csv").write_text("date,advbw,bwhist\n2024-05-02,700,300\n")
    stream = {
        "byte_info": {"payload-bytes-recv": 51200},
        "stream_info": {"recvsize": 51200},
        "time_info": {
            f"usecs-to-{event}": time
            for event, time in {"command": 1e5, "response": 5e5, "last-byte-recv": 16e5}.items()
        },
        "is_error": False,
        "is_success": True,
    }
    (folder / "onionperf-2024-05").mkdir()
    (folder / "onionperf-2024-05/2024-05-02.op.onionperf.analysis.json").write_text(
        json.dumps({"data": {"op": {"tgen": {"streams": {"1": stream}}}}})
    )


@pytest.mark.slow
@needs_tornettools
def test_raw_metrics_are_staged_first(shared, tmp_path):
    data, inputs = shared / "data/tornettools-inputs", tmp_path / "raw data"
    atlas = inputs / "tmodel/data/shadow/network/atlas_v201801.shadow_v2.gml.xz"
    atlas.parent.mkdir(parents=True)
    atlas.symlink_to(data / "atlas_20node_excerpt.gml.xz")
    (inputs / "tmodel/data/privcount").symlink_to(data / "tmodel/data/privcount")
    write_raw_metrics(inputs)
    values = {"inputs": inputs, "scale": "50%", "exit_user_scale": "1e-5", "perf_clients": 1}
    study = load("tornettools-1", [f"network.tornettools.{k}={v}" for k, v in values.items()])
    layout = Layout.read(tornettools.network(study.points[0].experiment, 1, tmp_path))
    assert [layout.bandwidth(relay) for relay in layout.relays()] == [16_000_000] * 12
    (live,) = (json.loads(p.read_text()) for p in tmp_path.glob(".networks/staged/tor_metrics_*"))
    assert (live["download_times"]["51200"], live["relay_goodput"]) == ([1.5], {"2024-05-02": 300})


@pytest.fixture
def staged(tmp_path, monkeypatch):
    """Inputs that look sound, and a stand-in for each program, none of which generates."""
    gml = b"graph [ node [ id 0 ] ]"
    files = {
        "relayinfo_staging_1.json": b'{"relays": [1], "network_stats": {"med_count_total": 900}}',
        "userinfo_staging_1.json": b'{"de": 1}',
        "networkinfo_staging.gml": gml,
        "tmodel/data/shadow/network/atlas_v201801.shadow_v2.gml.xz": lzma.compress(gml),
        **{f"tmodel/data/privcount/measurement{n}/a.json": b"{}" for n in (1, 3, "8/9", "9/9")},
        **dict.fromkeys(("tornettools", "faketime"), b"#!/bin/sh\n"),
    }
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("TORQUIC_TORNETTOOLS", raising=False)

    def call(changed, *settings):
        for name, content in (files | changed).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(content)
            (tmp_path / name).chmod(0o700)
        study = load("tornettools-1", [f"network.tornettools.inputs={tmp_path}", *settings])
        return review(study.points[0].experiment)

    return call


def test_sound_inputs_pass_the_review(staged):
    path = "workload.web.paths=[[relay2guard, relay9middle, relay1exit]]"
    assert staged({}, path, "workload.web.clients=1", "network.pcap=[perfclient3exit]") == []
    (note,) = staged({}, "network.relay_limit=uplink")
    assert "relay_limit" in note


def test_live_data_that_cannot_be_staged_is_announced(staged):
    (note,) = staged({"bandwidth.csv": b"2024-05-02,700,300"})
    assert "bandwidth.csv is not used" in note
    assert staged({"tor_metrics_1.json": b'{"download_times": {}}'}) == []


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("relayinfo_staging_1.json", b"", "relay_info: .* it is empty"),
        ("relayinfo_staging_1.json", b"<!DOCTYPE html>", "relay_info: .* a web page"),
        ("relayinfo_staging_1.json", b'{"de": 1}', "relay_info: .* it lacks 'relays'"),
        ("userinfo_staging_1.json", b'{"de": 0.', "user_info: .*line 1"),
        ("userinfo_staging_1.json", b"{}", "user_info: .* no users"),
        ("userinfo_staging_1.json", b"\xef\xbb\xbf{}", "user_info: .* BOM"),
        ("tor_metrics_1.json", b"{}", "tor_metrics: .* it lacks 'download_times'"),
        ("networkinfo_staging.gml", b"404: Not Found", "network_info: .* no GML graph"),
        ("tmodel/data/privcount/measurement3/a.json", b"version https://git-lfs", "git lfs pull"),
        ("tornettools", b"#!/bin/sh\necho No module named x; exit 1", "cannot start: No module"),
    ],
)
def test_what_tornettools_would_fail_on_is_refused_first(staged, name, content, message):
    with pytest.raises(TorquicError, match=message):
        staged({name: content})


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("network.tornettools.onion_perf_clients=8", "raise onion_user_scale"),
        ("network.tornettools.exit_user_scale=0", "raise exit_user_scale"),
        ("workload.onion_share=100%", "raise network.tornettools.onion_user_scale"),
        ("workload.web.paths=[[relay2gaurd, relay3middle, relay1exit]]", "'relay2gaurd'"),
        ("workload.web.onion=true", "raise network.tornettools.onion_user_scale"),
        ("workload.web.place=Berlin", "web.place: .*'Berlin'"),
        ("network.pcap=[relay10guard]", "pcap: .*'relay10guard'"),
    ],
)
def test_settings_that_its_network_cannot_meet_are_refused_first(staged, setting, message):
    with pytest.raises(InputError, match=message):
        staged({}, "workload.web.clients=1", setting)
