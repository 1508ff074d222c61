"""Write output so that an interruption never leaves half a file, and text stays text."""

import os
from pathlib import Path
from urllib.parse import quote

import polars as pl

from torquic_analysis.errors import AnalysisError


def write(path: Path, content: bytes | str) -> None:
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            partial.write_bytes(content.encode() if isinstance(content, str) else content)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise AnalysisError(
            f"{path}: cannot be written ({error.strerror}). Choose another directory with --out."
        ) from error


def write_csv(path: Path, frame: pl.DataFrame) -> None:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    text = pl.col(pl.String)
    formula = text.str.contains(r"^[=+@\t\r-]") & text.cast(pl.Float64, strict=False).is_null()
    quoted = pl.when(~formula).then(text).otherwise(text.str.replace("^", "'"))
    write(path, frame.with_columns(quoted, pl.col(pl.Float64).round_sig_figs(12)).write_csv())


def safe_name(text: str) -> str:
    """One path component that stands for `text`."""
    return quote(text, safe="=,+ ").replace("..", "%2E%2E")
