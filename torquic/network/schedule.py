"""tgen action graphs in which every size, server and pause is already drawn.

tgen's own random choices depend on the order of events, so one seed would give each variant a
different workload. Here every client walks a fixed chain instead.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from torquic.experiment.model import DAY, Bulk, Perf, Video, Web
from torquic.network.layout import SERVER_PORT, SOCKS_PORT

GRAPHML = "http://graphml.graphdrawing.org/xmlns"
REQUEST_BYTES = 1000
#: A download that receives nothing for this long has failed.
STALL_S = 30
#: A chain that reaches its end starts again.
MAX_STEPS = 1000
BULK_STEPS = 64
#: Without it, a bulk client whose proxy refuses would spin without time passing.
BULK_PAUSE_S = 0.01
BULK_SPREAD_S = 5.0


def _time(seconds: float) -> str:
    return f"{max(1, round(seconds * 1000))} ms"


def write_server(path: Path) -> None:
    start = {"serverport": str(SERVER_PORT), "heartbeat": "1 minute", "stallout": "0 seconds"}
    _write(path, {"start": start}, [])


def _start(after_s: float, timeout_s: float) -> dict[str, str]:
    return {
        "time": _time(after_s),
        "socksproxy": f"localhost:{SOCKS_PORT}",
        # The analysis counts unfinished downloads from a client's last heartbeat.
        "heartbeat": "1 second",
        "packetmodelmode": "path",
        "timeout": _time(timeout_s),
        "stallout": _time(STALL_S),
    }


def _stream(peer: str, size: int) -> dict[str, str]:
    return {"peers": peer, "sendsize": f"{REQUEST_BYTES} bytes", "recvsize": f"{size} bytes"}


def write_viewer(
    path: Path, video: Video, peers: Sequence[str], after_s: float, draws: np.random.Generator
) -> None:
    """One video's segments, back to back from one server. The analysis plays them."""
    actions = {"start": _start(after_s + draws.uniform(0, BULK_SPREAD_S), video.timeout)}
    segment = _stream(peers[int(draws.integers(len(peers)))], video.size)
    actions |= {f"stream{step}": segment for step in range(video.segments)}
    # The generator must outlive the longest run.
    actions["pause"] = {"time": _time(15 * DAY)}
    _write(path, actions, list(itertools.pairwise(actions)))


def write_client(
    path: Path,
    settings: Web | Bulk | Perf,
    peers: Sequence[str],
    span_s: float,
    new_circuits: bool,
    draws: np.random.Generator,
) -> None:
    """One client's downloads from `peers` over `span_s` seconds."""
    if isinstance(settings, Web):
        think = max(0.1, (settings.think_min + settings.think_max) / 2)
        spread, steps = think, math.ceil(1.5 * span_s / think) + 2
    elif isinstance(settings, Perf):
        spread, steps = settings.interval, math.ceil(span_s / settings.interval) + 1
    else:
        spread, steps = BULK_SPREAD_S, BULK_STEPS
    steps = min(steps, MAX_STEPS)

    actions = {"start": _start(draws.uniform(0, spread), settings.timeout)}
    if isinstance(settings, Perf):
        # As tornettools' perf clients do, log each tenth of a download, for goodput.
        actions["start"]["loglevel"] = "info"
    edges = []
    for step in range(steps):
        if isinstance(settings, Perf):
            size, pause = settings.sizes[draws.integers(len(settings.sizes))], settings.interval
        elif isinstance(settings, Web):
            size, pause = settings.size, draws.uniform(settings.think_min, settings.think_max)
        else:
            size, pause = settings.size, BULK_PAUSE_S
        stream, wait = f"stream{step}", f"pause{step}"
        actions[stream] = _stream(peers[int(draws.integers(len(peers)))], size)
        if new_circuits:
            # Tor keeps streams with different SOCKS credentials on different circuits.
            actions[stream] |= {"socksusername": stream, "sockspassword": stream}
        actions[wait] = {"time": _time(pause)}
        for before in ["start", f"pause{steps - 1}"] if step == 0 else [f"pause{step - 1}"]:
            edges.append((before, stream))
            if isinstance(settings, Perf):
                edges.append((before, wait))
        if not isinstance(settings, Perf):
            edges.append((stream, wait))
    _write(path, actions, edges)


def _write(path: Path, actions: dict[str, dict[str, str]], edges: list[tuple[str, str]]) -> None:
    """GraphML whose node ids are the action names, which igraph's writer cannot produce."""
    keys = sorted({key for options in actions.values() for key in options})
    root = ElementTree.Element("graphml", xmlns=GRAPHML)
    for key in keys:
        declaration = {"id": key, "for": "node", "attr.name": key, "attr.type": "string"}
        ElementTree.SubElement(root, "key", declaration)
    graph = ElementTree.SubElement(root, "graph", edgedefault="directed")
    for name, options in actions.items():
        node = ElementTree.SubElement(graph, "node", id=name)
        for key, value in options.items():
            ElementTree.SubElement(node, "data", key=key).text = value
    for source, target in edges:
        ElementTree.SubElement(graph, "edge", source=source, target=target)
    ElementTree.indent(root)
    ElementTree.ElementTree(root).write(path, encoding="utf-8", xml_declaration=True)
