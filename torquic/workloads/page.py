"""Clients that load a page of many objects on one circuit, and then think.

A page has levels: the document, what that names, what those name. tgen's graph is fixed, so the
browser's connections are lanes, and each object is given beforehand to the lane that should be
free first. It begins once both its parent and the object before it in its lane have ended.
"""

import math
from typing import Annotated, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from torquic.schema.units import COUNT, Count, Download
from torquic.workloads import tgen
from torquic.workloads.base import DOWNLOAD_BYTES_PER_S, SETUP_S, Clients, Context, Thinking
from torquic_analysis.formats.yaml12 import as_list

MAX_OBJECTS = 500
#: In one client's graph, after which its pages repeat.
MAX_STREAMS = 5000
#: Of the logarithm of an object's size: nine in ten lie within 12 times the median.
SIGMA = 1.5
#: An object's round trips take about as long as this many of its bytes.
REQUEST_COST = 50_000

Level = Annotated[tuple[Download, ...], BeforeValidator(as_list), Field(min_length=1)]


class Page(Thinking, Clients):
    rank = 5
    is_load = True

    #: Of a whole page, with this many objects in this many levels.
    size: Download = 2**20
    objects: Annotated[Count, COUNT.within(1, MAX_OBJECTS)] = 20
    depth: Annotated[Count, COUNT.within(2, 20)] = 3
    #: The sizes in each level of one page, in place of drawn pages.
    levels: tuple[Level, ...] = ()
    parallel: Annotated[Count, COUNT.within(1, 100)] = 6

    @model_validator(mode="after")
    def _is_a_page(self) -> Self:
        if self.size < self.objects:
            raise ValueError("each object needs a byte; raise size, or lower objects")
        if self.levels and len(self.levels[0]) > 1:
            raise ValueError(
                "levels begins with the document alone, as in [50 KiB, [10 KiB, 80 KiB]]"
            )
        if sum(map(len, self.levels)) > MAX_OBJECTS:
            raise ValueError(f"levels has over {MAX_OBJECTS} objects; remove some")
        return self

    def graph(self, context: Context) -> tgen.Graph:
        def step(number: int) -> tuple[tgen.Graph, float]:
            return self._page(number, context), self.pause(context)

        most = MAX_STREAMS // (sum(map(len, self.levels)) or self.objects)
        return context.chain(self.first_pause(context), min(self.steps(context), most), step)

    def _drawn(self, draws: np.random.Generator) -> list[list[int]]:
        weights = draws.lognormal(0, SIGMA, self.objects)
        sizes = 1 + draws.multinomial(self.size - self.objects, weights / weights.sum())
        levels = [sizes[:1], *np.array_split(sizes[1:], self.depth - 1)]
        return [level.tolist() for level in levels if level.size]

    def _page(self, number: int, context: Context) -> tgen.Graph:
        levels, peer = self.levels or self._drawn(context.draws), context.peer()
        count, page = sum(map(len, levels)), tgen.Graph({}, [])
        #: When each object should end, counted in bytes.
        ends: dict[str, int] = {}
        lanes: list[str] = []
        parents: list[str] = []

        def join(name: str, earlier: list[str]) -> None:
            """A pause without a time waits for all that lead to it."""
            page.actions[name] = {}
            page.edges.extend((each, name) for each in dict.fromkeys(earlier))

        for level in levels:
            chosen = context.draws.choice(parents, len(level)).tolist() if parents else [""]
            parents = []
            chosen.sort(key=lambda parent: ends.get(parent, 0))
            for parent, size in zip(chosen, level, strict=True):
                name = f"stream{number}-object{len(ends)}of{count}"
                earlier = [parent] if parent else []
                if len(lanes) == self.parallel:
                    earlier.append(min(lanes, key=ends.__getitem__))
                    lanes.remove(earlier[-1])
                if earlier:
                    join(gate := f"pause{number}-object{len(ends)}", earlier)
                    page.edges.append((gate, name))
                page.actions[name] = tgen.stream(peer, size)
                ends[name] = max(map(ends.__getitem__, earlier), default=0) + REQUEST_COST + size
                lanes.append(name)
                parents.append(name)
        join(f"pause{number}-loaded", lanes)
        return page

    def torrc(self) -> list[str]:
        # As in Tor Browser, each object renews its circuit. The next begins within a timeout.
        return [
            "/SocksPort",
            f"SocksPort {tgen.SOCKS_PORT} KeepAliveIsolateSOCKSAuth",
            f"MaxCircuitDirtiness {math.ceil(self.timeout) + 5}",
        ]

    def demand(self) -> float:
        size = sum(map(sum, self.levels)) or self.size
        setup_s = SETUP_S * (len(self.levels) or self.depth)
        return size / (self.think_s + setup_s + size / DOWNLOAD_BYTES_PER_S)
