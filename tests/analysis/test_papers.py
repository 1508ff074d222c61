"""Verdicts on published claims."""

import numpy as np
import polars as pl
import pytest
from scipy import stats

from tests.analysis.synthetic import download, write_run, write_timed
from torquic_analysis import AnalysisError, load
from torquic_analysis.figures.papers import Plot
from torquic_analysis.report.papers import report
from torquic_analysis.stats.claims import Claim, verdict
from torquic_analysis.stats.metrics import METRICS
from torquic_analysis.stats.series import Series

WHAT = {"part": "main", "metric": "ttlb", "variant": "quic"}
CHANGE = {"baseline": "kist"}


@pytest.mark.parametrize(
    ("target", "interval", "expected"),
    [
        (CHANGE | {"published": -0.3}, (-0.39, -0.21), "reproduced"),
        (CHANGE | {"published": -0.3}, (-0.5, -0.1), "inconclusive"),
        (CHANGE | {"published": -0.8}, (-0.9, -0.07), "inconclusive"),
        (CHANGE | {"published": -0.3}, (-0.7, 0.1), "inconclusive"),
        (CHANGE | {"published": -0.3}, (-0.25, -0.05), "inconclusive"),
        (CHANGE | {"published": -0.3}, (-0.15, -0.05), "not reproduced"),
        (CHANGE | {"published": -0.3}, (-0.8, -0.6), "not reproduced"),
        ({"published": 2}, (2.0, 2.2), "reproduced"),
        ({"published": 2}, (1.7, 2.3), "inconclusive"),
        ({"published": 2}, (1, 3), "inconclusive"),
        ({"published": 2}, (2.3, 2.4), "not reproduced"),
        (CHANGE | {"at_most": -0.25}, (-0.4, -0.3), "met"),
        (CHANGE | {"at_most": -0.25}, (-0.4, -0.2), "inconclusive"),
        (CHANGE | {"at_most": -0.25}, (-0.2, -0.1), "missed"),
        (CHANGE | {"at_least": 0}, (-0.2, -0.1), "missed"),
        (CHANGE, (-0.2, -0.1), "lower"),
        (CHANGE, (-0.2, 0.1), "inconclusive"),
        (CHANGE, (-0.04, 0.04), "no difference"),
    ],
)
def test_verdicts(target, interval, expected):
    assert verdict(Claim(**WHAT, **target), *interval) == expected


def test_a_report_pairs_seeds_and_says_what_was_not_run(tmp_path):
    for seed, (kist, quic) in enumerate([(2, 1.4), (4, 2.88), (6, 4.08)], 1):
        write_timed(tmp_path / "main", "kist", seed, [kist] * 9, failed=1)
        write_timed(tmp_path / "main", "quic", seed, [quic] * 9, failed=1)
    claims = [
        Claim(**WHAT, **CHANGE, published=-0.3),
        Claim(**WHAT, statistic="min", at_least=1.5),
        Claim(**WHAT, published=3),
        Claim(**WHAT | {"part": "other"}, published=1),
    ]
    report(tmp_path, "A paper", claims, {"figure-1": Plot(part="main", panels=["ttlb"])})
    rows = pl.read_csv(tmp_path / "claims.csv")
    assert rows["verdict"].to_list() == ["reproduced", "missed", "inconclusive", "no data"]
    logs = stats.ttest_1samp(np.log([0.7, 0.72, 0.68]), 0).confidence_interval()
    assert rows.select("ci_low", "ci_high").row(0) == pytest.approx(np.expm1(logs))
    assert rows["value"][1] == 1.4
    assert rows["note"][0].startswith("quic lost 10% of its downloads")
    assert {path.name for path in tmp_path.glob("figures/*.png")} == {"figure-1.png", "claims.png"}


def test_a_change_in_each_seeds_least_value_has_an_interval(tmp_path):
    for seed, least in enumerate([1.0, 1.1, 1.2], 1):
        write_timed(tmp_path / "main", "kist", seed, [2, 9])
        write_timed(tmp_path / "main", "quic", seed, [least, 9])
    found = report(tmp_path, "A paper", [Claim(**WHAT, **CHANGE, statistic="min")], {}).findings
    logs = stats.ttest_1samp(np.log([0.5, 0.55, 0.6]), 0).confidence_interval()
    assert found.select("ci_low", "ci_high").row(0) == pytest.approx(np.expm1(logs))


