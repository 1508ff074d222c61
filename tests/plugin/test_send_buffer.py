"""TORQUIC_TCP_SEND_BUFFER and TORQUIC_TCP_STALL_LOG, judged by Shadow's own packet capture."""

from types import SimpleNamespace

import dpkt
import numpy as np
import pytest

from tests.rigs.plugin import shadow as rig
from torquic import build

pytestmark = pytest.mark.needs("shadow")

RECORD, MSS, RTT_S = 536, 1460, 0.05


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return rig.compile_c(tmp_path_factory.mktemp("writer") / "writer", "tests/cell_writer.c")


@pytest.fixture(scope="module")
def send(tmp_path_factory, program):
    def call(count, per_turn, pause_ms, buffer=1, **link):
        env = {
            "LD_PRELOAD": build.plugin(),
            "TORQUIC_TCP_BACKLOG": 1,
            "TORQUIC_TCP_SEND_BUFFER": buffer,
            "TORQUIC_TCP_STALL_LOG": "stalls",
        }
        linger_ms = 100_000 if "loss_up" in link else 0
        writer = rig.process([program, rig.SERVER, count, per_turn, pause_ms, linger_ms], env)
        sink = rig.process([program, "--sink", count], {}, daemon=True)
        folder = tmp_path_factory.mktemp("run")
        hosts = rig.two_hosts(folder, [writer], [sink], pcap=True, calls_take_time=False, **link)
        assert rig.output(hosts / "server") == f"{count * RECORD} intact\n"
        with (hosts / "client/eth0.pcap").open("rb") as file:
            packets = [(time, dpkt.ip.IP(frame)) for time, frame in dpkt.pcap.Reader(file)]
        data = [(t, p.len - 40) for t, p in packets if p.data.dport == 7002 and p.len > 40]
        heard = [(t, p) for t, p in packets if p.data.sport == 7002 and t < data[-1][0] + 1]
        acks = {p.data.ack: t for t, p in reversed(heard)}
        log = hosts / "client/stalls"
        return SimpleNamespace(
            times=np.array([time for time, _ in data]),
            sizes=[size for _, size in data],
            gaps=np.diff(sorted(acks.values())),
            most_queued=int(rig.output(hosts / "client")),
            stalls=np.loadtxt(log, ndmin=2).sum(axis=0)[1:] / 1000 if log.exists() else None,
        )

    return call


def test_a_turns_writes_leave_at_once_in_full_packets(send):
    ours, stock = (send(30, 10, 200, buffer) for buffer in (1, 0))
    assert stock.sizes == [RECORD] * 30
    assert ours.sizes == [MSS, MSS, MSS, 10 * RECORD - 3 * MSS] * 3
    assert ours.times[::4] == pytest.approx(stock.times[::10], abs=1e-4)


def test_writes_join_those_that_the_window_holds_back(send):
    ours, stock = (send(2000, 1, 1, buffer, loss_up=0.01) for buffer in (1, 0))
    assert set(stock.sizes) <= {*range(RECORD + 1)}
    assert np.median(ours.sizes) == MSS
    assert ours.times[-1] - 2 < 0.6 * (stock.times[-1] - 2)


@pytest.mark.parametrize("mbit", [1, 10])
def test_the_buffer_follows_the_window_and_keeps_the_link_full(send, mbit):
    ours, stock = (send(1500 * mbit, 10**6, 0, buffer, uplink_mbit=mbit) for buffer in (1, 0))
    # Without a loss, Linux's window is at most twice the path's packets; delayed ACKs add a few.
    window = max(10, 2 * (mbit * 1e6 / 8 * RTT_S / 1500 * 1.2 + 2))
    assert 46_080 <= ours.most_queued <= 4608 * window < stock.most_queued / 2
    assert ours.times[-1] - 2 < 1.05 * (sum(ours.sizes) * 8 / (mbit * 1e6 * MSS / 1500) + 0.2)
    assert ours.stalls[1] == 0


def test_the_logged_stalls_are_the_captured_ones(send):
    run = send(3000, 10**6, 0, loss_up=0.04, stop_s=3000)
    gaps = run.gaps
    captured = sum(gaps[gaps > 0.95] - 0.2)
    assert captured > 3
    assert run.stalls[1] == pytest.approx(captured, rel=0.2)


def test_writing_to_a_peer_that_has_gone_is_no_stall(program, tmp_path):
    """Linux would reset the connection. Shadow leaves the data unacknowledged for ever."""
    env = {"LD_PRELOAD": build.plugin(), "TORQUIC_TCP_BACKLOG": 1, "TORQUIC_TCP_STALL_LOG": "log"}
    writer = rig.process([program, rig.SERVER, 2, 1, 100_000, 30_000], env)
    sink = rig.process([program, "--sink", 0], {}, daemon=True)
    hosts = rig.two_hosts(tmp_path, [writer], [sink], calls_take_time=False, stop_s=200)
    log = hosts / "client/log"
    assert not log.exists() or np.loadtxt(log, ndmin=2)[:, 2].sum() == 0
