"""Child processes that never outlive us."""

from __future__ import annotations

import ctypes
import os
import signal
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

import psutil

_PR_SET_PDEATHSIG = 1
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def interrupt_on_signals() -> None:
    """Treat termination like Ctrl-C, so that clean-up runs; and let it finish undisturbed."""

    def interrupt(*_: object) -> None:
        for each in _STOP_SIGNALS:
            signal.signal(each, lambda *_: None)
        raise KeyboardInterrupt

    for number in _STOP_SIGNALS:
        # Under nohup, a hang-up stays ignored.
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, interrupt)


def tree(pid: int) -> list[psutil.Process]:
    """A process and all its descendants."""
    try:
        root = psutil.Process(pid)
        return [root, *root.children(recursive=True)]
    except psutil.Error:
        return []


@contextmanager
def started(
    command: Sequence[str],
    cwd: Path,
    stdout: IO[bytes],
    terminal: int | None = None,
    cpus: Sequence[int] = (),
    grace_s: float = 0,
) -> Iterator[subprocess.Popen[bytes]]:
    """A process whose whole tree ends with the ``with`` block, and which dies if we are killed.

    `terminal` becomes its stdin and stderr. With `grace_s` it is first interrupted, and has
    that long to end by itself.
    """
    libc = ctypes.CDLL(None)

    def confine() -> None:
        libc.prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        if cpus:
            os.sched_setaffinity(0, cpus)

    process = subprocess.Popen(
        command,
        cwd=cwd,
        stdin=subprocess.DEVNULL if terminal is None else terminal,
        stdout=stdout,
        stderr=subprocess.STDOUT if terminal is None else terminal,
        process_group=0,
        preexec_fn=confine,
    )
    try:
        yield process
    finally:
        members = tree(process.pid) if process.returncode is None else []
        if members and grace_s:
            with suppress(ProcessLookupError, subprocess.TimeoutExpired):
                os.killpg(process.pid, signal.SIGINT)
                process.wait(grace_s)
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        for member in members:
            with suppress(psutil.Error):
                member.kill()
        process.wait()
