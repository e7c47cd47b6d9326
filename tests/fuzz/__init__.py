"""Hostile calls of the whole API. tests/fuzz/test_fuzz.py draws them, and `worker` makes them."""
