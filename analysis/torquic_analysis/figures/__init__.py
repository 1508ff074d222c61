"""Figures for papers: `style` sets the look, `catalogue` says which are drawn."""
