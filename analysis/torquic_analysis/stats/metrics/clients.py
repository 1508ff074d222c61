"""The metrics of what clients saw."""

import polars as pl

from torquic_analysis.stats import censoring
from torquic_analysis.stats.downloads import OPEN, WATCHED_S, timed
from torquic_analysis.stats.metrics.registry import grouped, metric
from torquic_analysis.stats.period import Period

_CLASSES = ("workload",)
_CENSORED = pl.col("censored")
# SOCKS' replies and tgen's header come to less, and the first cell of payload to more.
_NO_PAYLOAD_BYTES = 256


def _last_byte(period: Period, column: str) -> pl.DataFrame:
    setup = pl.col("ttlb_with_setup") - pl.col(column)
    return timed(period.downloads, pl.when(status="complete").then(column), setup)


def _first_byte(period: Period, column: str, *, with_setup: bool = False) -> pl.DataFrame:
    """tgen logs times when a download ends, so of an open one only silence is known."""
    silent = (pl.col("received") < _NO_PAYLOAD_BYTES) & (pl.col("watched") >= WATCHED_S)
    known = ~pl.col("status").is_in(OPEN) | pl.col(column).is_not_null() | silent
    setup = (pl.col("ttfb_with_setup") - pl.col("ttfb")) * (not with_setup)
    rows = timed(period.downloads.filter(known), pl.col(column), setup)
    return grouped(rows, "value", censored=_CENSORED)


@metric("Time to first byte", of_downloads=True)
def ttfb(period: Period) -> pl.DataFrame:
    return _first_byte(period, "ttfb")


@metric("Time to last byte", of_downloads=True)
def ttlb(period: Period) -> pl.DataFrame:
    return grouped(_last_byte(period, "ttlb"), "value", censored=_CENSORED)


@metric("Time to first byte, with setup", of_downloads=True)
def ttfb_with_setup(period: Period) -> pl.DataFrame:
    return _first_byte(period, "ttfb_with_setup", with_setup=True)


@metric("Time to last byte, with setup", of_downloads=True)
def ttlb_with_setup(period: Period) -> pl.DataFrame:
    return grouped(_last_byte(period, "ttlb_with_setup"), "value", censored=_CENSORED)


@metric("Time to last byte, if completed", better=None, of_downloads=True, drawn=False)
def ttlb_completed(period: Period) -> pl.DataFrame:
    return grouped(period.completed, "ttlb")


@metric("Time to last byte, with setup, if completed", better=None, of_downloads=True, drawn=False)
def ttlb_completed_with_setup(period: Period) -> pl.DataFrame:
    return grouped(period.completed, "ttlb_with_setup")


@metric("A client's median time to last byte", of_downloads=True, drawn=False)
def client_ttlb(period: Period) -> pl.DataFrame:
    clients = _last_byte(period, "ttlb").group_by("workload", "group", "host", maintain_order=True)
    own = clients.agg("value", "censored")
    medians = [censoring.median(*each) for each in own.select("value", "censored").iter_rows()]
    found = pl.DataFrame(medians, {"value": pl.Float64, "censored": pl.Boolean}, orient="row")
    # A client that had only just begun its one download of a size says nothing.
    rows = own.with_columns(found).filter(~_CENSORED | (pl.col("value") >= WATCHED_S))
    return grouped(rows, "value", censored=_CENSORED)


@metric("Page-load time", of_downloads=True)
def page_load(period: Period) -> pl.DataFrame:
    rows = timed(period.pages, pl.col("page_load"), pl.col("watched") * 0)
    return grouped(rows, "value", _CLASSES, _CENSORED)


@metric("Video join time")
def join_time(period: Period) -> pl.DataFrame:
    return grouped(period.sessions, "join_time", _CLASSES)


@metric("Video buffering ratio", "share", positive=False)
def buffering_ratio(period: Period) -> pl.DataFrame:
    return grouped(period.sessions, "buffering_ratio", _CLASSES)


@metric("Video buffering events", "1/s", positive=False)
def buffering_rate(period: Period) -> pl.DataFrame:
    return grouped(period.sessions, "buffering_rate", _CLASSES)


def _with_a_rate(period: Period) -> pl.DataFrame:
    """One that is open counts once heartbeats have had time to tell how it fares."""
    return period.downloads.filter(
        ~pl.col("status").is_in(OPEN) | (pl.col("watched") >= WATCHED_S), pl.col("watched") > 0
    )


@metric("Download goodput", "B/s", "higher", of_downloads=True)
def goodput(period: Period) -> pl.DataFrame:
    spent = pl.when(status="complete").then("ttlb").otherwise("watched")
    return grouped(_with_a_rate(period).filter(spent > 0), pl.col("received") / spent)


@metric("A client's goodput", "B/s", "higher", drawn=False)
def client_goodput(period: Period) -> pl.DataFrame:
    clients = period.received.group_by("workload", "host", maintain_order=True)
    return grouped(clients.agg(pl.col("bytes").sum() / period.length_s), "bytes", _CLASSES)


@metric("Circuit round-trip time", of_downloads=True)
def circuit_rtt(period: Period) -> pl.DataFrame:
    return _first_byte(period, "circuit_rtt")


@metric("Failed downloads", "share", distribution=False, of_downloads=True)
def failure_rate(period: Period) -> pl.DataFrame:
    return grouped(period.downloads, pl.col("status") == "failed")


@metric("Unfinished downloads", "share", None, distribution=False, of_downloads=True)
def unfinished_rate(period: Period) -> pl.DataFrame:
    return grouped(period.downloads, pl.col("status").is_in(OPEN))


@metric("Downloads over conflux", "share", None, distribution=False)
def conflux_share(period: Period) -> pl.DataFrame:
    return grouped(period.downloads.drop_nulls("circuit"), pl.col("circuit2").is_not_null())


@metric("Fairness (Jain's index)", "index", "higher", distribution=False)
def fairness(period: Period) -> pl.DataFrame:
    complete, received = pl.col("status") == "complete", pl.col("received")
    # Without heartbeats, a client that finished nothing is taken to have received nothing.
    rows = _with_a_rate(period).filter(received.is_not_null() | ~complete.any().over("host"))
    # Nor may it have logged the size that it was waiting for.
    sizes = period.completed.select("workload", own="group").unique()
    unknown = rows.filter(pl.col("size").is_null(), ~complete.any().over("host"))
    guessed = unknown.join(sizes, on="workload").with_columns(group="own").drop("own")
    rate = pl.col("rate")
    clients = pl.concat([rows, rows.with_columns(group="workload"), guessed])
    rates = clients.group_by("group", "host", maintain_order=True).agg(
        rate=received.sum() / pl.col("watched").sum()
    )
    index = rates.group_by("group").agg(value=rate.sum() ** 2 / (pl.len() * (rate**2).sum()))
    return index.filter(pl.col("value").is_finite())
