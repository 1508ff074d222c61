"""tornettools' directory layout, and the part of ``shadow.config.yaml`` that we read and edit."""

from __future__ import annotations

import hashlib
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from torquic.errors import InputError
from torquic.experiment.units import RATE, TIME

CONFIG = "shadow.config.yaml"
TEMPLATE = "shadow.data.template"
DATA = "shadow.data"
#: ``conf/`` as a process sees it from its host's directory.
CONF_FROM_HOST = "../../../conf"

OR_PORT = 9001
DIR_PORT = 8080
SOCKS_PORT = 9050
CONTROL_PORT = 9051
SERVER_PORT = 80
ONION_PORT = 8080

AUTHORITY_PREFIX = "4uthority"
#: Clients start their tor once the first consensus is out.
CLIENT_TOR_START_S = 23

Process = dict[str, Any]
_HOST_NAME = re.compile(r"[a-z0-9][a-z0-9.-]{0,62}")


def rng(seed: int, *purpose: object) -> np.random.Generator:
    """A random stream for one purpose, so that adding a host changes no other host's draws."""
    return np.random.default_rng(int.from_bytes(secret(seed, *purpose, size=16)))


def secret(seed: int, *purpose: object, size: int) -> bytes:
    """Bytes that follow from a seed and a purpose."""
    return hashlib.shake_256("/".join(map(str, (seed, *purpose))).encode()).digest(size)


def seconds(value: object) -> float:
    """A time in Shadow's configuration, where a bare number means seconds."""
    text = str(value).strip()
    return float(text) if text.isdigit() else TIME.parse(text)


def kilobits(bandwidth: int) -> str:
    return f"{round(bandwidth / 1000)} kilobit"


def process(program: str, args: list[str], start_s: int) -> Process:
    """A process that runs to the end. `program` becomes a path when a variant is applied."""
    return {"path": program, "args": args, "start_time": start_s, "expected_final_state": "running"}


def program(entry: Process) -> str:
    """What a process runs: ``tor``, ``tgen``, ``oniontrace`` or another file name."""
    return Path(entry["path"]).name


@dataclass
class Layout:
    """A network directory whose configuration is held in memory until `write`."""

    root: Path
    config: dict[str, Any]

    @classmethod
    def read(cls, root: Path) -> Layout:
        path = root / CONFIG
        try:
            with path.open("rb") as stream:
                loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
                layout = cls(root, yaml.load(stream, loader))
            layout._check()
        except OSError as error:
            raise InputError(f"{path}: cannot read it: {error.strerror}") from None
        except (yaml.YAMLError, ValueError, KeyError, TypeError, AttributeError) as error:
            reason = f"no key {error}" if isinstance(error, KeyError) else str(error)[:200]
            raise InputError(
                f"{path}: not a Shadow configuration as 'tornettools generate' writes it ({reason})"
            ) from None
        return layout

    def _check(self) -> None:
        if self.stop_s <= 0 or self.bootstrap_s < 0 or not self.config["network"]["graph"]["type"]:
            raise ValueError("its stop_time or graph is empty")
        for name, host in self.hosts.items():
            if not _HOST_NAME.fullmatch(name):
                raise ValueError(f"{name!r} is not a host name")
            int(host["network_node_id"])
            for entry in host["processes"]:
                program(entry)
                seconds(entry.get("start_time", 0))

    def write(self) -> None:
        dumper = getattr(yaml, "CSafeDumper", yaml.SafeDumper)
        text = yaml.dump(self.config, Dumper=dumper, sort_keys=False)
        (self.root / CONFIG).write_text(text, encoding="utf-8")

    @property
    def hosts(self) -> dict[str, dict[str, Any]]:
        hosts: dict[str, dict[str, Any]] = self.config["hosts"]
        return hosts

    @property
    def stop_s(self) -> int:
        return int(seconds(self.config["general"]["stop_time"]))

    @property
    def bootstrap_s(self) -> int:
        return int(seconds(self.config["general"].get("bootstrap_end_time", 0)))

    def conf(self, name: str) -> Path:
        (self.root / "conf").mkdir(parents=True, exist_ok=True)
        return self.root / "conf" / name

    def home(self, host: str) -> Path:
        """The template of a host's working directory, private as tor requires."""
        home = self.root / TEMPLATE / "hosts" / host
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        return home

    def add_host(
        self, name: str, node: int, address: str, bandwidth: int, processes: list[Process]
    ) -> None:
        self.hosts[name] = {
            "network_node_id": node,
            "ip_addr": address,
            "bandwidth_down": kilobits(bandwidth),
            "bandwidth_up": kilobits(bandwidth),
            "processes": processes,
        }

    def running(self, name: str) -> list[str]:
        """The hosts that run a program."""
        return [
            host
            for host, entry in self.hosts.items()
            if any(program(each) == name for each in entry["processes"])
        ]

    def relays(self) -> list[str]:
        """The relays other than the authorities, fastest first."""
        names = [host for host in self.hosts if role(host) == "relay"]
        return sorted(names, key=lambda host: -self.bandwidth(host))

    def bandwidth(self, host: str) -> float:
        """Bits per second out; 0 if the graph sets it."""
        return RATE.parse(self.hosts[host].get("bandwidth_up", 0))


def role(host: str) -> str:
    """``authority``, ``relay``, ``server`` or ``client``, from a host's name."""
    if host.startswith(AUTHORITY_PREFIX):
        return "authority"
    return next((kind for kind in ("relay", "server") if host.startswith(kind)), "client")
