"""The one error that the analysis raises for bad input."""


class AnalysisError(Exception):
    """The input cannot be analysed; the message names the file, the cause and the fix."""
