"""Variants: the ways of configuring Tor that an experiment compares."""

from __future__ import annotations

import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, model_validator

from torquic.experiment.section import InputPath, Section, as_list, unknown
from torquic.experiment.units import SHARE, Share

BUILT_IN: dict[str, dict[str, Any]] = {
    "vanilla": {"scheduler": "vanilla"},
    "kistlite": {"scheduler": "kistlite"},
    "kist": {},
    "quic": {"transport": "quic"},
    "quic-cubic": {"transport": "quic", "link_controller": "cubic"},
    "quic-bbr2": {"transport": "quic", "link_controller": "bbr2"},
    "quic-backpressure": {"transport": "quic", "backpressure": True},
}

#: Keys that mean nothing over TCP.
QUIC_KEYS = ("link_controller", "hystart", "backpressure", "stream_per_circuit", "quic_share")

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_+-]{0,47}")
#: Names that results use for something else.
_RESERVED = ("figures", "tables", "notebooks")


def _one_line(line: str) -> str:
    if not line.isprintable() or line.rstrip().endswith("\\") or not line.strip():
        raise ValueError(f"{line[:60]!r} is not one torrc line; give each line as a list item")
    return line.strip()


def _lower(value: Any) -> Any:
    return value.lower() if isinstance(value, str) else value


AnyCase = BeforeValidator(_lower)


class Variant(Section):
    """One configuration of Tor. The defaults are Tor as deployed."""

    transport: Annotated[Literal["tcp", "quic"], AnyCase] = "tcp"
    scheduler: Annotated[Literal["vanilla", "kistlite", "kist"], AnyCase] = "kist"
    #: ``match`` follows the engine's TCP, so that only the transport differs.
    link_controller: Annotated[Literal["match", "reno", "cubic", "bbr2"], AnyCase] = "match"
    #: Unset: off for Reno, whose TCP counterpart has none, and on otherwise.
    hystart: bool | None = None
    backpressure: bool = False
    stream_per_circuit: bool = True
    quic_share: Annotated[Share, SHARE.within(0, 1)] = 1.0
    circuit_control: Annotated[Literal["vegas", "fixed"], AnyCase] = "vegas"
    #: Unset: on with Vegas. Tor cannot run conflux over fixed windows.
    conflux: bool | None = None
    trace_cells: bool = True
    torrc: Annotated[
        tuple[Annotated[str, AfterValidator(_one_line)], ...], BeforeValidator(as_list)
    ] = ()
    tor: InputPath | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.transport == "tcp":
            for key in QUIC_KEYS:
                if key in self.model_fields_set:
                    raise ValueError(f"{key} needs QUIC; add 'transport: quic' or remove it")
        if self.conflux and self.circuit_control == "fixed":
            raise ValueError("conflux needs 'circuit_control: vegas'; remove one of the two")
        return self

    def controller(self, tcp_controller: str) -> str | None:
        """The QUIC controller beside that TCP controller; None over TCP."""
        if self.transport == "tcp":
            return None
        if self.link_controller != "match":
            return self.link_controller
        return "bbr2" if tcp_controller == "bbr" else tcp_controller

    def uses_hystart(self, tcp_controller: str) -> bool:
        return self.controller(tcp_controller) != "reno" if self.hystart is None else self.hystart

    def uses_conflux(self) -> bool:
        return self.circuit_control == "vegas" and self.conflux is not False

    def written(self) -> dict[str, Any]:
        """Every setting that applies, as an experiment file gives it."""
        unused = set(QUIC_KEYS) if self.transport == "tcp" else set()
        return self.model_dump(mode="json", exclude=unused, exclude_none=True)


def by_name(value: Any) -> dict[str, Any]:
    """The ``variants`` key, a list of names or a mapping, as a mapping from name to settings."""
    named: dict[str, Any] = {}
    for item in value.split(",") if isinstance(value, str) else as_list(value):
        if not isinstance(item, str | dict):
            raise ValueError("expected a list of names, or a mapping from name to settings")
        for name, settings in ({item.strip(): None} if isinstance(item, str) else item).items():
            if name in named:
                raise ValueError(f"the variant {name!r} appears twice; keep one")
            named[name] = settings
    if not named:
        raise ValueError("name at least one variant")
    return named


def expand(name: str, settings: Any) -> dict[str, Any]:
    """A variant's settings laid over those of its ``base``, or of the built-in of its name."""
    if settings is None and name not in BUILT_IN:
        raise ValueError(unknown("variant", name, BUILT_IN))
    if not _NAME.fullmatch(name) or name in _RESERVED or name in Variant.model_fields:
        raise ValueError(
            f"{name[:60]!r} cannot name a variant: use up to 48 letters, digits, '-', '_' and "
            f"'+', and not the name of a variant key or one of {', '.join(_RESERVED)}"
        )
    if not isinstance(settings, dict | None):
        raise ValueError(f"{name}: expected a mapping of settings, such as {{base: quic}}")
    own = dict(settings or {})
    base = own.pop("base", name if name in BUILT_IN else "kist")
    if not isinstance(base, str) or base not in BUILT_IN:
        raise ValueError(f"{name}: " + unknown("base", str(base), BUILT_IN))
    return BUILT_IN[base] | own
