"""The keys of an experiment file. docs/experiments.md describes each one."""

from __future__ import annotations

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from torquic.experiment.leaks import Leaks
from torquic.experiment.variants import AnyVariant
from torquic.experiment.workload import Workload
from torquic.schema.section import AnyCase, InputPath, Section, unknown
from torquic.schema.sites import SITES, within
from torquic.schema.units import (
    COUNT,
    DAY,
    FACTOR,
    RATE,
    SHARE,
    TIME,
    WHOLE_TIME,
    Count,
    Factor,
    Hosts,
    Loss,
    Rate,
    Share,
    Time,
    WholeTime,
)
from torquic_analysis.formats.leaks import CLASSES
from torquic_analysis.formats.primary import Primary

#: The first consensus appears at 20 s, and clients need a few more seconds to fetch it.
MIN_BOOTSTRAP_S = 35
DRAIN_S = 30


Bandwidth = Annotated[Rate, RATE.within(500_000, 100 * 10**9)]
Latency = Annotated[Time, TIME.within(0.0001, 2)]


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
    onionperf: InputPath | None = None
    bandwidth: InputPath | None = None
    tor_metrics: InputPath | None = None
    process_scale: Annotated[Factor, FACTOR.within(0.0001, 1)] = 0.01
    server_scale: Annotated[Factor, FACTOR.within(0.0001, 1)] = 0.1
    exit_user_scale: Annotated[Factor, FACTOR.within(0, 100)] = 1.0
    onion_user_scale: Annotated[Factor, FACTOR.within(0, 100)] = 0.0
    perf_clients: Hosts = 100
    onion_perf_clients: Hosts = 0
    #: Draws a sample of relays again if its weights would overload one of them.
    balanced: bool = True


class Positions(Section):
    """How many relays hold each position, in proportion."""

    exitguard: Hosts = 0
    exit: Hosts = 0
    guard: Hosts = 0
    middle: Hosts = 0

    @model_validator(mode="after")
    def _makes_circuits(self) -> Self:
        if not (self.exitguard or (self.exit and self.guard)):
            raise ValueError("a circuit needs a guard and an exit; give each a share")
        return self


def _city(name: str) -> str:
    for known in SITES:
        if known.lower() == name.lower():
            return known
    raise ValueError(unknown("city", name, SITES))


City = Annotated[str, AfterValidator(_city)]


class Places(Section):
    """One city for all hosts of a kind."""

    client: City | None = None
    server: City | None = None
    exitguard: City | None = None
    exit: City | None = None
    guard: City | None = None
    middle: City | None = None


class Network(Section):
    """The relays and the paths between hosts."""

    directory: InputPath | None = None
    tornettools: Tornettools | None = None
    relays: Annotated[Count, COUNT.within(5, 20_000)] = 10
    relay_bandwidth: Bandwidth = 5_000_000
    relay_limit: Annotated[Literal["uplink", "interface", "token-bucket"], AnyCase] = "uplink"
    relay_spread: bool = True
    positions: Positions | None = None
    places: Places | None = None
    latency: Latency | None = None
    latency_max: Latency | None = None
    client_bandwidth: Bandwidth = 50_000_000
    server_bandwidth: Bandwidth = 1_000_000_000
    latency_scale: Annotated[Factor, FACTOR.within(0.01, 100)] = 1.0
    #: Unset: none on a generated network, and the graph's own on one from tornettools.
    loss: Loss | None = None
    loss_max: Loss | None = None
    client_loss: Loss = 0.0
    exit_loss: Loss = 0.0
    jitter: Annotated[Time, TIME.within(0, 1)] = 0.0
    resample: bool = True
    tcp_controller: Annotated[Literal["reno", "cubic", "bbr"], AnyCase] | None = None
    #: Whether TCP's window shrinks while a link is idle. Unset: as the engine's TCP has it.
    tcp_idle_restart: bool | None = None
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

    @model_validator(mode="before")
    @classmethod
    def _imported_links_stay(cls, data: Any) -> Any:
        imported = isinstance(data, dict) and data.keys() & {"directory", "tornettools"}
        return {"relay_limit": "interface"} | data if imported else data

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if self.directory and self.tornettools:
            raise ValueError("give either 'directory' or 'tornettools', not both")
        for key in GENERATED_ONLY:
            if key in self.model_fields_set and not self.generated:
                raise ValueError(f"{key} applies only to networks that torquic generates")
        return self

    @model_validator(mode="after")
    def _ranges(self) -> Self:
        for key in ("latency", "loss"):
            low, high = getattr(self, key), getattr(self, f"{key}_max")
            if high is not None and (low is None or low > high):
                raise ValueError(f"{key}_max ends a range; set {key} to where that begins")
        return self


