"""Smaller tables for an artefact: fewer sampled cells, and nothing that only `explain` reads."""

import tempfile
from pathlib import Path

import polars as pl

from torquic_analysis.tables.schemas import SCHEMAS
from torquic_analysis.tables.store import Tables

_OF_EXPLAIN = ("links", "waits", "progress")
_NOTE = "its tables were thinned to at most {:,} sampled cells"


def thinned(tables: Tables, most_cells: int, scratch: Path) -> Tables:
    """Cells are numbered in the order of their making, so every n-th covers the run evenly."""
    folder, notes = Path(tempfile.mkdtemp(dir=scratch)), []
    for name in SCHEMAS:
        rows = tables.read(name)
        if name in _OF_EXPLAIN:
            rows = rows.clear()
        elif name == "hops" and (count := rows["cell"].n_unique()) > most_cells:
            rank = pl.col("cell").rank("dense").cast(pl.Int64)
            rows = rows.filter(rank * most_cells % count < most_cells)
            notes = [_NOTE.format(most_cells)]
        rows.write_parquet(folder / f"{name}.parquet")
    warnings = [*tables.index.warnings, *notes]
    return Tables(folder, tables.index.model_copy(update={"warnings": warnings}))
