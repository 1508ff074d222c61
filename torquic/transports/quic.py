"""QUIC links (docs/quic-link.md)."""

from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BeforeValidator

from torquic.schema.section import AnyCase
from torquic.schema.units import SHARE, Share
from torquic.transports.base import CLIENT, Option, Roles, Variant
from torquic_analysis.formats.yaml12 import as_list

#: A full Ethernet packet, as TCP's 1,460-byte segments are.
DATAGRAM_BYTES = 1472


class Quic(Variant):
    built_in: ClassVar[dict[str, dict[str, Any]]] = {
        "quic": {},
        "quic-cubic": {"link_controller": "cubic"},
        "quic-bbr2": {"link_controller": "bbr2"},
        "quic-backpressure": {"backpressure": True},
        "quic-fast": {
            "first_window": 372,
            "max_yield": "2 s",
            "backpressure": True,
            "light_first": True,
            "torrc": ["QUICStreamWindow 4 MB", "QUICAckDelay 25 msec"],
        },
    }
    switch: ClassVar[str | None] = "QUICLink"

    #: ``match`` follows the engine's TCP, so that only the transport differs.
    link_controller: Annotated[Literal["match", "reno", "cubic", "bbr2"], AnyCase] = "match"
    #: Unset: off for Reno, whose TCP counterpart has none, and on otherwise.
    hystart: bool | None = None
    #: Shrink the window of a link that was idle. Unset: as the engine's TCP does.
    idle_restart: bool | None = None
    backpressure: bool = False
    stream_per_circuit: bool = True
    #: Light circuits pass bulk ones in a link's send buffer, and among its lost packets.
    light_first: bool = False
    quic_share: Annotated[Share, SHARE.within(0, 1)] = 1.0
    #: ``client``: only links with a client or an onion service at one end. ``core``: the others.
    quic_links: Annotated[Literal["all", "client", "core"], AnyCase] = "all"
    #: The hosts that write a qlog file for each of their links.
    qlog: Annotated[tuple[str, ...], BeforeValidator(as_list)] | None = None

    @property
    def bounds_host(self) -> bool:
        return True

    @property
    def share(self) -> float:
        return self.quic_share

    def reaches(self, kind: Roles) -> bool:
        return self.quic_links != "core" or kind != CLIENT

    @property
    def links(self) -> frozenset[str]:
        return frozenset(("client", "core") if self.quic_links == "all" else (self.quic_links,))

    def matching(self, tcp_idle_restart: bool) -> Self:
        unset = self.idle_restart is None
        return self.model_copy(update={"idle_restart": tcp_idle_restart}) if unset else self

    def controller(self, tcp_controller: str) -> str:
        if self.link_controller != "match":
            return self.link_controller
        return "bbr2" if tcp_controller == "bbr" else tcp_controller

    def uses_hystart(self, tcp_controller: str) -> bool:
        return self.controller(tcp_controller) != "reno" if self.hystart is None else self.hystart

    def host_options(self) -> dict[Option, tuple[str, ...]]:
        return {Option("QUICQlogDir", "qlog", "qlog"): self.qlog} if self.qlog else {}

    def link_options(self, tcp_controller: str, kind: Roles) -> list[Option]:
        return [
            # Whoever opens a link chooses its transport, and only a client opens a client's.
            Option("QUICOutgoing", kind == CLIENT or "core" in self.links, "quic_links"),
            Option("QUICAssumePeers", self.quic_share == 1),
            Option("QUICCongestionControl", self.controller(tcp_controller), "link_controller"),
            Option("QUICHyStart", self.uses_hystart(tcp_controller), "hystart"),
            Option("QUICIdleRestart", bool(self.idle_restart), "idle_restart"),
            Option("QUICBackPressure", self.backpressure, "backpressure"),
            Option("QUICStreamPerCircuit", self.stream_per_circuit, "stream_per_circuit"),
            Option("QUICLightFirst", self.light_first, "light_first"),
            Option("QUICMaxDatagram", DATAGRAM_BYTES),
        ]