GENERATED_ONLY = (
    "relays",
    "relay_bandwidth",
    "server_bandwidth",
    "client_loss",
    "exit_loss",
    "relay_spread",
    "positions",
    "places",
)


class Endpoint(Section, Primary):
    """The comparison that the experiment was designed to make."""

    @model_validator(mode="after")
    def _is_measured(self) -> Self:
        from torquic_analysis.stats import metrics

        metrics.check(self.metric, self.statistic)
        return self


class Experiment(Section):
    """An experiment at one point of its sweep."""

    network: Network = Field(default_factory=lambda: Network.model_validate({}))
    workload: Workload = Field(default_factory=lambda: Workload.model_validate({}))
    variants: dict[str, AnyVariant]
    seeds: Annotated[Count, COUNT.within(1, 1000)] = 1
    first_seed: Annotated[Count, COUNT.within(1, 10**9)] = 1
    bootstrap: Annotated[WholeTime, WHOLE_TIME.within(MIN_BOOTSTRAP_S, DAY)] = 60
    warmup: Annotated[WholeTime, WHOLE_TIME.within(0, 7 * DAY)] = 60
    duration: Annotated[WholeTime, WHOLE_TIME.within(1, 7 * DAY)] = 300
    #: The load goes on, so that measured downloads can end. Unset: see `stop_s`.
    drain: Annotated[WholeTime, WHOLE_TIME.within(0, DAY)] | None = None
    primary: Endpoint | None = None
    leaks: Leaks | None = None

    @property
    def measure_start_s(self) -> int:
        return self.bootstrap + self.warmup

    @property
    def measure_end_s(self) -> int:
        return self.measure_start_s + self.duration

    @property
    def stop_s(self) -> int:
        drain = min(DRAIN_S, self.duration) if self.drain is None else self.drain
        return self.measure_end_s + drain

    @model_validator(mode="after")
    def _has_clients(self) -> Self:
        clients = sum(self.workload.counts().values())
        if self.network.generated and not clients:
            raise ValueError("workload: there are no clients; set workload.web.clients, say")
        if clients > 300_000:
            raise ValueError(f"workload.load: it makes {clients} clients; lower it")
        return self

    @model_validator(mode="after")
    def _leaks_can_be_measured(self) -> Self:
        if self.leaks is None:
            return self
        network = self.network
        if not network.generated:
            raise ValueError(
                "leaks: these run only on networks that torquic generates; remove "
                f"network.{'directory' if network.directory else 'tornettools'}"
            )
        for name in self.workload.classes.keys() & set(CLASSES):
            raise ValueError(f"workload.classes.{name}: leaks adds a class of that name; rename it")
        if (total := network.relays * network.relay_bandwidth) > network.server_bandwidth:
            raise ValueError(
                "network.server_bandwidth: the probes would fill the server before the relays; "
                f"raise it to {RATE.write(total)}"
            )
        self.leaks.check_length(self.duration)
        return self

    @model_validator(mode="after")
    def _known_places(self) -> Self:
        """An imported network has places of its own."""
        for name, each in self.workload.all_classes().items():
            if self.network.generated and each.place and not within(each.place):
                fault = unknown("city or country", each.place, SITES)
                raise ValueError(f"{self.workload.key(name)}.place: {fault}")
        return self

    @model_validator(mode="after")
    def _primary_can_be_measured(self) -> Self:
        if self.primary is None:
            return self
        for key, name in self.primary.named():
            if name not in self.variants:
                raise ValueError(f"primary.{key}: " + unknown("variant", name, self.variants))
        # An imported network brings classes of its own.
        if (group := self.primary.group) and self.network.generated:
            used = [name for name, count in self.workload.counts().items() if count]
            groups = dict.fromkeys(["all", *Positions.model_fields, *used, *self.workload.classes])
            if not any(f"{group}-".startswith(f"{each}-") for each in groups):
                raise ValueError("primary.group: " + unknown("group", group, groups))
        return self

    def written(self) -> dict[str, Any]:
        """Every setting that applies, as an experiment file gives it."""
        unused = set() if self.network.generated else set(GENERATED_ONLY)
        plain = self.model_dump(mode="json", exclude_none=True, exclude={"network": unused})
        return plain | {"variants": {name: each.written() for name, each in self.variants.items()}}
