"""Readers that turn one kind of file into data frames."""
