"""The network graph in Shadow's GML, and the experiment's changes to its paths.

igraph's GML code is not used here: it cannot stream the million-edge atlas of tornettools, and
it writes a loss of 0 as an integer, which Shadow refuses.
"""

from __future__ import annotations

import lzma
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from torquic.errors import InputError
from torquic.experiment.model import Network
from torquic.network.layout import Layout, rng, seconds

GRAPH_FILE = "topology.gml"

_BLOCK = re.compile(r'\b(node|edge)\s*\[((?:[^\[\]"]++|"[^"]*+")*+)\]')
_FIELD = re.compile(r'(\w+)\s+("[^"]*"|\S+)')
_ENDS = re.compile(r"\b(?:source|target|id)\s+(\d+)")
_DIRECTED = re.compile(r"\bdirected\s+1\b")


@dataclass(frozen=True)
class Edge:
    source: int
    target: int
    latency_s: float
    loss: float = 0.0
    #: Loss that ``network.loss`` does not replace.
    access_loss: float = 0.0


@dataclass
class Graph:
    #: Node id -> its other attributes, as GML text.
    nodes: dict[int, dict[str, str]] = field(default_factory=dict)
    edges: list[Edge] = field(default_factory=list)
    directed: bool = False


def write(graph: Graph, layout: Layout, network: Network, seed: int = 1) -> None:
    """Make `graph`, with the experiment's latency, loss and jitter, the layout's graph."""
    with layout.conf(GRAPH_FILE).open("w", encoding="utf-8") as out:
        out.write(f"graph [\n  directed {int(graph.directed)}\n")
        for node, attributes in graph.nodes.items():
            out.write(_block("node", {"id": node, **attributes}))
        for edge in graph.edges:
            latency = network.latency or edge.latency_s
            loss = edge.loss if network.loss is None else network.loss
            if network.latency_max or network.loss_max:
                draws = rng(seed, *sorted((edge.source, edge.target)), "path")
                latency = draws.uniform(latency, network.latency_max or latency)
                loss = draws.uniform(loss, network.loss_max or loss)
            latency *= network.latency_scale
            fields = {
                "source": edge.source,
                "target": edge.target,
                "latency": f'"{max(1, round(latency * 1e6))} us"',
                "packet_loss": f"{1 - (1 - loss) * (1 - edge.access_loss):.9f}",
            }
            if network.jitter:
                fields["jitter"] = f'"{round(network.jitter * 1e6)} us"'
            out.write(_block("edge", fields))
        out.write("]\n")
    source = {"type": "gml", "file": {"path": f"conf/{GRAPH_FILE}"}}
    layout.config.setdefault("network", {})["graph"] = source


def _block(kind: str, fields: dict[str, object]) -> str:
    lines = "".join(f"    {key} {value}\n" for key, value in fields.items())
    return f"  {kind} [\n{lines}  ]\n"


def read(path: Path, keep: set[int] | None) -> Graph:
    """A GML file, plain or xz, cut down to the nodes in `keep` unless that is None."""
    graph = Graph()
    try:
        for text in _pieces(path):
            graph.directed |= bool(_DIRECTED.search(text))
            for kind, body in _BLOCK.findall(text):
                if keep is not None and not keep.issuperset(map(int, _ENDS.findall(body))):
                    continue
                fields = dict(_FIELD.findall(body))
                if kind == "node":
                    graph.nodes[int(fields.pop("id"))] = fields
                else:
                    ends = int(fields["source"]), int(fields["target"])
                    latency = seconds(fields["latency"].strip('"'))
                    graph.edges.append(Edge(*ends, latency, float(fields.get("packet_loss", 0))))
    except (OSError, EOFError, lzma.LZMAError, KeyError, ValueError) as error:
        raise InputError(f"{path}: not a readable Shadow network graph ({error})") from None
    if not graph.edges or (keep and keep - set(graph.nodes)):
        raise InputError(f"{path}: this graph lacks nodes or edges that the hosts use")
    return graph


def _pieces(path: Path) -> Iterator[str]:
    """The file in pieces that end between blocks."""
    with path.open("rb") as probe:
        compressed = probe.read(6) == b"\xfd7zXZ\0"
    with lzma.open(path, "rt") if compressed else path.open() as stream:
        rest = ""
        while chunk := stream.read(1 << 22):
            whole, bracket, rest = (rest + chunk).rpartition("]\n")
            yield whole + bracket
        yield rest
