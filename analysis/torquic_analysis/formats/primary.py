"""An experiment's `primary` key: the comparison that it was designed to make."""

from collections.abc import Sequence
from typing import Annotated, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PlainSerializer, model_validator

from torquic_analysis.formats.yaml12 import as_list

Statistic = Literal["geomean", "p50", "p90", "p99", "mean"]
#: One name may be written without its list.
Names = Annotated[
    list[str],
    Field(min_length=1),
    BeforeValidator(as_list),
    PlainSerializer(lambda names: names if len(names) > 1 else names[0]),
]


class Primary(BaseModel):
    """What is left out is chosen from the runs (docs/analysis.md)."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    metric: str | None = None
    group: str | None = None
    statistic: Statistic | None = None
    variant: Names | None = None
    baseline: str | None = None

    @model_validator(mode="after")
    def _two_sides(self) -> Self:
        if self.baseline in (self.variant or []):
            raise ValueError(f"variant and baseline are both {self.baseline}; change one")
        return self

    def named(self) -> list[tuple[str, str]]:
        """Each variant that it names, after the key that does."""
        sides = [*(("variant", name) for name in self.variant or []), ("baseline", self.baseline)]
        return [(key, name) for key, name in sides if name is not None]

    def sides(self, tcp: Sequence[str], quic: Sequence[str]) -> tuple[list[str], str | None]:
        """The variants and their baseline, given the variants over each transport in their order.

        By default `quic` or the first like it, against `kist` or the first over TCP.
        """
        known, asked = [*tcp, *quic], list(dict.fromkeys(self.variant or []))
        bases = [name for name in ("kist", *known) if name in known and name not in asked]
        baseline = self.baseline or next(iter(bases), None)
        others = [name for name in ("quic", *quic, *tcp) if name in known and name != baseline]
        if variants := asked or others[:1]:
            return variants, baseline
        return known[:1], None