def test_a_time_has_no_interval_below_zero(tmp_path):
    for seed, time in enumerate([1, 2, 9], 1):
        write_timed(tmp_path / "main", "quic", seed, [time] * 9)
    found = report(tmp_path, "A paper", [Claim(**WHAT, published=3)], {}).findings
    high = stats.ttest_1samp([1, 2, 9], 0).confidence_interval().high
    assert found.select("ci_low", "ci_high").row(0) == pytest.approx((0, high))


def test_a_report_without_results_is_refused(tmp_path):
    with pytest.raises(AnalysisError, match="holds no results"):
        report(tmp_path, "A paper", [Claim(**WHAT)], {})


def test_each_client_counts_once_in_client_ttlb(tmp_path):
    busy = [download(n, 50, ttlb) for n, ttlb in enumerate([1, 1, 1, 1, 9])]
    write_run(tmp_path, clients={"webclient1": busy, "webclient2": [download(0, 50, 5)]})
    assert sorted(load(tmp_path).samples("client_ttlb")["value"]) == [1, 5]


def write_ratios(folder, variant, ratios, **options):
    for seed, ratio in enumerate(ratios, 1):
        write_timed(folder, variant, seed, [seed * ratio] * 9, **options)


def test_a_primary_claim_is_not_corrected_for_the_others(tmp_path):
    write_ratios(tmp_path / "main", "kist", [1, 1, 1])
    write_ratios(tmp_path / "main", "quic", [0.87, 0.9, 0.93])
    write_ratios(tmp_path / "main", "same", [0.7, 1, 1.4])
    others = [Claim(**WHAT | {"variant": "same"}, **CHANGE)] * 9
    claims = [Claim(**WHAT, **CHANGE, primary=True), Claim(**WHAT, **CHANGE), *others]
    rows = report(tmp_path, "A paper", claims, {}).findings
    assert rows["verdict"].to_list()[:2] == ["lower", "inconclusive"]
    assert rows["note"][1] == "could be chance"


def test_the_map_has_each_outcome_in_its_cell(tmp_path):
    ratios = {"a": [0.5, 0.51, 0.52], "b": [0.99, 1, 1.01], "c": [2, 2.1, 2.2], "d": [0.5, 1, 2]}
    for part, own in ratios.items():
        write_ratios(tmp_path / part, "kist", [1, 1, 1])
        write_ratios(tmp_path / part, "quic", own)
    claims = [Claim(**WHAT | {"part": part}, **CHANGE, cell=("slow", part)) for part in "abcde"]
    report(tmp_path, "A paper", claims, {})
    cells = pl.read_csv(tmp_path / "figures/map.csv")
    assert cells["outcome"].to_list() == ["wins", "ties", "loses", "undecided", "undecided"]
    assert cells["ratio"].to_list()[:4] == pytest.approx([0.51, 1, 2.1, 1], rel=1e-3)


def test_a_baseline_may_be_at_another_case(tmp_path):
    write_ratios(tmp_path / "main", "kist", [1, 1, 1], sweep={"case": "reno"})
    write_ratios(tmp_path / "main", "kist", [0.5, 0.5, 0.5], sweep={"case": "bbr"})
    where = {"variant": "kist", "at": {"case": "bbr"}, "baseline_at": {"case": "reno"}}
    (row,) = report(tmp_path, "A paper", [Claim(**WHAT | where, **CHANGE)], {}).findings.to_dicts()
    assert row["claim"] == "main case=bbr: ttlb p50, kist vs kist case=reno"
    assert (row["value"], row["verdict"]) == (pytest.approx(-0.5), "lower")


@pytest.mark.parametrize(
    ("metric", "expected"),
    [
        ("ttlb", (0, 5.582)),
        ("latency_roc", (0, 1)),
        ("throughput_peak", (-1, 1)),
        ("throughput_score", (-1, 1)),
        ("latency_score", (-4.582, 5.582)),
    ],
)
def test_an_interval_is_cut_to_what_its_quantity_can_be(metric, expected):
    found = Series("quic", (), METRICS[metric], "all", []).estimate([0.1, 0.9])
    assert (found["ci_low"], found["ci_high"]) == pytest.approx(expected, abs=1e-3)
