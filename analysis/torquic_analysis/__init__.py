"""Metrics, statistics and figures from torquic results and tornettools directories."""

from torquic_analysis.errors import AnalysisError

__all__ = ["AnalysisError"]
