"""Labels and chosen seeds: what a file may say, and that a label binds no run."""

from pathlib import Path

import pytest
import yaml

from torquic.errors import InputError
from torquic.experiment import labels
from torquic.experiment.load import load
from torquic.runs import plan

LABELLED = """
variants:
  kist: {label: Tor today}
  quic: {label: 'QUIC: 100% & more'}
  tuned: {base: quic}
sweep:
  network.loss: {values: [0, 1%], label: Loss}
"""
PLAIN = "variants: {kist: , quic: , tuned: {base: quic}}\nsweep: {network.loss: [0, 1%]}"


@pytest.fixture
def read(tmp_path):
    def call(text, *arguments):
        whole = text if "workload:" in text else "workload: {web: {clients: 1}}\n" + text
        (tmp_path / "x.yaml").write_text(whole)
        return load(str(tmp_path / "x.yaml"), *arguments)

    return call


def test_labels_change_no_run_are_not_inherited_and_load_again(read):
    study = read(LABELLED)
    assert (study.points, study.resolved) == (read(PLAIN).points, read(PLAIN).resolved)
    assert study.labels == {
        "variants.kist": "Tor today",
        "variants.quic": "QUIC: 100% & more",
        "sweep.network.loss": "Loss",
    }
    written = labels.written(study.resolved, study.labels)
    assert written["sweep"] == {"network.loss": {"label": "Loss", "values": ["0", "1%"]}}
    assert read(yaml.safe_dump(written, sort_keys=False)) == study


def test_labels_follow_the_command_line(read):
    settings = ["variants.quic.label=a: b, #1", "sweep.network.loss=[2%]"]
    assert read(LABELLED, settings, "quic").labels == {
        "variants.quic": "a: b, #1",
        "sweep.network.loss": "Loss",
    }
    assert "sweep.network.loss" not in read(LABELLED, ["network.loss=0"]).labels
    assert read(PLAIN, ["sweep.network.loss.label=L"]).labels == {"sweep.network.loss": "L"}
    with pytest.raises(InputError, match="did you mean 'quic'"):
        read(PLAIN, ["variants.qiuc.label=Q"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("variants: {kist: {label: }}", "variants.kist.label: expected one line"),
        ("variants: {kist: {label: [a]}}", "expected one line"),
        ('variants: {kist: {label: "a\\nb"}}', "expected one line"),
        ('variants: {kist: {label: "a\\eb"}}', "expected one line"),
        (f"variants: {{kist: {{label: {'x' * 61}}}}}", "1 to 60 characters"),
        ("variants: {kist: {label: A}, quic: {label: A}}", "both kist and quic 'A'"),
        ("variants: {kist: {label: quic}, quic: }", "both kist and quic 'quic'"),
        ("sweep: {network.loss: {label: Loss}}", r"values: \[1, 2\], label"),
        ("sweep: {network.loss: {values: [0], lable: Loss}}", r"values: \[1, 2\], label"),
        ("seeds: 105-101", "write 101-105"),
        ("seeds: 0-3", "first_seed: 0 is out of range"),
    ],
)
def test_a_bad_label_or_range_is_refused(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_a_range_names_the_seeds(read):
    for study in (read("seeds: 101-103"), read("first_seed: 7", (), None, "101..103")):
        assert [run.seed for run in plan.runs(study) if run.name == "kist"] == [101, 102, 103]


def test_a_new_label_resumes_with_no_new_run(simulate):
    assert simulate("--set", "variants.kist.label=Old").returncode == 0
    manifest = Path("out/kist/seed-1/manifest.json").read_text()
    assert "Keeping 1 complete" in simulate("--set", "variants.kist.label=New").stdout
    assert Path("out/kist/seed-1/manifest.json").read_text() == manifest
    clash = simulate("--variants", "vanilla", "--set", "variants.vanilla.label=New")
    assert (clash.returncode, "both kist and vanilla" in clash.stderr) == (2, True)
    assert load("out/experiment.yaml").labels == {"variants.kist": "New"}
    assert not Path("out/.attempts").exists()


def test_the_primary_endpoint_may_change_and_outlives_a_choice_of_variants(simulate):
    side = "--set", "primary.statistic=p90"
    assert simulate("--set", "primary.variant=kist").returncode == 0
    assert simulate("--variants", "vanilla", *side).returncode == 0
    primary = load("out/experiment.yaml").resolved["primary"]
    assert primary == {"variant": "kist", "statistic": "p90"}
    assert load("out/experiment.yaml", (), "vanilla").resolved["primary"] == {"statistic": "p90"}


def test_several_primary_variants_outlive_a_choice_of_one(simulate):
    both = "--set", "primary.variant=[kist, vanilla]"
    assert simulate("--variants", "kist,vanilla", *both).returncode == 0
    assert simulate("--variants", "vanilla", "--set", "primary.variant=vanilla").returncode == 0
    assert load("out/experiment.yaml").resolved["primary"] == {"variant": ["kist", "vanilla"]}
    assert load("out/experiment.yaml", (), "kist").resolved["primary"] == {"variant": "kist"}
