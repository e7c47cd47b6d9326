"""Graphs of areas, and the files that hold them."""
