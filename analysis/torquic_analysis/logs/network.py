"""The configured network, from `shadow.config.yaml`: capacities and path latencies."""

import re
import shutil
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import igraph
import numpy as np
import polars as pl
import yaml

from torquic_analysis.errors import AnalysisError
from torquic_analysis.logs.lines import find, opened

CONFIG = "shadow.config.yaml"

_QUANTITY = re.compile(r"\s*([0-9.]+)\s*([A-Za-zμ]*)\s*")
_TIME_UNITS = {
    1e-9: "ns nanosecond",
    1e-6: "us μs microsecond",
    1e-3: "ms millisecond",
    1: "s sec second",
    60: "m min minute",
    3600: "h hr hour",
}
_SECONDS = {"": 1.0} | {
    name + plural: scale
    for scale, names in _TIME_UNITS.items()
    for name in names.split()
    for plural in (["", "s"] if len(name) > 2 or name == "hr" else [""])
}
_PREFIXES = [
    ("k", "kilo", "kibi"),
    ("m", "mega", "mebi"),
    ("g", "giga", "gibi"),
    ("t", "tera", "tebi"),
]
# Bytes per second for each of Shadow's units, and for Tor's, whose prefixes are all binary.
_SHADOW_RATES = {"": 1 / 8, "bit": 1 / 8, "bits": 1 / 8} | {
    f"{prefix}{unit}": base**power / 8
    for power, (letter, si, binary) in enumerate(_PREFIXES, 1)
    for prefix, base in [(letter, 1000), (si, 1000), (letter + "i", 1024), (binary, 1024)]
    for unit in ("bit", "bits")
}
_TOR_RATES = {
    f"{prefix}{unit}": 1024**power * scale
    for power, names in enumerate([("",), *_PREFIXES])
    for prefix in names[:2]
    for unit, scale in {"": 1, "b": 1, "byte": 1, "bytes": 1, "bit": 1 / 8, "bits": 1 / 8}.items()
}
_DEEPEST_INCLUDE = 8
_SWITCH = """graph [
  node [ id 0 host_bandwidth_up "1 Gbit" host_bandwidth_down "1 Gbit" ]
  edge [ source 0 target 0 latency "1 ms" ]
]"""


