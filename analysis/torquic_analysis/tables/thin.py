"""Smaller tables for an artefact: fewer sampled cells, and nothing that only `explain` reads."""

import tempfile
from pathlib import Path

import polars as pl

from torquic_analysis.tables.schemas import SCHEMAS
from torquic_analysis.tables.store import Tables

_OF_EXPLAIN = ("links", "waits", "progress")
_NOTE = "its tables were thinned to at most "


def thinned(tables: Tables, most_cells: int, scratch: Path) -> Tables:
    """Cells are numbered in the order of their making, so every n-th covers the run evenly."""
    folder, warnings = Path(tempfile.mkdtemp(dir=scratch)), tables.index.warnings
    for name in SCHEMAS:
        rows = tables.read(name)
        if name in _OF_EXPLAIN:
            rows = rows.clear()
        elif name == "hops" and (count := rows["cell"].n_unique()) > most_cells:
            rank = pl.col("cell").rank("dense").cast(pl.Int64)
            rows = rows.filter(rank * most_cells % count < most_cells)
            warnings = [text for text in warnings if not text.startswith(_NOTE)]
            warnings.append(f"{_NOTE}{most_cells:,} sampled cells")
        rows.write_parquet(folder / f"{name}.parquet")
    return Tables(folder, tables.index.model_copy(update={"warnings": warnings}))
