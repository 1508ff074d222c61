"""Named classes of client, pages, and the keys that say what an experiment is about."""

import igraph
import numpy as np
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from torquic import engines
from torquic.errors import InputError
from torquic.experiment.load import load
from torquic.network.generate import generate
from torquic.runs import plan
from torquic.workloads.base import Context
from torquic.workloads.page import Page
from torquic_analysis.formats import hosts, tgen
from torquic_analysis.formats.directory import Directory
from torquic_analysis.logs import tgen as logs
from torquic_analysis.logs.lines import Damage

CLASSES = (
    "workload.classes.wired={kind: web, clients: 1, place: mumbai}",
    "workload.classes.4g={kind: Web, clients: 2, size: 9 KiB, place: IN, "
    "down: 5 Mbit, up: 1 Mbit, latency: 30 ms, loss: 1%}",
    "workload.classes.dark_web={kind: page, clients: 1, onion: true}",
    "workload.classes.backup={kind: bulk, clients: 1, size: 2 MiB, upload: true}",
)


@pytest.fixture(scope="module")
def network(tiny, tmp_path_factory):
    experiment = load(tiny, CLASSES).points[0].experiment
    layout = generate(tmp_path_factory.mktemp("classes"), experiment, 1)
    layout.config.write(layout.root)
    return Directory(layout.root, ran=False)


def test_each_class_has_its_own_hosts(network):
    found = hosts.describe(network)
    wired, mobile, dark = (
        found[name] for name in ("wiredclient1", "4gclient2", "dark-webclient1onionservice")
    )
    assert (wired.workload, wired.place, wired.bandwidth_up) == ("wired", "Mumbai", 50e6)
    assert (mobile.workload, mobile.place, mobile.sizes) == ("4g", "Mumbai", (9216,))
    assert (mobile.bandwidth_down, mobile.bandwidth_up) == (5e6, 1e6)
    assert (dark.workload, dark.onion, wired.onion) == ("dark_web", True, False)
    assert found["server2onionservice"].onion
    # Shadow would take it for the uplink too.
    assert network.config.hosts["4gclient2"].bandwidth_down is None


def test_an_upload_sends_its_size(network):
    assert hosts.describe(network)["backupclient1"].sizes == (2**21,)
    streams = network.graphml("backupclient1", "tgenrc.graphml").transfers().values()
    assert {(each["sendsize"], each["recvsize"], each["stallout"]) for each in streams} == {
        ("2097152 bytes", "1000 bytes", "0 seconds")
    }


def test_an_upload_lasts_until_it_is_confirmed(tmp_path):
    line = (
        "2000-01-01 00:00:40 946684840.000000 [message] [stream-{}] transport [fd=8,error=NONE] "
        "stream [id={},vertexid=stream0-upload,name=a,sendsize=5000,recvsize=1000,error={}] bytes "
        "[payload-bytes-recv=1000,payload-bytes-send=5000] times [created-ts=10,usecs-to-command=1,"
        "usecs-to-response=2,usecs-to-first-byte-recv=3,usecs-to-last-byte-recv=4,"
        "usecs-to-last-byte-send=5,now-ts=910]\n"
    )
    log = tmp_path / "tgen.stdout"
    log.write_text(line.format("success", 0, "NONE") + line.format("error", 1, "TIMEOUT"))
    found = logs.read([log], Damage())
    rows = found.streams.select("size", "received", "last_byte_us").rows()
    assert (rows, found.reads["bytes"].to_list()) == ([(5000, 5000, 900), (5000, 0, None)], [5000])


def test_an_access_link_adds_to_every_path(network):
    node = {name: host.network_node_id for name, host in network.config.hosts.items()}
    for peer in ("relay2exit", "4uthority1"):
        wired = network.graph.path(node["wiredclient1"], node[peer])
        mobile = network.graph.path(node["4gclient1"], node[peer])
        assert mobile.latency_s == pytest.approx(wired.latency_s + 0.03)
        assert (wired.loss, mobile.loss) == pytest.approx((0.001, 1 - 0.999 * 0.99))


def test_only_a_pages_tor_keeps_its_circuit_alive(network):
    page, web = network.torrc("dark-webclient1onionservice"), network.torrc("wiredclient1")
    assert page.all("socksport") == ["9050 KeepAliveIsolateSOCKSAuth"]
    assert (page.last("maxcircuitdirtiness"), web.last("maxcircuitdirtiness")) == ("65", "10")


