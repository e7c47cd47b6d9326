"""Hostile calls of the whole API. tests/test_fuzz.py draws them, and `worker` makes them."""
