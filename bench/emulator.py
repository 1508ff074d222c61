"""How closely the kernel engine's links follow their settings, and up to what packet rate.

Everything is measured from outside the forwarder, by programs on the emulated hosts.
"""

from __future__ import annotations

import re
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from torquic import build
from torquic.engines.kernel import sandbox
from torquic.engines.kernel.plan import Host, Plan, Process, Report, Route

#: A link that is never the bottleneck.
FAST = 10**10
#: Ethernet, IP and UDP; and Ethernet, IP and TCP with timestamps.
UDP_HEADERS, TCP_HEADERS = 42, 66
FULL_FRAME = 1514


@dataclass(frozen=True)
class Link:
    """From a sender to a receiver, and the UDP probe to send over it."""

    latency_ms: float = 10
    jitter_ms: float = 0
    loss: float = 0
    up: int = FAST
    down: int = FAST
    packets: int = 1000
    per_second: int = 500
    size: int = 1472


@dataclass(frozen=True)
class Trace:
    """The datagrams that arrived, in the order of arrival."""

    link: Link
    numbers: NDArray[np.int64]
    sent_ns: NDArray[np.int64]
    received_ns: NDArray[np.int64]

    @property
    def delays_ms(self) -> NDArray[np.float64]:
        return (self.received_ns - self.sent_ns) / 1e6

    @property
    def lost(self) -> int:
        return self.link.packets - len(self.numbers)

    @property
    def bits_per_s(self) -> float:
        seconds = float(self.received_ns[-1] - self.received_ns[0]) / 1e9
        return (len(self.numbers) - 1) * (self.link.size + UDP_HEADERS) * 8 / seconds


def pairs(directory: Path, links: list[Link], processes: list[Process], stop_s: float) -> Plan:
    """Hosts ``senderN`` at 10.0.N.1 and ``receiverN`` at 10.0.N.2 for each link."""
    hosts, routes = [], []
    for n, link in enumerate(links):
        sender, receiver = f"sender{n}", f"receiver{n}"
        hosts += [
            Host(sender, f"10.0.{n}.1", link.up, FAST),
            Host(receiver, f"10.0.{n}.2", FAST, link.down),
        ]
        latency, jitter = round(link.latency_ms * 1e6), round(link.jitter_ms * 1e6)
        routes += [
            Route(sender, receiver, latency, jitter, link.loss),
            Route(receiver, sender, latency),
        ]
    forwarder = str(build.emulator() / "torquic-forwarder")
    return Plan(str(directory), forwarder, hosts, routes, processes, stop_s)


def probe(directory: Path, links: list[Link], slack_s: float = 2) -> tuple[list[Trace], Report]:
    """Probe all the links at once."""
    program = str(build.emulator() / "torquic-probe")
    listen_s = 1 + max(link.packets / link.per_second for link in links) + slack_s
    processes = []
    for n, link in enumerate(links):
        receive = [program, "receive", "9000", str(listen_s)]
        send = [program, "send", f"receiver{n}:9000"]
        send += map(str, (link.packets, link.per_second, link.size))
        processes += [
            Process(f"receiver{n}", "probe", receive, expected_status=0),
            Process(f"sender{n}", "probe", send, start_s=1, expected_status=0),
        ]
    report = sandbox.run(pairs(directory, links, processes, listen_s + slack_s))
    logs = [directory / f"hosts/receiver{n}/probe.stdout" for n in range(len(links))]
    tables = [np.loadtxt(log, dtype=np.int64, ndmin=2).T for log in logs]
    return [Trace(link, *table) for link, table in zip(links, tables, strict=True)], report


def graph(**vertices: dict[str, object]) -> str:
    """A tgen graph that visits the vertices in order."""
    names = sorted({name for attributes in vertices.values() for name in attributes})
    keys = [f'<key id="{n}" for="node" attr.name="{n}" attr.type="string"/>' for n in names]
    nodes = [
        f'<node id="{vertex}">'
        + "".join(f'<data key="{name}">{value}</data>' for name, value in attributes.items())
        + "</node>"
        for vertex, attributes in vertices.items()
    ]
    ids = list(vertices)
    edges = [f'<edge source="{ids[i - 1]}" target="{ids[i]}"/>' for i in range(1, len(ids))]
    return (
        f'<graphml xmlns="http://graphml.graphdrawing.org/xmlns">{"".join(keys)}'
        f'<graph edgedefault="directed">{"".join(nodes + edges)}</graph></graphml>'
    )


