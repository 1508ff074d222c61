"""The primary endpoint, classes, pages, sweep points and load over time."""

import numpy as np
import pytest
import yaml
from scipy import stats

from tests.analysis import synthetic as s
from torquic_analysis import AnalysisError, load
from torquic_analysis.formats.primary import Primary
from torquic_analysis.stats import primary, timeline

RATIOS = [0.8, 0.9, 0.85]


def describe(root, **keys):
    (root / "experiment.yaml").write_text(yaml.safe_dump({"variants": ["kist", "quic"]} | keys))


@pytest.mark.parametrize(
    ("given", "tcp", "quic", "sides"),
    [
        ({}, ["vanilla", "kist"], ["quic-bbr", "quic"], (["quic"], "kist")),
        ({}, ["mine", "other"], ["quic-bbr"], (["quic-bbr"], "mine")),
        ({}, ["kist", "kist-global"], [], (["kist-global"], "kist")),
        ({}, [], ["quic", "quic-bbr"], (["quic-bbr"], "quic")),
        ({}, ["kist"], [], (["kist"], None)),
        ({"variant": "kist"}, ["vanilla", "kist"], ["quic"], (["kist"], "vanilla")),
        ({"baseline": "quic"}, ["kist"], ["quic", "quic-bbr"], (["quic-bbr"], "quic")),
        ({"variant": ["kist", "quic", "kist"]}, ["kist", "b"], ["quic"], (["kist", "quic"], "b")),
    ],
)
def test_the_default_sides(given, tcp, quic, sides):
    assert Primary(**given).sides(tcp, quic) == sides


def test_the_primary_endpoints_width(tmp_path):
    for seed, ratio in enumerate(RATIOS, 1):
        s.write_timed(tmp_path, "kist", seed, [seed, 4 * seed])
        s.write_timed(tmp_path, "quic", seed, [seed, 4 * seed * ratio**2])
    (found,) = primary.widths(tmp_path, 0.05)
    low, high = np.exp(stats.ttest_1samp(np.log(RATIOS), 0).confidence_interval())
    assert (found.name, found.seeds) == ("geomean of ttlb (web), quic against kist", 3)
    assert (found.low, found.high) == pytest.approx((low, high))
    assert (found.half_width, found.seeds_needed) == (pytest.approx((high / low) ** 0.5 - 1), 9)
    assert (tmp_path / "quic/seed-3/tables/index.json").is_file()
    (alone,) = primary.widths(tmp_path / "kist")
    assert (alone.ratio, alone.half_width) == (None, pytest.approx(4.3027 / 3**0.5 / 2, 1e-4))


def test_several_primary_variants_are_corrected_only_for_each_other(tmp_path):
    for seed, ratio in enumerate(RATIOS, 1):
        for variant, factor in (("kist", 1), ("quic", ratio), ("mine", ratio**2 / 2)):
            s.write_timed(tmp_path, variant, seed, [seed * factor, 4 * seed * factor])
    describe(tmp_path, variants=["kist", "quic", "mine"], primary={"variant": ["quic", "mine"]})
    assert [found.variant for found in primary.widths(tmp_path)] == ["quic", "mine"]
    rows = load(tmp_path).comparison().filter("primary").sort("p_value")
    assert rows["variant", "baseline"].rows() == [("mine", "kist"), ("quic", "kist")]
    assert rows["p_adjusted"][0] == pytest.approx(2 * rows["p_value"][0])


def test_an_endpoint_that_the_runs_lack_is_named(tmp_path):
    s.write_run(tmp_path)
    describe(tmp_path, primary={"metric": "ttfb", "statistic": "p90"})
    assert primary.widths(tmp_path)[0].name == "p90 of ttfb (web), kist"
    for asked in ({"group": "mobile"}, {"baseline": "quic"}, {"metric": "page_load"}):
        describe(tmp_path, primary=asked)
        with pytest.raises(AnalysisError, match=f"primary.{min(asked)}: these runs have no"):
            primary.widths(tmp_path)
    assert "The default endpoint is shown" in load(tmp_path).warnings[-1]


