"""Saved files, checkpoints and their migrations."""
