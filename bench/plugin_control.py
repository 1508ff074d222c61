"""Goodput of one circuit, with and without loss, on both engines: see docs/fairness.md."""

from pathlib import Path

from tests.rigs import runs
from tests.rigs.plugin import shadow as rig
from torquic_analysis.stats.intervals import over_seeds

#: Engine, loss and seeds.
LOSSY = [("shadow", "0", 5), ("shadow", "1%", 5), ("kernel", "1%", 15)]


def row(out: Path, point: str = "") -> list[str]:
    tcp, quic = (runs.goodputs(out / variant / point) for variant in ("kist", "quic"))
    ratio = over_seeds(quic / tcp)
    interval = f" [{ratio.low:.2f}, {ratio.high:.2f}]" if len(tcp) > 1 else ""
    return [f"{tcp.mean():.2f}", f"{quic.mean():.2f}", f"{ratio.value:.3f}{interval}"]


def main(folder: Path) -> None:
    columns = ["`kist`", "`quic`", "`quic`/`kist`"]
    out = runs.simulate(folder, "control-lossless", "kist,quic")
    points = sorted(point.name for point in (out / "kist").iterdir())
    runs.print_table(["Point", *columns], [[point, *row(out, point)] for point in points])
    rows = []
    for engine, loss, seeds in LOSSY:
        setting = f"network.client_loss={loss}"
        out = runs.simulate(folder, "control", "kist,quic", setting, seeds=seeds, engine=engine)
        rows.append([engine, loss, *row(out)])
    runs.print_table(["Engine", "Loss", *columns], rows)


if __name__ == "__main__":
    rig.run_benchmark(main)
