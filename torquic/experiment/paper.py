"""A paper: the experiments that it ran, and what it claimed. The files are networks/papers/."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict

from torquic import resources
from torquic.errors import InputError
from torquic.experiment import document
from torquic.experiment.load import load
from torquic.experiment.study import Study
from torquic.schema.section import unknown
from torquic_analysis.figures.papers import Plot
from torquic_analysis.formats.yaml12 import as_list
from torquic_analysis.stats.claims import Claim

#: The variant that runs a user's own tor, and the one whose settings it takes.
OWN_TOR, OWN_BASELINES = "my-tor", ("kist", "vanilla")
#: The paper that measures one relay and no network, and so has no file.
BENCHMARK = "engler"
_TORNETTOOLS = "network.tornettools."


class Part(BaseModel):
    """One experiment file, ``networks/papers/PAPER/PART.yaml``, which holds the quick size."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    engine: Literal["shadow", "kernel"]
    #: Real-time runs that are light enough to share two cores.
    together: int = 1
    #: What makes it the paper's own size, as for ``--set``.
    full: list[str]
    #: For a full size with more hosts than the kernel engine holds.
    full_engine: Literal["shadow", "kernel"] | None = None


class Paper(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    name: str
    title: str
    parts: dict[str, Part]
    claims: list[Claim]
    figures: dict[str, Plot]

    def chosen(self, names: str | None) -> list[str]:
        return chosen_parts(names, list(self.parts))

    def study(
        self, part: str, full: bool, settings: Sequence[str], seeds: str | None, tor: Path | None
    ) -> Study:
        net = f"{self.name}-{part}"
        settings = [*(self.parts[part].full if full else ()), *self.settings_of(part, settings)]
        added = None
        if tor:
            baseline = load(net).resolved["variants"][self._baseline(part)]
            added = {OWN_TOR: baseline | {"tor": str(tor.absolute())}}
        return load(net, settings, None, seeds, added)

    def settings_of(self, part: str, settings: Sequence[str]) -> list[str]:
        """Where only some parts run tornettools, its keys are for those alone."""
        others = [each for each in settings if not each.lstrip().startswith(_TORNETTOOLS)]
        if len(others) == len(settings):
            return others
        imported = {
            name
            for name in self.parts
            if load(f"{self.name}-{name}").points[0].experiment.network.tornettools
        }
        return others if imported and part not in imported else list(settings)

    def _baseline(self, part: str) -> str:
        variants = load(f"{self.name}-{part}").resolved["variants"]
        return next(name for name in OWN_BASELINES if name in variants)

    def own_claims(self) -> list[Claim]:
        """For each figure that the paper compares, a user's tor against the one it replaces."""
        baselines = {part: self._baseline(part) for part in self.parts}
        claims: list[Claim] = []
        for claim in self.claims:
            what = claim.model_dump(include={"part", "at", "metric", "group", "statistic"})
            own = Claim(**what, variant=OWN_TOR, baseline=baselines[claim.part])
            if claim.baseline and own not in claims:
                claims.append(own)
        return claims


def chosen_parts(names: str | None, parts: Sequence[str]) -> list[str]:
    wanted = [name.strip() for name in names.split(",")] if names else parts
    for name in wanted:
        if name not in parts:
            raise InputError("--parts: " + unknown("part", name, parts))
    return list(dict.fromkeys(wanted))


def names() -> list[str]:
    return sorted(path.stem for path in (resources.path("networks") / "papers").glob("*.yaml"))


def read(name: str) -> Paper:
    if name not in names():
        raise InputError(unknown("paper", name, [*names(), BENCHMARK]))
    raw = document.read(resources.path("networks") / "papers" / f"{name}.yaml")
    # A key that starts with a dot only holds anchors.
    own = {key: value for key, value in raw.items() if not key.startswith(".")}
    # A list of variants stands for one claim about each.
    claims = [c | {"variant": each} for c in own["claims"] for each in as_list(c["variant"])]
    return Paper.model_validate(own | {"name": name, "claims": claims})
