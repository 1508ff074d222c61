"""When a difference may not be put down to the variant: controllers, stalls and unlike runs."""

from collections import Counter
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from torquic_analysis.formats.manifest import Manifest
from torquic_analysis.formats.runs import Run
from torquic_analysis.stats import checks, claims, comparison, series, stalls
from torquic_analysis.stats.endpoint import Endpoint
from torquic_analysis.stats.measure import reduced
from torquic_analysis.stats.metrics import METRICS

TIMES = 3 * stats.lognorm.ppf(np.linspace(0.0005, 0.9995, 1000), 0.3)


def run(variant, seed=1, settings=None, **manifest):
    quic = variant.startswith("quic")
    known = {"engine": "shadow", "tcp_controller": "reno", "link_controller": "reno"}
    known |= {"tcp_stall_share": 0} | manifest
    settings = {"transport": "quic" if quic else "tls"} | (settings or {})
    return Run(
        Path(),
        Manifest(status="complete", variant=variant, seed=seed, variant_settings=settings, **known),
    )


def measured(run, values, metric="ttlb"):
    return reduced(run, METRICS[metric], "all", values)


def both(sides, metric="ttlb", seeds=3):
    """Series for variants given as name: (values, share of stalls), on networks that differ."""
    return series.collect(
        measured(run(name, seed, tcp_stall_share=share), values * (1 + seed / 100), metric)
        for name, (values, share) in sides.items()
        for seed in range(seeds)
    )


def rows(found):
    return {row["statistic"]: row for row in comparison.compare(found, 0.05)}


def study_of(found):
    return SimpleNamespace(point=lambda _: (), select=lambda *_: found)


def judged(found, **claim):
    return claims.judge(claims.Claim(part="main", metric="ttlb", **claim), study_of(found))


@pytest.mark.parametrize(
    ("tcp", "quic", "named"),
    [
        ("reno", {}, None),
        (None, {}, None),
        ("reno", {"link_controller": "bbr2"}, "bbr2, against TCP reno"),
        ("cubic", {}, "reno, against TCP cubic"),
        ("cubic", {"link_controller": "cubic"}, "cubic, against TCP cubic"),
        ("bbr", {"link_controller": "bbr2"}, "bbr2, against TCP bbr"),
        ("reno", {"settings": {"hystart": True}}, "reno with HyStart, against TCP reno"),
        ("reno", {"relays": {"relay1": {"hystart": "1"}}}, "reno with HyStart, against TCP reno"),
    ],
)
def test_only_reno_on_both_sides_is_matched(tcp, quic, named):
    runs = [run("kist", tcp_controller=tcp), run("quic", tcp_controller=tcp, **quic)]
    found = series.collect(measured(each, TIMES) for each in runs)
    note = "congestion control differs" if named else None
    assert rows(found)["mean"]["note"] == note
    assert (judged(found, variant="quic", baseline="kist").note or None) == note
    said = [text for text in checks.caveats(runs) if f"quic uses quiche's {named} in kist" in text]
    assert len(checks.caveats(runs)) == len(said) == bool(named)


def test_controllers_within_one_transport_are_the_variable_and_not_a_caveat():
    assert checks.caveats([run("quic"), run("quic-cubic", link_controller="cubic")]) == []
    assert checks.caveats([run(name, tcp_controller="cubic") for name in ("vanilla", "kist")]) == []


@pytest.mark.parametrize(
    ("sides", "verdict"),
    [
        ({"kist": (TIMES, 0.12), "quic": (0.9 * TIMES, 0)}, "inconclusive"),
        ({"kist": (TIMES, 0.04), "quic": (0.9 * TIMES, 0)}, "better"),
        ({"kist": (TIMES, None), "quic": (0.9 * TIMES, None)}, "better"),
        # The winner's stalls only hide some of its lead.
        ({"kist": (TIMES, 0), "quic": (0.9 * TIMES, 0.12)}, "better"),
        ({"kist": (0.9 * TIMES, 0), "quic": (TIMES, 0.12)}, "inconclusive"),
        ({"vanilla": (TIMES, 0.12), "kist": (0.9 * TIMES, 0.12)}, "better"),
        ({"vanilla": (TIMES, 0.12), "kist": (0.9 * TIMES, 0)}, "inconclusive"),
        ({"kist": (TIMES, 0.12), "quic": (TIMES, 0)}, "inconclusive"),
        ({"kist": (TIMES, 0.01), "quic": (TIMES, 0)}, "no difference"),
    ],
)
def test_a_difference_that_stalls_could_explain_gets_no_verdict(sides, verdict):
    found, (baseline, variant) = both(sides), sides
    row, note = rows(found)["mean"], stalls.NOTE if verdict == "inconclusive" else None
    assert (row["verdict"], row["note"]) == (verdict, note)
    finding = judged(found, variant=variant, baseline=baseline, statistic="mean")
    assert (finding.verdict, finding.note or None) == (verdict.replace("better", "lower"), note)


