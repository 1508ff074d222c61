"""Experiment files: their types, units and variants, and how they are read."""
