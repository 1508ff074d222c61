"""The network graph: its nodes' bandwidths, and the path between any two of them."""

from __future__ import annotations

import lzma
import math
import tempfile
import warnings
from pathlib import Path
from typing import Any

import igraph

from torquic.engines.kernel.quantities import nanoseconds


def _present(attributes: dict[str, Any]) -> dict[str, Any]:
    """igraph fills what an element lacks with "" or NaN."""
    return {key: value for key, value in attributes.items() if value == value and value != ""}


class Topology:
    def __init__(self, gml: bytes, shortest_paths: bool) -> None:
        with tempfile.NamedTemporaryFile() as file, warnings.catch_warnings():
            warnings.simplefilter("ignore")
            file.write(gml)
            file.flush()
            try:
                self._graph = igraph.Graph.Read_GML(file.name)
            except igraph.InternalError as error:
                raise ValueError(f"the graph is not GML: {error}") from None
        self._index = {int(vertex["id"]): vertex.index for vertex in self._graph.vs}
        self._weights = None
        if shortest_paths:
            self._weights = [self._edge(edge)[0] for edge in range(self._graph.ecount())]

    @classmethod
    def read(cls, directory: Path, network: dict[str, Any]) -> Topology:
        """From the ``network`` section of a Shadow configuration."""
        graph = network["graph"]
        if graph["type"] != "gml":
            raise ValueError("the kernel engine needs a graph of type gml")
        if "inline" in graph:
            gml = graph["inline"].encode()
        else:
            gml = (directory / Path(graph["file"]["path"]).expanduser()).read_bytes()
            if graph["file"].get("compression") == "xz":
                gml = lzma.decompress(gml)
        return cls(gml, network.get("use_shortest_path", True))

    def node(self, node_id: int) -> dict[str, Any]:
        if node_id not in self._index:
            raise ValueError(f"the graph has no node {node_id}")
        return _present(self._graph.vs[self._index[node_id]].attributes())

    def _edge(self, index: int) -> tuple[int, int, float]:
        edge = _present(self._graph.es[index].attributes())
        loss = float(edge.get("packet_loss", 0))
        if not 0 <= loss <= 1:
            raise ValueError(f"packet_loss {loss} is not between 0 and 1")
        return nanoseconds(edge["latency"]), nanoseconds(edge.get("jitter", 0)), loss

    def path(self, source_id: int, target_id: int) -> tuple[int, int, float]:
        """Latency and jitter in nanoseconds, and loss. A node's path to itself is its loop."""
        source, target = self._index[source_id], self._index[target_id]
        if self._weights is None or source == target:
            found = [self._graph.get_eid(source, target, error=False)]
        else:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                found = self._graph.get_shortest_path(source, target, self._weights, output="epath")
        if found in ([], [-1]):
            raise ValueError(f"the graph has no path from node {source_id} to node {target_id}")
        latencies, jitters, losses = zip(*map(self._edge, found), strict=True)
        loss = 1 - math.prod(1 - loss for loss in losses)
        return sum(latencies), round(math.hypot(*jitters)), loss
