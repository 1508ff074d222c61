"""Runs side by side under Snakemake, and picking up where a campaign stopped."""

import json
import os
import signal
import subprocess

import pytest

from torquic import machine

pytestmark = pytest.mark.needs("shadow", "tgen")
two_cpus = pytest.mark.skipif(len(machine.cpus()) < 2, reason="needs two CPUs")


def statuses(out):
    found = sorted(out.glob("[!.]*/**/manifest.json"))
    return {str(p.parent.relative_to(out)): json.loads(p.read_text())["status"] for p in found}


@two_cpus
def test_concurrent_runs_get_their_own_cpus(background, tiny, workers_in, until):
    long = ("--set", "duration=1 h")
    process = background("simulate", tiny, *long, "--seeds", 3, "--jobs", 2, "--out", "my results")
    until(lambda: len(workers_in("shadow")) == 2)
    first, second = (set(shadow.cpu_affinity()) for shadow in workers_in("shadow"))
    assert not first & second
    os.killpg(process.pid, signal.SIGINT)
    assert process.wait() == 130
    until(lambda: not workers_in(), 10)


def test_one_failed_run_does_not_stop_the_rest(torquic, tiny, tmp_path):
    broken = ("--variants", "vanilla,kist", "--set", "variants.vanilla.torrc=NumCPUs many")
    done = torquic("simulate", tiny, *broken, "--jobs", 2, "--compress", "--out", "out")
    out = tmp_path / "out"
    assert done.returncode == 1
    assert statuses(out) == {"kist/seed-1": "complete", "vanilla/seed-1": "failed"}
    assert not list(out.glob("kist/**/*.stdout"))
    assert "kist,ttlb,web-100KiB,p50," in (out / "summary.csv").read_text()


@pytest.mark.slow
def test_a_killed_campaign_ends_with_the_same_numbers(
    torquic, background, tiny, workers_in, until, tmp_path
):
    campaign = ("simulate", tiny, "--variants", "kist,quic", "--jobs", 2)
    whole, broken = tmp_path / "whole", tmp_path / "broken"
    assert torquic(*campaign, "--seeds", 3, "--out", whole).returncode == 0

    background(*campaign, "--seeds", 2, "--out", broken)
    until(
        lambda: (
            statuses(broken) and len(list(broken.glob("*/*/shadow.data"))) > len(statuses(broken))
        )
    )
    for process in workers_in():
        process.kill()
    until(lambda: not workers_in())
    finished = {path: path.stat().st_mtime_ns for path in broken.glob("*/*/manifest.json")}
    assert 0 < len(finished) < 4

    assert torquic(*campaign, "--seeds", 3, "--out", broken).returncode == 0
    assert {path: path.stat().st_mtime_ns for path in finished} == finished
    assert list(broken.glob(".attempts/*/seed-*"))
    assert (broken / "summary.csv").read_text() == (whole / "summary.csv").read_text()


@pytest.mark.slow
@pytest.mark.needs("sbatch", "sinfo")
def test_a_campaign_runs_on_slurm(torquic, tiny, tmp_path):
    """Submits jobs, so it runs only where TORQUIC_TEST_SLURM=1 says that this is wanted."""
    if os.environ.get("TORQUIC_TEST_SLURM") != "1":
        pytest.skip("set TORQUIC_TEST_SLURM=1 to submit jobs to this machine's Slurm")
    subprocess.run(["sinfo"], check=True)
    done = torquic("simulate", tiny, "--seeds", 2, "--slurm", "--jobs", 2, "--out", "out")
    assert done.returncode == 0, done.text
    assert statuses(tmp_path / "out") == {"kist/seed-1": "complete", "kist/seed-2": "complete"}
    assert "SLURM jobid" in (tmp_path / "out/.campaign/snakemake.log").read_text()
