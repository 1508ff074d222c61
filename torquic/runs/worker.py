"""One run of a campaign, as Snakemake starts it: ``python -m torquic.runs.worker SPEC RUN``."""

from __future__ import annotations

import json
import sys
from pathlib import Path

from torquic import children, engines
from torquic.errors import InputError, TorquicError
from torquic.experiment.load import load
from torquic.runs import plan, provenance, results
from torquic.runs.execute import execute

#: In a run's directory while it runs: the seconds that it has reached.
PROGRESS = ".progress"


def work(spec_file: Path, run_path: str) -> bool:
    """Whether the run is complete."""
    spec = json.loads(spec_file.read_bytes())
    out, engine = Path(spec["out"]), engines.choose(spec["engine"])
    run = next(r for r in plan.runs(load(str(out / results.EXPERIMENT))) if r.path == run_path)
    with results.attempt(out, run_path) as needed:
        if not needed:
            return True
        if changed := results.changes(out, provenance.of([run], engine)):
            raise InputError(f"inputs changed since the campaign began: {'; '.join(changed)}")
        progress = out / run_path / PROGRESS

        def report(reached_s: float) -> None:
            progress.write_text(str(reached_s))

        record = execute(run, engine, out, spec["workers"], spec["compress"], report)
        progress.unlink(missing_ok=True)
    return bool(record["status"] == "complete")


def main() -> int:
    children.interrupt_on_signals()
    try:
        return 0 if work(Path(sys.argv[1]), sys.argv[2]) else 1
    except (TorquicError, OSError) as error:
        print(f"error: {sys.argv[2]}: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(main())
