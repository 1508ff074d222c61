"""Carrying out an experiment: planning its runs, running each, and proving what it ran."""
