"""Clients that start a download on a timer, whether or not the last one has ended."""

import math
from typing import Annotated

from pydantic import BeforeValidator, Field

from torquic.schema.units import Download, Timeout
from torquic.workloads import tgen
from torquic.workloads.base import Clients, Context
from torquic_analysis.formats.yaml12 import as_list


class Perf(Clients):
    rank = 3
    exit_suffix = "exit"

    #: Each download draws one; repeat a size to make it likelier.
    sizes: Annotated[tuple[Download, ...], BeforeValidator(as_list), Field(min_length=1)] = (
        50 * 1024,
        2**20,
    )
    interval: Timeout = 60.0

    def graph(self, context: Context) -> tgen.Graph:
        steps = math.ceil(context.span_s / self.interval) + 1

        def draw() -> tuple[int, float]:
            return self.sizes[context.draws.integers(len(self.sizes))], self.interval

        graph = context.loop(context.draws.uniform(0, self.interval), steps, draw, True)
        # As tornettools' perf clients do, log each tenth of a download, for goodput.
        graph.start["loglevel"] = "info"
        return graph

    def demand(self) -> float:
        return sum(self.sizes) / len(self.sizes) / self.interval
