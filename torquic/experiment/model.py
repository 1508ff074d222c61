"""The keys of an experiment file. docs/experiments.md describes each one."""

from __future__ import annotations

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from torquic.experiment.section import InputPath, Section, as_list
from torquic.experiment.units import (
    COUNT,
    FACTOR,
    RATE,
    SHARE,
    SIZE,
    TIME,
    WHOLE_TIME,
    Count,
    Factor,
    Rate,
    Share,
    Size,
    Time,
    WholeTime,
)
from torquic.experiment.variants import AnyCase, Variant

DAY = 86_400
#: The first consensus appears at 20 s, and clients need a few more seconds to fetch it.
MIN_BOOTSTRAP_S = 35

Hosts = Annotated[Count, COUNT.within(0, 100_000)]
Bandwidth = Annotated[Rate, RATE.within(500_000, 100 * 10**9)]
Download = Annotated[Size, SIZE.within(1, 2**40)]
Wait = Annotated[Time, TIME.within(0, DAY)]
Timeout = Annotated[Time, TIME.within(1, DAY)]


class Tornettools(Section):
    """Inputs and arguments for the user's ``tornettools stage`` and ``generate``."""

    scale: Annotated[Share, SHARE.within(0.001, 1)]
    #: The folder in which the inputs are looked for by their published names.
    inputs: InputPath | None = None
    relay_info: InputPath | None = None
    user_info: InputPath | None = None
    network_info: InputPath | None = None
    tmodel: InputPath | None = None
    atlas: InputPath | None = None
    consensuses: InputPath | None = None
    server_descriptors: InputPath | None = None
    user_stats: InputPath | None = None
    geoip: InputPath | None = None
    process_scale: Annotated[Factor, FACTOR.within(0.0001, 1)] = 0.01
    exit_user_scale: Annotated[Factor, FACTOR.within(0, 100)] = 1.0
    onion_user_scale: Annotated[Factor, FACTOR.within(0, 100)] = 0.0
    perf_clients: Hosts = 100
    onion_perf_clients: Hosts = 0


class Network(Section):
    """The relays and the paths between hosts."""

    directory: InputPath | None = None
    tornettools: Tornettools | None = None
    relays: Annotated[Count, COUNT.within(5, 20_000)] = 10
    relay_bandwidth: Bandwidth = 5_000_000
    relay_limit: Annotated[Literal["uplink", "interface", "token-bucket"], AnyCase] = "uplink"
    latency: Annotated[Time, TIME.within(0.001, 2)] | None = None
    client_bandwidth: Bandwidth = 50_000_000
    server_bandwidth: Bandwidth = 1_000_000_000
    latency_scale: Annotated[Factor, FACTOR.within(0.01, 100)] = 1.0
    #: Unset: none on a generated network, and the graph's own on one from tornettools.
    loss: Annotated[Share, SHARE.within(0, 0.5)] | None = None
    client_loss: Annotated[Share, SHARE.within(0, 0.5)] = 0.0
    jitter: Annotated[Time, TIME.within(0, 1)] = 0.0
    resample: bool = True
    tcp_controller: Annotated[Literal["reno", "cubic", "bbr"], AnyCase] | None = None
    interface_queue: Annotated[Literal["round-robin", "fifo"], AnyCase] = "round-robin"
    pcap: Annotated[
        Annotated[Count, COUNT.within(0, 20_000)] | tuple[str, ...],
        BeforeValidator(lambda value: [value] if str(value)[:1].isalpha() else value),
    ] = 0
    oniontrace: bool = True
    plugin: bool = True
    tcp_backlog: bool = True

    @property
    def generated(self) -> bool:
        return self.directory is None and self.tornettools is None

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if self.directory and self.tornettools:
            raise ValueError("give either 'directory' or 'tornettools', not both")
        for key in GENERATED_ONLY:
            if key in self.model_fields_set and not self.generated:
                raise ValueError(f"{key} applies only to networks that torquic generates")
        return self


GENERATED_ONLY = ("relays", "relay_bandwidth", "relay_limit", "server_bandwidth", "client_loss")


class Web(Section):
    """Clients that fetch a page and then think, for a time drawn uniformly from a range."""

    clients: Hosts = 0
    size: Download = 320 * 1024
    think_min: Wait = 1.0
    think_max: Wait = 60.0
    timeout: Timeout = 60.0

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.think_min > self.think_max:
            raise ValueError("think_min is above think_max; swap them")
        return self


class Bulk(Section):
    """Clients that download back to back."""

    clients: Hosts = 0
    size: Download = 5 * 2**20
    timeout: Timeout = 600.0


class Perf(Section):
    """Clients that start a download on a timer, whether or not the last one has ended."""

    clients: Hosts = 0
    #: Each download draws one; repeat a size to make it likelier.
    sizes: Annotated[tuple[Download, ...], BeforeValidator(as_list), Field(min_length=1)] = (
        50 * 1024,
        2**20,
    )
    interval: Timeout = 60.0
    timeout: Timeout = 60.0


class Workload(Section):
    """The clients and servers."""

    load: Annotated[Factor, FACTOR.within(0.001, 1000)] = 1.0
    servers: Annotated[Count, COUNT.within(1, 100_000)] = 2
    onion_services: Annotated[Count, COUNT.within(1, 100_000)] = 1
    onion_share: Annotated[Share, SHARE.within(0, 1)] = 0.0
    new_circuits: bool = True
    web: Web = Field(default_factory=lambda: Web.model_validate({}))
    bulk: Bulk = Field(default_factory=lambda: Bulk.model_validate({}))
    perf: Perf = Field(default_factory=lambda: Perf.model_validate({}))

    def counts(self) -> dict[str, int]:
        """Clients by class. Load scales web and bulk clients; perf clients only measure."""
        loaded = {"web": self.web.clients, "bulk": self.bulk.clients}
        scaled = {kind: max(1, round(n * self.load)) if n else 0 for kind, n in loaded.items()}
        return scaled | {"perf": self.perf.clients}


class Experiment(Section):
    """An experiment at one point of its sweep."""

    network: Network = Field(default_factory=lambda: Network.model_validate({}))
    workload: Workload = Field(default_factory=lambda: Workload.model_validate({}))
    variants: dict[str, Variant]
    seeds: Annotated[Count, COUNT.within(1, 1000)] = 1
    bootstrap: Annotated[WholeTime, WHOLE_TIME.within(MIN_BOOTSTRAP_S, DAY)] = 60
    warmup: Annotated[WholeTime, WHOLE_TIME.within(0, 7 * DAY)] = 60
    duration: Annotated[WholeTime, WHOLE_TIME.within(1, 7 * DAY)] = 300

    @property
    def measure_start_s(self) -> int:
        return self.bootstrap + self.warmup

    @property
    def stop_s(self) -> int:
        return self.measure_start_s + self.duration

    @model_validator(mode="after")
    def _has_clients(self) -> Self:
        clients = sum(self.workload.counts().values())
        if self.network.generated and not clients:
            raise ValueError("workload: there are no clients; set workload.web.clients, say")
        if clients > 300_000:
            raise ValueError(f"workload.load: it makes {clients} clients; lower it")
        return self

    def written(self) -> dict[str, Any]:
        """Every setting that applies, as an experiment file gives it."""
        unused = set() if self.network.generated else set(GENERATED_ONLY)
        document = self.model_dump(mode="json", exclude_none=True, exclude={"network": unused})
        document["variants"] = {name: each.written() for name, each in self.variants.items()}
        return document