def test_a_named_class_is_a_group_in_every_metric_of_clients(tmp_path):
    cell = s.cell(0, 20)
    cell["mobileclient1"] = cell.pop("webclient1")
    clients = {"mobileclient1": [s.download(0, 50, 3), s.heartbeat(50, 1, 900)]}
    clients |= {"filmclient1": [s.download(0, 50)]}
    players = {"film": {"segments": 1, "segment_s": 4, "buffer_s": 4}}
    run = s.write_run(tmp_path, clients=clients, cells=[cell], players=players)
    (run / "shadow.config.yaml").write_text(s.CONFIG.replace("webclient", "mobileclient"))
    describe(tmp_path, workload={"classes": {"film": {"kind": "video"}, "mobile": {"kind": "web"}}})
    results = load(tmp_path)
    own = results.summary().filter(group="mobile", statistic="mean")
    expected = {"ttlb": 3, "client_goodput": 10, "circuit_congestion": 0.0066, "fairness": 1}
    expected |= {"circuit_build": 0.75, "circuit_rtt": 0.249, "link_delay": 0.002}
    found = dict(own["metric", "value"].rows())
    assert {name: found[name] for name in expected} == pytest.approx(expected)
    assert results.samples("join_time", "film")["value"].item() == 1.5
    study = results._study
    assert (study.classes, study.primary.group) == (["film", "mobile"], "mobile")
    assert study.kind("mobile-320KiB") == "web"


def test_a_page_loads_when_its_last_object_has(tmp_path):
    def page(first, start, ends, **last):
        return [
            s.download(
                first + n,
                start + end,
                end - 0.5 - n / 10,
                size=1000 + n,
                action=f"stream0-object{n}of3",
                **(last if n == 2 else {}),
            )
            for n, end in enumerate(ends)
        ]

    first = [*page(0, 9, [2, 3, 4]), *page(3, 20, [1, 5, 3]), *page(6, 30, [1, 2, 3], error="READ")]
    clients = {
        "pageclient1": [*first, *page(9, 40, [1, 2, 3]), s.heartbeat(80, 13)],
        "pageclient2": [*page(0, 90, [1, 2]), s.heartbeat(92, 3)],
    }
    s.write_run(tmp_path, clients=clients)
    results = load(tmp_path)
    samples = results.samples("page_load", "page")["value", "censored"].rows()
    assert samples == [(5, False), (60, True), (3, False), (20, True), (10, True)]
    assert results.groups("ttlb") == ["all", "page", "page-mixed"]
    assert results._study.primary.metric == "page_load"


def test_points_are_compared_and_a_run_may_stand_for_several(tmp_path):
    points = [{"cc": name} for name in ("reno", "bbr")]
    for seed in (1, 2):
        s.write_timed(tmp_path, "kist", seed, [4 * seed], points=points)
        for point, time in zip(points, (2, 1), strict=True):
            s.write_timed(tmp_path, "quic", seed, [time * seed], sweep=point)
    describe(tmp_path, seeds=2, sweep={"cc": ["reno", "bbr"]})
    results = load(tmp_path)
    what = {"metric": "ttlb", "group": "web", "statistic": "geomean"}
    ratios = results.comparison().filter(**what)["cc", "ratio"].rows()
    assert ratios == [("reno", pytest.approx(0.5)), ("bbr", pytest.approx(0.25))]
    between = results._study.between().filter(**what)
    names = ["variant", "baseline", "key", "cc", "baseline_at", "verdict"]
    assert between[names].rows() == [("quic", "quic", "cc", "bbr", "reno", "better")]
    assert not any("experiment.yaml" in text or "differ" in text for text in results.warnings)


def test_load_that_is_still_climbing_is_reported(tmp_path):
    run = s.write_run(tmp_path, load=0)
    lines = (f"stats {s.at(t)} bytes_written={1000 * t * t}\n" for t in range(100))
    s.write(run, "relay1guard", "telemetry.log", "torquic-telemetry 1\n" + "".join(lines))
    results = load(tmp_path)
    assert any(text.startswith("load was still climbing") for text in results.warnings)
    assert results._study.throughput(()).filter(time_s=5)["value"].item() == 9000


def test_steady_load_is_seldom_called_climbing():
    noise = np.random.default_rng(1).normal(1, 0.3, (200, 80))
    assert sum(bool(timeline.shortfall(rates)) for rates in noise) <= 8
    ramp = np.minimum(1, np.arange(80) / 20)
    assert sum(bool(timeline.shortfall(rates * ramp)) for rates in noise) >= 190
