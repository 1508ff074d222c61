"""`--torperf`: our perf clients against the live network."""

import json

import polars as pl
import pytest

from tests.analysis.synthetic import download, write_run
from torquic_analysis import AnalysisError, analyze, pack

WITH_SETUP = 2.5


@pytest.fixture
def perf_run(tmp_path, no_figures):
    lines = [download(n, 50, 2, size=51200) for n in range(10)]
    return write_run(tmp_path / "results", clients={"perfclient1exit": lines}).parents[1]


def medians(results, path, metric="ttlb"):
    out = analyze([results], results.with_name("drawn"), torperf=path).out
    drawn = pl.read_csv(out / "figures/torperf.csv").filter(metric=metric, quantile=0.5)
    return dict(drawn.select("variant", "value").iter_rows())


@pytest.mark.shared("data/torperf-2019.json.xz")
def test_the_older_file_is_drawn_with_our_setup_as_it_has_its_own(perf_run, shared):
    found = medians(perf_run, shared / "data/torperf-2019.json.xz", "ttlb_with_setup")
    assert found == pytest.approx({"kist": WITH_SETUP, "live network": 1.23}, abs=0.005)


@pytest.mark.parametrize(
    ("pooled", "metric", "ours"), [({}, "ttlb_with_setup", WITH_SETUP), ({"ALL": [3]}, "ttlb", 2)]
)
def test_an_artefact_keeps_when_the_live_times_begin(perf_run, tmp_path, pooled, metric, ours):
    live = {"download_times": {"51200": [3]} | pooled, "daily_counts": {"day": {"requests": 1}}}
    (tmp_path / "live.json").write_text(json.dumps(live))
    (perf_run / "experiment.yaml").write_text("variants: [kist]")
    packed = pack(perf_run, tmp_path / "a.tar.gz", torperf=tmp_path / "live.json").path
    assert medians(packed, None, metric) == pytest.approx({"kist": ours, "live network": 3})


def test_todays_file_pools_its_sizes_and_times_parts_of_downloads(perf_run, tmp_path):
    times = {"ALL": [1, 3, 5, 0.5, 9], "10240": [0.5], "51200": [1, 3, 5], "1048576": [9]}
    (tmp_path / "live.json").write_text(json.dumps({"download_times": times, "daily_counts": {}}))
    assert medians(perf_run, tmp_path / "live.json") == {"kist": 2, "live network": 3}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{", "damaged"),
        ("{}", "download_times: Field required"),
        (json.dumps({"download_times": {"51200": ["slow"]}}), "download_times.51200.0"),
        (json.dumps({"download_times": {"big": [1]}}), "download_times.big"),
        (json.dumps({"download_times": {"1000": [1]}}), "no size that a perf client downloaded"),
        (json.dumps({"download_times": {"ALL": [1]}}), "no size that a perf client downloaded"),
    ],
)
def test_a_useless_file_is_refused(perf_run, tmp_path, text, message):
    (tmp_path / "live.json").write_text(text)
    with pytest.raises(AnalysisError, match=message):
        analyze([perf_run], torperf=tmp_path / "live.json")


@pytest.mark.parametrize("times", [{}, {"51200": [3]}])
def test_a_file_staged_for_the_experiment_is_drawn_unasked(perf_run, times):
    (perf_run / "experiment.yaml").write_text("variants: [kist]")
    staged = perf_run / ".networks/staged/tor_metrics_2024-05-01--2024-05-31.json"
    staged.parent.mkdir(parents=True)
    staged.write_text(json.dumps({"download_times": times}))
    analyze([perf_run])
    assert (perf_run / "figures/torperf.pdf").exists() == bool(times)