def test_stalls_explain_lost_goodput_and_a_single_seeds_difference():
    rates = 1e6 / TIMES
    for share, verdict in [(0.12, "inconclusive"), (0.04, "one seed: no interval")]:
        found = both({"kist": (rates, share), "quic": (1.1 * rates, 0)}, "goodput", seeds=1)
        assert rows(found)["mean"]["verdict"] == verdict
    assert "--engine kernel" in stalls.NOTE


def test_a_few_stalls_explain_a_tail_but_not_the_median():
    stalled = TIMES + 4 * (np.arange(1000) % 50 == 0)
    share = 1 - TIMES.sum() / stalled.sum()
    found = rows(both({"kist": (stalled, share), "quic": (0.8 * TIMES, 0)}))
    assert found["p50"]["verdict"] == found["mean"]["verdict"] == "better"
    found = rows(both({"kist": (stalled, share), "quic": (TIMES, 0)}))
    assert -found["p99"]["relative_difference"] > 5 * share
    assert found["p99"]["verdict"] == "inconclusive"


@given(st.integers(0, 999), st.floats(0.002, 0.3), st.floats(0.5, 30), st.booleans())
def test_the_reach_of_stalls_covers_what_they_did(seed, hit, length, slowest):
    random = np.random.default_rng(seed)
    times = np.sort(random.lognormal(1, 0.5, 2000))
    order = np.arange(2000)[::-1] if slowest else random.permutation(2000)
    stalled = times + length * (order < hit * 2000)
    before, after = (measured(run("kist"), values) for values in (times, stalled))
    for name in ("p50", "p90", "p99", "mean", "geomean"):
        reach = stalls.reach(after, name, 1 - times.sum() / stalled.sum(), -1)
        assert after.statistic(name) - reach <= before.statistic(name) * 1.01


@pytest.mark.parametrize(
    ("claim", "share", "verdict"),
    [
        ({"baseline": "kist", "at_most": -0.25}, 0.02, "met"),
        ({"baseline": "kist", "at_most": -0.25}, 0.08, "inconclusive"),
        ({"baseline": "kist", "published": -0.3}, 0.02, "reproduced"),
        ({"baseline": "kist", "published": -0.3}, 0.2, "inconclusive"),
        ({"baseline": "kist", "at_most": -0.5}, 0.2, "missed"),
        ({"variant": "kist", "published": 2.5}, 0.02, "not reproduced"),
        ({"variant": "kist", "published": 2.5}, 0.2, "inconclusive"),
    ],
)
def test_a_claim_stands_only_if_it_would_without_the_stalls(claim, share, verdict):
    found = both({"kist": (TIMES, share), "quic": (0.7 * TIMES, 0)})
    finding = judged(found, statistic="mean", **{"variant": "quic"} | claim)
    assert (finding.verdict, stalls.NOTE in finding.note) == (verdict, verdict == "inconclusive")


@pytest.mark.parametrize("variant", ["kist", "quic"])
def test_only_a_large_share_of_stalls_is_a_caveat(variant):
    shares = [None, 0.049, 0.05, 0.3]
    runs = [run(variant, seed, tcp_stall_share=share) for seed, share in enumerate(shares)]
    (caveat,) = checks.caveats(runs)
    assert caveat.endswith(f"use --engine kernel ({variant}/seed-2, {variant}/seed-3)")


def test_stalls_that_were_not_measured_are_a_caveat_between_transports_under_shadow():
    def caveats(*variants, **manifest):
        return checks.caveats([run(name, tcp_stall_share=None, **manifest) for name in variants])

    (caveat,) = caveats("kist", "quic")
    assert caveat.endswith("were not measured, and could explain a difference (kist/seed-1)")
    assert caveats("vanilla", "kist") == caveats("kist", "quic", engine="kernel") == []


