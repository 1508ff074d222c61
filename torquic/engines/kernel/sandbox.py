"""Runs a plan in new network, process, mount and host-name namespaces, and nowhere else."""

from __future__ import annotations

import json
import os
import queue
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import torquic
from torquic.engines.base import Progress
from torquic.engines.kernel.network import find_tool
from torquic.engines.kernel.plan import Plan, Report
from torquic.errors import PrerequisiteError, RunError

_NAMESPACES = ["--net", "--uts", "--ipc", "--pid", "--mount-proc", "--fork", "--kill-child"]
_PACKAGES = {"unshare": "util-linux", "ip": "iproute2", "tc": "iproute2"}
#: Settings that forbid user namespaces or make them powerless: the bad value and a good one.
_SYSCTLS = {
    "kernel.unprivileged_userns_clone": ("0", "1"),
    "kernel.apparmor_restrict_unprivileged_userns": ("1", "0"),
    "user.max_user_namespaces": ("0", "15000"),
    "user.max_net_namespaces": ("0", "15000"),
}
#: The supervisor speaks once a second, except while it builds the network and awaits the start.
SILENCE_S = 120


def sysctl(name: str) -> str | None:
    try:
        return Path("/proc/sys", *name.split(".")).read_text().strip()
    except OSError:
        return None


def launcher() -> list[str]:
    """The command prefix that makes a sandbox: as root if that works, else in a user namespace."""
    for tool, package in _PACKAGES.items():
        if not find_tool(tool):
            raise PrerequisiteError(f"{tool} is not installed; install the package {package}")
    # A container may allow the namespaces and yet forbid configuring them.
    trial = ["/bin/sh", "-c", '"$0" link set lo up && echo 0 >/proc/sys/net/ipv4/ip_forward']
    for identity in ([], ["--user", "--map-root-user"]):
        prefix = [str(find_tool("unshare")), *identity, *_NAMESPACES]
        done = subprocess.run([*prefix, *trial, str(find_tool("ip"))], capture_output=True)
        if done.returncode == 0:
            return prefix
    fixes = [
        f"as root run `sysctl {name}={good}`"
        for name, (bad, good) in _SYSCTLS.items()
        if sysctl(name) == bad
    ]
    fix = " and ".join(fixes) or (
        "run as root, or ask for unprivileged user namespaces; start a container with "
        "--privileged; enter a chroot with pivot_root"
    )
    reason = done.stderr.decode(errors="replace").strip()
    raise PrerequisiteError(f"network namespaces cannot be made ({reason}): {fix}")


def _relay(lines: Iterable[bytes], inbox: queue.Queue[bytes]) -> None:
    for line in lines:
        inbox.put(line)
    inbox.put(b"")


def _await_report(inbox: queue.Queue[bytes], progress: Progress) -> Report | None:
    try:
        while line := inbox.get(timeout=SILENCE_S):
            match json.loads(line):
                case {"progress": second}:
                    progress(second)
                case {"error": text, "prerequisite": prerequisite}:
                    raise (PrerequisiteError if prerequisite else RunError)(text)
                case message:
                    report: Report = message["report"]
                    return report
    except queue.Empty:
        raise RunError(f"the run has not advanced for {SILENCE_S} s") from None
    return None


def run(plan: Plan, progress: Progress = lambda second: None) -> Report:
    """Carry out the plan. When this returns or raises, its last process has ended."""
    Path(plan.data_directory).mkdir(parents=True, exist_ok=True)
    search_path = [str(Path(torquic.__file__).parents[1]), os.environ.get("PYTHONPATH", "")]
    with (
        tempfile.TemporaryFile() as errors,
        subprocess.Popen(
            [*launcher(), sys.executable, "-P", "-m", f"{__package__}.supervisor"],
            env={**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, search_path))},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=errors,
            # Ctrl-C is for the caller. A new session would also shed its scheduling priority.
            process_group=0,
        ) as child,
    ):
        assert child.stdin and child.stdout
        inbox: queue.Queue[bytes] = queue.Queue()
        reader = threading.Thread(target=_relay, args=(child.stdout, inbox), daemon=True)
        reader.start()
        try:
            with suppress(BrokenPipeError):
                child.stdin.write(plan.to_json().encode() + b"\n")
                child.stdin.flush()
            report = _await_report(inbox, progress)
        finally:
            with suppress(BrokenPipeError):
                child.stdin.close()
            with suppress(subprocess.TimeoutExpired):
                child.wait(15)
            child.kill()
            reader.join()
        if report is None:
            errors.seek(0)
            said = errors.read().decode(errors="replace").strip().splitlines()
            raise RunError(f"the sandbox ended early: {said[-1] if said else 'it was killed'}")
        return report
