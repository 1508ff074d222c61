"""Published claims and figures, set beside the results of a paper's experiments."""
