"""Networks made by the user's own ``tornettools stage`` and ``tornettools generate``."""

from __future__ import annotations

import hashlib
import shutil
import tempfile
from contextlib import nullcontext
from pathlib import Path

from torquic import build, children, tools
from torquic.build.cache import locked
from torquic.errors import InputError, PrerequisiteError
from torquic.excerpts import tail
from torquic.experiment.model import Experiment
from torquic.network import balance, tornettools_keys
from torquic.network.layout import secret
from torquic.network.tornettools_inputs import INPUTS, LIVE, STAGED, find
from torquic_analysis.formats.files import opened, write
from torquic_analysis.formats.shadow import CONFIG

#: Under OUT. Each seed's network is made once, and then copied for every variant.
NETWORKS = ".networks"
#: The names that ``generate`` gives to hosts other than relays.
OTHER_HOSTS = r"4uthority\d+|(server|perfclient|markovclient)\d+(exit|onionservice)"
#: ``generate`` always gives its tor this control port, and so takes turns under this lock.
PORT, LOCK = 9030, "tornettools-network"
_DRAWS = 20


def require() -> Path:
    tornettools = tools.require("tornettools")
    if not shutil.which("faketime"):
        raise PrerequisiteError("'tornettools generate' needs faketime; install that package")
    return tornettools


def network(experiment: Experiment, seed: int, out: Path) -> Path:
    """The generated directory for a seed, made on first use."""
    settings = experiment.network.tornettools
    assert settings is not None
    seed = seed if experiment.network.resample else 1
    key = hashlib.sha256(settings.model_dump_json().encode()).hexdigest()[:12]
    target = out.absolute() / NETWORKS / f"{key}-seed-{seed}"
    if target.exists():
        return target
    files, staged = find(settings), target.with_name("staged")
    if "relay_info" not in files:
        files |= _stage(files, staged)
    if "tor_metrics" in files and not any(staged.glob(INPUTS["tor_metrics"].pattern)):
        staged.mkdir(parents=True, exist_ok=True)
        with opened(files["tor_metrics"]) as live:
            write(staged / "tor_metrics_given.json", live.read().decode("utf-8-sig"))
    tor = build.tor()
    options = {
        "--atlas": files["atlas"],
        "--network_scale": settings.scale,
        "--process_scale": settings.process_scale,
        "--server_scale": settings.server_scale,
        "--exit_user_scale": settings.exit_user_scale,
        "--onion_service_user_scale": settings.onion_user_scale,
        "--torperf_num_exit": settings.perf_clients,
        "--torperf_num_onion_service": settings.onion_perf_clients,
    }
    arguments: list[object] = ["generate", *(files[key] for key in (*STAGED, "tmodel"))]
    arguments += [part for option in options.items() for part in option]
    programs = {"--tor": tor, "--torgencert": tor.with_name("tor-gencert")}
    for draw in range(_DRAWS):
        own = int.from_bytes(secret(seed, "sample", draw, size=4)) if draw else seed
        made = _call(["--seed", own, *arguments], target, CONFIG, programs)
        if not settings.balanced or balance.overweight(made) <= balance.MOST_OVERWEIGHT:
            tornettools_keys.replace(made, seed)
            return made.rename(target)
    raise InputError(
        f"network.tornettools.balanced: in each of {_DRAWS} samples of {files['relay_info']}, "
        "some relays had far more weight than capacity; raise scale, or set balanced to false"
    )


def _stage(files: dict[str, Path], target: Path) -> dict[str, Path]:
    if not target.exists():
        raw = [files[key] for key in ("consensuses", "server_descriptors", "user_stats", "tmodel")]
        arguments = ["stage", *raw, "--geoip_path", files["geoip"]]
        live = [part for key in LIVE if key in files for part in (f"--{key}_data_path", files[key])]
        last = INPUTS["tor_metrics" if live else "network_info"].pattern
        _call([*arguments, *live], target, last, {}).rename(target)
    return {key: next(target.glob(INPUTS[key].pattern)) for key in STAGED}


def _call(arguments: list[object], target: Path, product: str, programs: dict[str, Path]) -> Path:
    """Run tornettools, and give its output, which holds `product` and lies beside `target`.

    tornettools splits its command lines at spaces and may exit with 0 after a fault, so it works
    in a temporary directory, through links to the programs, and is judged by what it leaves.
    """
    tornettools = require()
    target.parent.mkdir(parents=True, exist_ok=True)
    log, partial = target.with_suffix(".log"), target.with_suffix(".partial")
    with tempfile.TemporaryDirectory(prefix="torquic-") as scratch, log.open("wb") as output:
        prefix = Path(scratch) / "output"
        for option, program in programs.items():
            (Path(scratch) / program.name).symlink_to(program)
            arguments = [*arguments, option, Path(scratch) / program.name]
        command = [str(part) for part in (tornettools, *arguments, "--prefix", prefix)]
        turn = locked(LOCK) if programs else nullcontext()
        with turn, children.started(command, Path(scratch), output) as process:
            status = process.wait()
        if any("Failed to bind" in line for line in tail(log, 1)):
            raise PrerequisiteError(
                f"'tornettools generate' needs port {PORT} on 127.0.0.1, which another program "
                "holds; repeat this command once the port is free"
            )
        # Having written all we need, 'stage' fails for want of its optional OnionPerf data.
        finished = status == 0 or any("parse_onionperf" in line for line in tail(log, 6))
        if not finished or not any(prefix.glob(product)):
            lines = "".join(f"\n    {line[:300]}" for line in tail(log, 1))
            raise InputError(
                f"network.tornettools: tornettools failed on these inputs; see {log}.{lines}"
            )
        shutil.rmtree(partial, ignore_errors=True)
        shutil.move(prefix, partial)
    return partial