def test_unlike_runs_get_welchs_interval_over_all_their_seeds():
    values = {"kist": [1, 5, 9, 4], "quic": [0.9, 4.9, 8.9]}
    found = series.collect(
        measured(
            replace(
                run(name, seed), unlike={other: ["relays"] for other in values.keys() - {name}}
            ),
            np.full(10, value),
        )
        for name, own in values.items()
        for seed, value in enumerate(own)
    )
    row, test = rows(found)["p50"], stats.ttest_ind(values["quic"], values["kist"], equal_var=False)
    assert (row["ci_low"], row["ci_high"]) == pytest.approx(test.confidence_interval())
    logs = stats.ttest_ind(np.log(values["quic"]), np.log(values["kist"]), equal_var=False)
    assert [row["ratio_low"], row["ratio_high"]] == pytest.approx(
        np.exp(logs.confidence_interval())
    )
    assert (row["verdict"], row["p_value"]) == ("inconclusive", pytest.approx(logs.pvalue))
    finding = judged(found, variant="quic", baseline="kist")
    assert finding.high == pytest.approx(row["ratio_high"] - 1)
    assert finding.note == "unpaired: the networks or workloads differ"
    assert row["note"].endswith(finding.note)


def with_ratios(ratios, failed=None):
    """`quic` takes these multiples of `kist`'s times, and the variant `failed` loses a tenth."""
    return series.collect(
        replace(
            measured(run(name, seed), TIMES * (ratio if name == "quic" else 1)),
            downloads=Counter(complete=9, failed=name == failed),
        )
        for name in ("kist", "quic")
        for seed, ratio in enumerate(ratios)
    )


@pytest.mark.parametrize(
    ("ratios", "precision", "failed", "verdict"),
    [
        ([0.99, 1, 1.01], 0.05, None, "no difference"),
        ([0.99, 1, 1.01], 0.02, None, "inconclusive"),
        ([0.9, 1, 1.1], 0.05, None, "inconclusive"),
        ([0.99, 1, 1.01], 0.05, "quic", "inconclusive"),
        ([0.99, 1, 1.01], 0.05, "kist", "inconclusive"),
    ],
)
def test_no_difference_needs_an_interval_inside_the_margin(ratios, precision, failed, verdict):
    found = comparison.compare(with_ratios(ratios, failed), precision)
    assert {row["verdict"] for row in found} == {verdict}


@pytest.mark.parametrize(
    ("target", "failed", "verdict"),
    [
        ({"published": -0.3}, None, "reproduced"),
        ({"published": -0.3}, "quic", "inconclusive"),
        ({"published": -0.3}, "kist", "reproduced"),
        ({"at_most": -0.2}, "quic", "inconclusive"),
        ({"at_most": -0.5}, "quic", "missed"),
        ({}, "quic", "inconclusive"),
    ],
)
def test_a_claim_cannot_be_won_by_losing_downloads(target, failed, verdict):
    found = with_ratios([0.69, 0.7, 0.71], failed)
    assert judged(found, variant="quic", baseline="kist", **target).verdict == verdict


def test_claims_are_corrected_for_their_number():
    ratios = {"narrow": [0.88, 0.92, 0.94], "wide": [0.8, 1, 1.25]}
    studies = {part: study_of(with_ratios(own)) for part, own in ratios.items()}
    narrow, wide = (
        claims.Claim(part=part, metric="ttlb", variant="quic", baseline="kist") for part in ratios
    )
    assert claims.judge_all([narrow], studies)[0].verdict == "lower"
    among_many = claims.judge_all([narrow, *[wide] * 9], studies)[0]
    assert (among_many.verdict, among_many.note) == ("inconclusive", "could be chance")


def test_the_primary_endpoint_is_not_corrected_for_the_other_rows():
    noise = [replace(one, group=f"g{n}") for n in range(9) for one in with_ratios([0.8, 1, 1 + n])]
    found = [*with_ratios([0.88, 0.92, 0.94]), *noise]
    endpoint = Endpoint("ttlb", "all", "geomean", ["quic"], "kist", True)
    rows = comparison.compare(found, 0.05, None, endpoint.matches)
    verdicts = {(row["primary"], row["verdict"]) for row in rows}
    assert verdicts == {(True, "better"), (False, "inconclusive")}


def test_any_variant_can_be_the_baseline():
    (row, *_) = comparison.compare(with_ratios([0.5, 0.5]), 0.05, "quic")
    assert (row["variant"], row["baseline"], row["ratio"]) == ("kist", "quic", pytest.approx(2))