def test_a_classs_keys_are_swept_and_written_back(tiny, tmp_path):
    swept = "sweep.workload.classes.4g.down=[1 Mbit, 2 Mbit]", "sweep.workload.web.onion=[no, yes]"
    study = load(tiny, [*CLASSES, *swept, "primary={metric: ttfb, group: 4g-9KiB}"])
    assert [tuple(point.sweep.values()) for point in study.points[1:3]] == [(1e6, 1), (2e6, 0)]
    (tmp_path / "again.yaml").write_text(yaml.safe_dump(study.resolved))
    assert load(str(tmp_path / "again.yaml")).points == study.points


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("workload.classes.mobil.loss=1%", "classes.mobil: a class needs a kind: one of web, bulk"),
        ("workload.classes.a={kind: wbe, clients: 1}", "did you mean 'web'"),
        ("workload.classes.a={kind: web}", "classes.a: a class needs clients"),
        ("workload.classes.a={kind: bulk, clients: 1, think_max: 1 s}", "unknown key 'think_max'"),
        ("workload.classes.4g.up=1", "classes.4g.up: '1' needs a unit"),
        ("workload.classes.4g.onion=2", "classes.4g.onion: 200% is out of range"),
        ("workload.classes.4g.place=Mumbay", "classes.4g.place: .*did you mean 'Mumbai'"),
        ("workload.classes.Mobile={kind: web, clients: 1}", "'Mobile' cannot name hosts"),
        ("workload.classes.exit={kind: web, clients: 1}", "'exit' reads as another group"),
        ("workload.classes.a-onion={kind: web, clients: 1}", "reads as another group"),
        ("workload.classes.web={kind: web, clients: 1}", "clients under workload.web"),
        ("workload.classes.bulk={kind: web, clients: 1}", "the name of another kind"),
        ("workload.classes.dark-web={kind: web, clients: 1}", "the same names"),
        ("workload.page.levels=[[1, 2]]", "begins with the document alone"),
        ("workload.page.size=3", "each object needs a byte"),
        ("primary.variant=quic", "primary.variant: unknown variant 'quic'"),
        ("primary.variant=[kist, quic]", "primary.variant: unknown variant 'quic'"),
        ("primary.variant=[]", "primary.variant: .*at least 1"),
        ("primary.group=wird", "primary.group: .*did you mean 'wired'"),
        ("primary.metric=ttl", "primary: unknown metric 'ttl'"),
        ("primary.group=bulk", "primary.group: unknown group"),
    ],
)
def test_a_fault_is_named_with_its_key(tiny, setting, message):
    with pytest.raises(InputError, match=message):
        load(tiny, [*CLASSES, setting])


def test_idle_restart_is_the_engines_own_unless_it_can_be_chosen(tiny):
    shadow, kernel = engines.load("shadow"), engines.load("kernel")
    unset, off, on = (
        load(tiny, [f"network.tcp_idle_restart={each}"] if each else [])
        for each in ("", "false", "true")
    )
    assert [plan.runs(unset)[0].tcp_idle_restart(e) for e in (shadow, kernel)] == [False, True]
    assert plan.runs(off)[0].tcp_idle_restart(kernel) is False
    plan.check_engine(off, shadow)
    with pytest.raises(InputError, match=r"tcp_idle_restart: .* use --engine kernel"):
        plan.check_engine(on, shadow)


def pages(seed, **keys):
    context = Context(["a:80", "b:80"], 100, 20, True, 60, np.random.default_rng(seed))
    return Page.model_validate(keys).graph(context)


@settings(max_examples=25)
@given(st.integers(0, 999), st.integers(1, 30), st.integers(2, 5), st.integers(1, 6))
def test_a_page_keeps_its_size_circuit_order_and_lanes(seed, objects, depth, parallel):
    graph = pages(seed, objects=objects, depth=depth, parallel=parallel)
    names = [f"stream1-object{number}of{objects}" for number in range(objects)]
    page = [graph.actions[name] for name in names]
    assert sum(tgen.size(each["recvsize"]) for each in page) == 2**20
    assert len({(each["peers"], each["socksusername"]) for each in page}) == 1
    assert page[0]["socksusername"] != graph.actions[f"stream0-object0of{objects}"]["socksusername"]
    # Walked as tgen would, with the objects ending in a random order.
    walk, draws = igraph.Graph.TupleList(graph.edges, directed=True), np.random.default_rng(seed)
    arrivals, running, ended = dict.fromkeys(graph.actions, 0), [names[0]], []
    while "pause1" not in running:
        assert sum(name in names for name in running) <= (parallel if ended else 1)
        ended.append(running.pop(draws.integers(len(running))))
        for after in walk.vs.find(ended[-1]).successors():
            arrivals[after["name"]] += 1
            if arrivals[after["name"]] == after.indegree():
                running.append(after["name"])
    assert running == ["pause1"]
    assert sorted(name for name in ended if name in names) == sorted(names)


def test_a_given_page_loads_level_by_level():
    graph = pages(1, levels=[50, [10, 20], [30]])
    names = [f"stream0-object{number}of4" for number in range(4)]
    assert [tgen.size(graph.actions[name]["recvsize"]) for name in names] == [50, 10, 20, 30]
    parents = [[a for a, b in graph.edges if b == f"pause0-object{n}"] for n in (1, 2, 3)]
    assert parents[:2] == [[names[0]]] * 2
    assert parents[2] in ([names[1]], [names[2]])
