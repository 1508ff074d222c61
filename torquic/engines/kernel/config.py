"""Reads ``shadow.config.yaml`` and its graph into a plan.

Options that only steer Shadow's own machinery, such as its threads and log level, are ignored.
"""

from __future__ import annotations

import lzma
import re
import shlex
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from ipaddress import IPv4Address
from itertools import count, permutations
from pathlib import Path
from typing import Any

import yaml

from torquic.engines.kernel import quantities
from torquic.engines.kernel.plan import Host, Plan, Process, Route
from torquic.engines.kernel.topology import Topology
from torquic.errors import InputError

#: Shadow's defaults.
FIRST_ADDRESS = IPv4Address("11.0.0.1")
FIRST_PROCESS_ID = 1000
CAPTURE_SIZE = "65535 B"
#: The stand-in's logs carry tgen's name, so that readers need know only one.
LOG_NAMES = {"torquic-traffic": "tgen"}


@contextmanager
def _reading(file: Path, key: str) -> Iterator[None]:
    try:
        yield
    except KeyError as error:
        raise InputError(f"{file}: {key}: {error} is missing; add it") from None
    except (ValueError, OSError, lzma.LZMAError, yaml.YAMLError) as error:
        raise InputError(f"{file}: {key}: {error}") from None
    except (TypeError, AttributeError):
        raise InputError(f"{file}: {key}: this is not laid out as Shadow's manual says") from None


def _seconds(value: object) -> float:
    return quantities.nanoseconds(value) / 1e9


def _signal(value: object) -> int:
    for member in signal.Signals:
        if value in (member.name, member.value):
            return member.value
    raise ValueError(f"{value!r} is not a signal such as SIGTERM")


def _expected_status(state: object) -> int | None:
    match state:
        case "running":
            return None
        case {"exited": int(status)}:
            return status
        case {"signaled": name}:
            return -_signal(name)
    raise ValueError(f"expected_final_state {state!r} is not running, exited or signaled")


def _process(directory: Path, host: str, number: int, entry: dict[str, Any]) -> Process:
    program = directory / Path(entry["path"]).expanduser()
    if not program.is_file():
        raise ValueError(f"the program {program} does not exist")
    arguments = entry.get("args", [])
    words = shlex.split(arguments) if isinstance(arguments, str) else map(str, arguments)
    shutdown = entry.get("shutdown_time")
    return Process(
        host=host,
        label=f"{LOG_NAMES.get(program.name, program.name)}.{number}",
        command=[str(program), *words],
        start_s=_seconds(entry.get("start_time", 0)),
        environment={key: str(value) for key, value in entry.get("environment", {}).items()},
        expected_status=_expected_status(entry.get("expected_final_state", {"exited": 0})),
        shutdown_s=None if shutdown is None else _seconds(shutdown),
        shutdown_signal=_signal(entry.get("shutdown_signal", "SIGTERM")),
    )


def _host(name: str, entry: dict[str, Any], node: dict[str, Any], defaults: dict[str, Any]) -> Host:
    # The name becomes a directory, a host name and a line of /etc/hosts.
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9.-]{0,62}", name):
        raise ValueError("a host's name has up to 63 letters, digits, dots and hyphens")
    up, down = (
        quantities.bits_per_second(entry.get(key) or node[f"host_{key}"])
        for key in ("bandwidth_up", "bandwidth_down")
    )
    options = defaults | entry.get("host_options", {})
    capture = options.get("pcap_capture_size", CAPTURE_SIZE) if options.get("pcap_enabled") else 0
    return Host(name, str(IPv4Address(entry["ip_addr"])), up, down, quantities.size(capture))


class Config:
    """A directory's configuration. `host_count` costs nothing more; `plan` reads the graph."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory.absolute()
        self._file = self._directory / "shadow.config.yaml"
        with _reading(self._file, "top level"):
            loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
            self._top = yaml.load(self._file.read_bytes(), loader)
            self._hosts = {str(name): dict(entry) for name, entry in self._top["hosts"].items()}
        self.host_count = len(self._hosts)

    def plan(self, forwarder: Path) -> Plan:
        with _reading(self._file, "network"):
            topology = Topology.read(self._directory, self._top["network"])
        taken = {str(entry.get("ip_addr")) for entry in self._hosts.values()}
        spare = (ip for step in count() if (ip := str(FIRST_ADDRESS + step)) not in taken)
        hosts: list[Host] = []
        processes = []
        for name, entry in self._hosts.items():
            with _reading(self._file, f"hosts.{name}"):
                entry["ip_addr"] = entry.get("ip_addr") or next(spare)
                node = topology.node(entry["network_node_id"])
                host = _host(name, entry, node, self._top.get("host_option_defaults", {}))
                if any(other.address == host.address for other in hosts):
                    raise ValueError(f"another host has the address {host.address}")
                hosts.append(host)
                for number, process in enumerate(entry["processes"], FIRST_PROCESS_ID):
                    processes.append(_process(self._directory, name, number, process))
        nodes = {name: entry["network_node_id"] for name, entry in self._hosts.items()}
        with _reading(self._file, "network.graph"):
            routes = [
                Route(a, b, *topology.path(nodes[a], nodes[b])) for a, b in permutations(nodes, 2)
            ]
        with _reading(self._file, "general"):
            general = self._top["general"]
            return Plan(
                data_directory=str(self._directory / "shadow.data"),
                forwarder=str(forwarder),
                hosts=hosts,
                routes=routes,
                processes=processes,
                stop_s=_seconds(general["stop_time"]),
                bootstrap_s=_seconds(general.get("bootstrap_end_time", 0)),
                seed=int(general.get("seed", 1)) % 2**64,
            )
