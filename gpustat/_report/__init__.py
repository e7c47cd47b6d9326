"""Summaries, plots, progress bars and the export to ArviZ."""
