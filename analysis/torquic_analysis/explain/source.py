"""The tables of a run that is to be explained, and the choice of its downloads."""

from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

from torquic_analysis.errors import AnalysisError, some
from torquic_analysis.formats.runs import Run
from torquic_analysis.stats.downloads import is_object, size_name
from torquic_analysis.stats.period import Period, bounds
from torquic_analysis.tables import store


class Source:
    def __init__(self, run: Run, name: str, scratch: Path) -> None:
        self.run, self.name = run, name
        self.tables = store.ensure(run, scratch)
        self.period = Period(self.tables, *bounds(run, self.tables, None))
        self.waits = self.tables.read("waits")
        if self.waits.filter(part="link").is_empty():
            raise AnalysisError(
                f"{run.path}: no cell of its downloads was timed. Simulate it again with this "
                "release's patched tor, and without `trace_cells: false` or `pack --thin`."
            )
        self.progress = self.tables.read("progress")
        self.circuits = self.tables.read("circuits")
        self._throughput = self.tables.read("throughput")

    @cached_property
    def downloads(self) -> pl.DataFrame:
        """All of the run's, with the seconds that each `took`, and its `turn` and `object`.

        Those two name it in another run, where a page's objects may begin in another order.
        """
        turn = pl.when(is_object()).then(pl.int_range(pl.len()).over("host", "action"))
        complete = pl.when(status="complete").then("ttlb_with_setup")
        # Of one that never ended, only the next heartbeat may have told that it began.
        start = pl.min_horizontal("start_s", pl.when(pl.col("end_s").is_null()).then("attached_s"))
        return self.period.all_downloads.with_columns(
            start_s=start,
            took=complete.fill_null(pl.col("watched") + pl.col("start_s") - start),
            turn=turn.fill_null(pl.col("download")),
            object=pl.when(is_object()).then("action").otherwise(pl.lit("")),
        )

    def slowest(self, count: int, group: str | None) -> tuple[pl.DataFrame, str]:
        """Of the measured downloads in a class or group, or else of the commonest size."""
        rows = self.downloads.join(self.period.downloads, on=["host", "download"], how="semi")
        if rows.drop_nulls("size").is_empty():
            raise AnalysisError(
                f"{self.run.path}: no download of a known size began in its measured period. "
                "Name one with --host and --download."
            )
        if group is None:
            size = rows["size"].drop_nulls().mode().sort()[0]
            found, kind = rows.filter(size=size), size_name(size)
        else:
            found, kind = (
                rows.filter(pl.any_horizontal(pl.col("workload", "group") == group)),
                group,
            )
        if found.is_empty():
            known = sorted({*rows["workload"].drop_nulls(), *rows["group"].drop_nulls()})
            raise AnalysisError(
                f"{self.run.path}: it has no downloads of the group {group!r}. "
                f"Choose from: {some(known, 20)}."
            )
        chosen = found.sort(-pl.col("took"), "host", "download").head(count)
        return chosen, f"The slowest {chosen.height} of {found.height} measured {kind} downloads"

    def one(self, host: str, number: int) -> pl.DataFrame:
        own = self.downloads.filter(host=host)
        if own.is_empty():
            known = self.downloads["host"].unique().sort().to_list()
            raise AnalysisError(
                f"{self.run.path}: no host named {host!r} made a measured kind of download. "
                f"Choose from: {some(known, 20)}."
            )
        if not 1 <= number <= own.height:
            raise AnalysisError(
                f"{self.run.path}: {host} has no download {number}. "
                f"Give --download a number from 1 to {own.height}."
            )
        return own.filter(download=number)

    def rates(self, host: str) -> tuple[float | None, float | None]:
        """Bytes per second that it can send, and receive."""
        return self._rates.get(host, (None, None))

    @cached_property
    def _rates(self) -> dict[str, tuple[float | None, float | None]]:
        capacity = pl.col("capacity")
        up, down = pl.col("bandwidth_up") / 8, pl.col("bandwidth_down") / 8
        # A capacity below the uplink's is Tor's own limit, which also holds for reading.
        rows = self.period.hosts.join(self.tables.read("relays"), on="host", how="left").select(
            "host",
            sends=pl.coalesce(capacity, up),
            receives=pl.when(capacity < up).then(capacity).otherwise(down),
        )
        return {host: (sends, receives) for host, sends, receives in rows.iter_rows()}

    def relayed(self, host: str, waits: pl.DataFrame) -> float | None:
        """A relay's mean bytes per second during these waits; None for another host."""
        rows = self._throughput.filter(host=host).sort("time_s")
        if rows.is_empty() or waits.is_empty():
            return None
        total = rows["time_s"].to_numpy(), rows["bytes_written"].cum_sum().to_numpy()
        start, length = waits["start_s"].to_numpy(), waits["seconds"].to_numpy()
        written = np.interp(start + length, *total) - np.interp(start, *total)
        return float(written.sum() / length.sum())

    def retransmits(self, host: str, peer: str, start_s: float, end_s: float) -> int | None:
        """On the link, for all of its circuits. A record tells of the second before it."""
        if self._links.is_empty():
            return None
        during = pl.col("time_s").is_between(start_s, end_s + 1)
        return int(self._links.filter(during, host=host, peer=peer)["retransmits"].sum())

    @cached_property
    def _links(self) -> pl.DataFrame:
        return self.tables.read("links")
