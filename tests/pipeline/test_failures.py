"""Runs that go wrong under Shadow: each must say why, exit non-zero and leave nothing running."""

import json
import os
import signal
from pathlib import Path

import psutil
import pytest

from torquic import machine

pytestmark = pytest.mark.needs("shadow", "tgen")
LONG = ("--set", "duration=1 h", "--out", "out")


def test_a_dead_tor_is_shown_with_its_host_and_last_lines(torquic, tiny, tmp_path):
    done = torquic("simulate", tiny, "--set", "variants.torrc=NumCPUs many", "--out", "out")
    assert done.returncode == 1
    assert "tor on host 4uthority" in done.text
    assert "Could not parse NumCPUs" in done.text
    assert (
        json.loads((tmp_path / "out/kist/seed-1/manifest.json").read_text())["status"] == "failed"
    )


def test_a_dead_tgen_is_shown_with_its_host_and_last_lines(shadow_run, tiny, tmp_path, monkeypatch):
    # A real program that prints a complaint and exits when given a graph's path.
    (tmp_path / "tgen").symlink_to("/bin/sleep")
    monkeypatch.setenv("TORQUIC_TGEN", str(tmp_path / "tgen"))
    _, manifest = shadow_run(tiny)
    assert manifest["status"] == "failed"
    assert "on host server1exit ended early" in manifest["problems"][0]
    assert "invalid time interval" in manifest["problems"][0]


def test_a_network_that_never_bootstraps_is_stopped_early(shadow_run, tiny):
    _, manifest = shadow_run(tiny, "variants.torrc=PublishServerDescriptor 0", "duration=24 h")
    assert manifest["status"] == "failed"
    assert "the network did not bootstrap" in manifest["problems"][0]
    assert "Last lines of tor on" in manifest["problems"][0]


def test_a_run_without_downloads_fails(shadow_run, tiny):
    _, manifest = shadow_run(tiny, "workload.web.size=1 GiB", "duration=1 s")
    assert manifest["status"] == "failed"
    assert "no download finished" in manifest["problems"][0]


def test_a_run_that_stops_advancing_is_ended(background, tiny, workers_in, until, monkeypatch):
    monkeypatch.setenv("TORQUIC_STALL_SECONDS", "3")
    process = background("simulate", tiny, *LONG)
    until(lambda: workers_in("tor"))[0].suspend()
    assert "the simulation stopped advancing" in process.communicate()[0]
    assert process.returncode == 1
    until(lambda: not workers_in(), 10)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_leaves_no_process(background, tiny, workers_in, until, tmp_path, number):
    process = background("simulate", tiny, *LONG)
    until(lambda: len(workers_in("tor")) >= 3)
    shadow = workers_in("shadow")[0].pid
    os.killpg(process.pid, number)
    output = process.communicate()[0]
    until(lambda: not workers_in(), 10)
    assert not (tmp_path / "out/kist/seed-1/manifest.json").exists()
    if number != signal.SIGKILL:
        assert (process.returncode, "Traceback" in output) == (130, False)
        assert "To resume, run it again with --out out" in output
        assert not list(Path("/dev/shm").glob(f"shadow_shmemfile_*-{shadow:010}"))


@pytest.mark.parametrize("victim", ["shadow", "tor"])
@pytest.mark.parametrize("for_memory", [True, False])
def test_a_kill_for_memory_is_told_from_other_kills(
    shadow_run, tiny, monkeypatch, victim, for_memory
):
    """The kill is real; the kernel's count of its own kills is played by the test."""
    kills = [0]
    monkeypatch.setattr(machine, "oom_kills", lambda: kills[0])

    def kill(_):
        found = [p for p in psutil.Process().children(recursive=True) if p.name() == victim]
        if found:
            kills[0] += for_memory
            found[0].kill()

    _, manifest = shadow_run(tiny, "duration=1 h", progress=kill)
    assert manifest["status"] == "failed"
    assert ("out of memory" in manifest["problems"][0]) == for_memory
