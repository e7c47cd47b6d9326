"""Generalised linear models: names, tables and files around the core's numerics."""