def tcp_rate(directory: Path, link: Link, seconds: int = 8) -> float:
    """Bits a second on the wire for one long download, once it is past slow start."""
    directory.mkdir(parents=True)
    program = str(build.emulator() / "torquic-traffic")
    download: dict[str, object] = {"peers": "sender0:80", "sendsize": 0, "recvsize": "1 TiB"}
    graphs = {
        "sender0": graph(start={"serverport": 80}),
        "receiver0": graph(start={"time": 1}, stream=download),
    }
    processes = []
    for host, text in graphs.items():
        (directory / host).write_text(text)
        processes.append(Process(host, "tgen", [program, str(directory / host)]))
    sandbox.run(pairs(directory, [link], processes, 3.5 + seconds))
    log = (directory / "hosts/receiver0/tgen.stdout").read_text()
    beats = np.array(re.findall(r" (\d+\.\d+) .*\[bytes-read=(\d+)", log), dtype=float)[2:]
    payload = beats[1:, 1].sum() / (beats[-1, 0] - beats[0, 0])
    return float(payload * 8 * FULL_FRAME / (FULL_FRAME - TCP_HEADERS))


def _latency(root: Path) -> None:
    print("latency ms: set, median, 99th percentile")
    for trace in probe(root, [Link(latency_ms=ms, packets=2500) for ms in (1, 10, 50, 150)])[0]:
        median, tail = np.quantile(trace.delays_ms, [0.5, 0.99])
        print(f"  {trace.link.latency_ms:g}  {median:.2f}  {tail:.2f}")


def _loss_and_jitter(root: Path) -> None:
    lossy = [Link(loss=p, packets=50_000, per_second=2500, size=64) for p in (0.001, 0.01, 0.05)]
    shaky = [
        Link(latency_ms=50, jitter_ms=ms, packets=20 * rate, per_second=rate)
        for ms, rate in ((2, 60), (5, 25))
    ]
    traces, _ = probe(root, lossy + shaky)
    print("loss: set, measured, binomial p")
    for trace in traces[: len(lossy)]:
        p = stats.binomtest(trace.lost, trace.link.packets, trace.link.loss).pvalue
        print(f"  {trace.link.loss:.1%}  {trace.lost / trace.link.packets:.3%}  {p:.2f}")
    print("jitter ms: set, standard deviation, Kolmogorov-Smirnov p of the centred delays")
    for trace in traces[len(lossy) :]:
        centred = trace.delays_ms - trace.delays_ms.mean()
        p = stats.kstest(centred / trace.link.jitter_ms, "norm").pvalue
        print(f"  {trace.link.jitter_ms:g}  {centred.std(ddof=1):.2f}  {p:.2f}")


def _rates(root: Path) -> None:
    print("rate Mbit/s: set; measured/set for UDP up, UDP down, TCP up, TCP down")
    for rate in (10**6, 10**7, 10**8):
        offered = round(1.1 * rate / 8 / FULL_FRAME)
        links = [
            Link(up=rate, packets=5 * offered, per_second=offered),
            Link(down=rate, packets=5 * offered, per_second=offered),
        ]
        measured = [trace.bits_per_s for trace in probe(root / f"udp{rate}", links)[0]]
        measured += [tcp_rate(root / f"tcp{rate}-{n}", link) for n, link in enumerate(links)]
        print(f"  {rate / 1e6:g}", *(f"{value / rate:.3f}" for value in measured), sep="  ")


def _trial(rate: int) -> tuple[float, ...]:
    """Packets sent a second, the error in ms that 99% kept within, and the percentage lost."""
    link = Link(packets=2 * rate, per_second=rate)
    with tempfile.TemporaryDirectory() as root:
        (trace,), _ = probe(Path(root), [link], slack_s=3)
    return (
        float(np.ptp(trace.numbers) / np.ptp(trace.sent_ns) * 1e9),
        float(np.quantile(abs(trace.delays_ms - link.latency_ms), 0.99)),
        100 * trace.lost / link.packets,
    )


def _packet_rate() -> None:
    print("full frames over 10 ms, median of 3: offered/s, sent/s, 99th percentile error ms, lost")
    best = 0
    for rate in (10_000, 25_000, 50_000, 75_000, 100_000, 150_000, 200_000, 300_000, 500_000):
        sent, error, lost = np.median([_trial(rate) for _ in range(3)], axis=0)
        print(f"  {rate}  {sent:.0f}  {error:.2f}  {lost:.2f}%")
        if error > 1 or lost or sent < 0.95 * rate:
            break
        best = rate
    print(f"99% of packets within 1 ms and none lost: up to {best} packets a second")


def main() -> None:
    for part in (_latency, _loss_and_jitter, _rates):
        with tempfile.TemporaryDirectory() as root:
            part(Path(root))
    _packet_rate()


if __name__ == "__main__":
    main()
