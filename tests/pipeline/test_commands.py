"""The command line, as far as it goes without running a network."""

import fcntl
import resource
import subprocess

import pytest
import yaml

from torquic import build
from torquic.errors import InputError
from torquic.experiment.load import load
from torquic.runs import results

shadow = pytest.mark.needs("shadow", "tgen")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["tyo"], "unknown network 'tyo'; did you mean 'toy'?"),
        (["absent.yaml"], "absent.yaml: no such file"),
        (["."], "there is no shadow.config.yaml in it"),
        (["toy", "--set", "network.lsos=1%"], "unknown key 'lsos'; did you mean 'loss'?"),
        (["toy", "--set", "loss"], "expected KEY=VALUE"),
        (["toy", "--variants", "[red]kist"], "unknown variant '[red]kist'"),
        (["toy", "--seeds", "0"], "seeds: 0 is out of range"),
        (["toy", "--engine", "shadw"], "did you mean 'shadow'?"),
        *(
            pytest.param(["toy", "--set", setting], message, marks=shadow)
            for setting, message in [
                ("network.jitter=5 ms", "does not model jitter"),
                ("network.tcp_controller=cubic", "has only reno"),
                ("variants.tor=/bin/true", "not a working tor binary"),
                ("variants.tor=absent", "cannot run"),
                ("variants.torrc=Schedulrs KIST", "did you mean 'Schedulers'?"),
            ]
        ),
    ],
)
def test_bad_input_exits_2_and_writes_nothing(torquic, tmp_path, arguments, message):
    done = torquic("simulate", *arguments)
    assert (done.returncode, list(tmp_path.iterdir())) == (2, [])
    assert message in done.stderr


def test_a_missing_tool_is_named_with_its_guide(torquic, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "/nonexistent")
    monkeypatch.setenv("HOME", str(tmp_path))
    done = torquic("simulate", "toy", "--engine", "shadow")
    assert done.returncode == 2
    assert "shadow is not on PATH" in done.stderr
    assert "https://shadow.github.io" in done.stderr


@pytest.mark.needs("tgen")
def test_an_old_shadow_is_refused(torquic, tmp_path, monkeypatch):
    old = tmp_path / "shadow"
    old.write_text("#!/bin/sh\necho Shadow 3.2.0\n")
    old.chmod(0o755)
    monkeypatch.setenv("TORQUIC_SHADOW", str(old))
    done = torquic("simulate", "toy", "--engine", "shadow")
    assert done.returncode == 2
    assert "is version 3.2.0; install 3.3 or later" in done.stderr


def test_doctor_says_what_an_engine_lacks(torquic, monkeypatch):
    monkeypatch.setenv("TORQUIC_SHADOW", "/nonexistent")
    engines = torquic("doctor").stdout.partition("Engines")[2]
    assert "shadow       missing  TORQUIC_SHADOW is set to '/nonexistent'" in engines


def test_path_prints_only_the_path(torquic):
    assert torquic("path", "tor").stdout == f"{build.tor()}\n"


def test_analyze_refuses_an_empty_directory(torquic):
    assert torquic("analyze", ".").returncode == 2


@shadow
def test_a_dry_run_predicts_and_writes_nothing(torquic, tmp_path):
    done = torquic("simulate", "toy", "--dry-run", "--seeds", 2)
    assert (done.returncode, list(tmp_path.iterdir())) == (0, [])
    assert "6 runs on the shadow engine" in done.stdout
    assert all(word in done.stdout for word in ("memory", "open files", "disk", "CPU time"))


@shadow
def test_a_run_too_large_for_memory_is_refused(torquic):
    done = torquic("simulate", "toy", "--set", "network.relays=20000")
    assert done.returncode == 2
    assert "memory: a run needs about" in done.stderr


@shadow
def test_a_run_short_of_open_files_is_refused(command, tmp_path):
    done = subprocess.run(
        [*command, "simulate", "toy"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (128, 128)),
    )
    assert done.returncode == 2
    assert "the limit is 128. Raise 'ulimit -Hn'" in done.stderr


@shadow
def test_a_directory_of_other_files_is_never_written_to(torquic, tmp_path):
    (tmp_path / "thesis.tex").write_text("mine")
    done = torquic("simulate", "toy", "--out", ".")
    assert (done.returncode, list(tmp_path.iterdir())) == (2, [tmp_path / "thesis.tex"])
    assert "not empty" in done.stderr


def test_the_default_directory_is_always_new(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for expected in ("results/toy", "results/toy-2", "results/toy-3"):
        assert str(results.fresh("toy")) == expected
        results.fresh("toy").mkdir(parents=True)


def open_results(out, *arguments, tor="a"):
    study = load("toy", *arguments)
    provenance = {"variants": {name: {"tor": tor} for name in study.resolved["variants"]}}
    with results.opened(out, study, provenance):
        return yaml.safe_load((out / "experiment.yaml").read_text())


def test_results_take_more_seeds_and_variants(tmp_path):
    open_results(tmp_path, [], "kist", 3)
    merged = open_results(tmp_path, [], "quic", 2)
    assert (list(merged["variants"]), merged["seeds"]) == (["kist", "quic"], 3)


@pytest.mark.parametrize(
    ("settings", "tor", "message"),
    [
        (["network.client_loss=1%"], "a", "network.client_loss: was 0, now 1%"),
        (["variants.kist.conflux=false"], "a", "variants.kist.conflux: was None, now False"),
        (["sweep.workload.load=[1, 2]"], "a", "sweep: was None"),
        ([], "b", "variants.vanilla.tor: was a, now b"),
    ],
)
def test_changed_inputs_never_join_old_results(tmp_path, settings, tor, message):
    before = open_results(tmp_path)
    with pytest.raises(InputError, match=message):
        open_results(tmp_path, settings, tor=tor)
    assert yaml.safe_load((tmp_path / "experiment.yaml").read_text()) == before


def test_two_commands_cannot_share_results(tmp_path):
    with (tmp_path / ".lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        with pytest.raises(InputError, match="another torquic is writing there"):
            open_results(tmp_path)