class Network:
    """One run's network. The graph is read only when it is needed, since it can be huge."""

    def __init__(self, config: Path) -> None:
        self._path = config
        with opened(config) as stream:
            try:
                self._config = yaml.load(stream, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
            except yaml.YAMLError as error:
                raise self._invalid(f"not valid YAML: {error}") from error
        if not isinstance(self._get("hosts"), dict):
            raise self._invalid("`hosts` is missing")

    def seconds(self, key: str) -> float | None:
        """A time from the `general` section."""
        value = self._get("general", key)
        return None if value is None else self._quantity(value, _SECONDS, f"general.{key}")

    def capacity(self, host: str) -> float | None:
        """Bytes per second that a relay can forward: its slower direction, or Tor's own limit."""
        if self._get("hosts", host) is None:
            return None
        rates = []
        for key in ("bandwidth_up", "bandwidth_down"):
            rate = self._get("hosts", host, key)
            if rate is None:
                rate = (
                    self._graph.vs[self._vertex(host)]
                    .attributes()
                    .get("host" + key.replace("_", ""))
                )
            if rate:
                rates.append(self._quantity(rate, _SHADOW_RATES, f"hosts.{host}.{key}"))
        home = self._path.parent / "shadow.data" / "hosts" / host
        limits = dict(_rate_limits(home, "torrc-defaults")) | dict(_rate_limits(home, "torrc"))
        rates += [self._quantity(rate, _TOR_RATES, key) for key, rate in limits.items()]
        return min(filter(None, rates), default=None)

    def latencies(self, links: pl.DataFrame) -> pl.DataFrame:
        """Add `latency_us`, one way, to pairs of `host` and `next_host`."""
        pairs = [(self._vertex(host), self._vertex(peer)) for host, peer in links.iter_rows()]
        shortest = self._get("network", "use_shortest_path") is not False
        latency: dict[tuple[int, int], float] = {}
        routed = {pair for pair in pairs if shortest and pair[0] != pair[1]}
        if routed:
            nodes = sorted({node for pair in routed for node in pair})
            weights = [self._edge_latency(edge) for edge in range(self._graph.ecount())]
            matrix = self._graph.distances(nodes, nodes, weights=weights)
            index = {node: position for position, node in enumerate(nodes)}
            latency = {(a, b): matrix[index[a]][index[b]] for a, b in routed}
        for pair in set(pairs) - routed:
            edge = self._graph.get_eid(*pair, error=False)
            latency[pair] = self._edge_latency(edge) if edge >= 0 else np.inf
        seconds = np.array([latency[pair] for pair in pairs])
        if np.isinf(seconds).any():
            host, peer = links.row(int(seconds.argmax()))
            raise self._invalid(f"its graph has no path from {host} to {peer}")
        return links.with_columns(latency_us=pl.Series(np.rint(seconds * 1e6).astype(np.int64)))

    @cached_property
    def _graph(self) -> Any:
        inline = self._get("network", "graph", "inline")
        if self._get("network", "graph", "type") == "1_gbit_switch":
            inline = _SWITCH
        with tempfile.NamedTemporaryFile(suffix=".gml") as copy:
            if inline is not None:
                copy.write(str(inline).encode())
            else:
                with opened(self._graph_file()) as stream:
                    shutil.copyfileobj(stream, copy)
            copy.flush()
            try:
                with warnings.catch_warnings(action="ignore"):
                    graph = igraph.Graph.Read_GML(copy.name)
            except igraph.InternalError as error:
                raise self._invalid(f"its graph is not valid GML: {error}") from error
        if "latency" not in graph.es.attributes() or "id" not in graph.vs.attributes():
            raise self._invalid("its graph needs an `id` on nodes and a `latency` on edges")
        # Some igraph releases drop the underscores from attribute names.
        for name in graph.vs.attributes():
            graph.vs[name.replace("_", "")] = graph.vs[name]
        return graph

    @cached_property
    def _vertices(self) -> dict[Any, int]:
        return {node: vertex for vertex, node in enumerate(self._graph.vs["id"])}

    def _graph_file(self) -> Path:
        name = str(self._get("network", "graph", "file", "path"))
        # A run that was copied elsewhere may still name its graph by an absolute path.
        for path in (self._path.parent / "conf" / Path(name).name, self._path.parent / name):
            if found := find(path):
                return found
        raise self._invalid(f"network.graph.file.path names {name}, which is missing")

    def _vertex(self, host: str) -> int:
        vertex = self._vertices.get(self._get("hosts", host, "network_node_id"))
        if vertex is None:
            raise self._invalid(f"hosts.{host}.network_node_id is not a node of its graph")
        return vertex

    def _edge_latency(self, edge: int) -> float:
        return self._quantity(self._graph.es[edge]["latency"], _SECONDS, "edge latency")

    def _get(self, *keys: str) -> Any:
        value = self._config
        for key in keys:
            value = value.get(key) if isinstance(value, dict) else None
        return value

    def _quantity(self, text: object, units: dict[str, float], key: str) -> float:
        if match := _QUANTITY.fullmatch(str(text)):
            with suppress(KeyError, ValueError):
                return float(match[1]) * units[match[2].lower()]
        raise self._invalid(f"cannot understand {key}: {text!r}")

    def _invalid(self, problem: str) -> AnalysisError:
        return AnalysisError(f"{self._path}: {problem}. Restore the files that the run used.")


def _rate_limits(home: Path, name: str, depth: int = 0) -> Iterator[tuple[str, str]]:
    """Rate options in a torrc and in the files that it includes, in order."""
    path = home / name
    if depth > _DEEPEST_INCLUDE or not path.is_file():
        return
    with opened(path) as stream:
        text = stream.read().decode(errors="replace")
    for key, value in re.findall(r"(?m)^[ \t]*(\S+)[ \t]+([^#\r\n]+)", text):
        if key == "%include":
            yield from _rate_limits(home, value.strip(), depth + 1)
        elif key.lower() in ("bandwidthrate", "relaybandwidthrate"):
            yield key.lower(), value
