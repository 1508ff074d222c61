"""The committed artefact of our own study, and what the manual quotes from it."""

from pathlib import Path

import polars as pl
import pytest

from torquic.experiment import paper
from torquic_analysis import analyze, load

ROOT = Path(__file__).parents[2]
HEADLINE = ROOT / "analysis" / "data" / "headline.tar.gz"


@pytest.fixture(scope="module")
def redrawn(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", "")  # no Shadow and no tor
        return analyze(HEADLINE, tmp_path_factory.mktemp("headline") / "redrawn").out


def test_it_is_small_enough_to_commit():
    assert HEADLINE.stat().st_size < 10_000_000


def test_it_draws_the_cdfs(redrawn):
    drawn = {path.stem for path in redrawn.glob("figures/*.pdf")}
    assert {"ttfb", "ttlb-web-320KiB", "congestion", "goodput"} <= drawn


@pytest.mark.parametrize("variant", ["quic", "quic-fast"])
@pytest.mark.parametrize("page", ["README.md", "docs/results.md"])
def test_the_manual_quotes_its_primary_endpoint(redrawn, page, variant):
    rows = pl.read_csv(redrawn / "comparison.csv").filter("primary", variant=variant)
    quoted = "{:.3f} [{:.3f}, {:.3f}]".format(*rows["ratio", "ratio_low", "ratio_high"].row(0))
    assert quoted in (ROOT / page).read_text()


def test_the_seed_that_was_left_out_is_kept_and_quoted():
    rows = load(HEADLINE.with_name("unbalanced.tar.gz")).comparison(baseline="kist")
    own = rows.filter(metric="ttlb", group="web", statistic="geomean", variant="quic-fast")
    assert f"took {own['ratio'].item():.2f} of" in (ROOT / "docs/results.md").read_text()


def test_every_planned_comparison_is_listed():
    keys = ("part", "metric", "group", "statistic", "variant", "baseline")
    planned = [tuple(getattr(claim, key) for key in keys) for claim in paper.read("torquic").claims]
    assert pl.read_csv(HEADLINE.with_name("claims.csv")).select(keys).rows() == planned
