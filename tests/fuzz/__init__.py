"""A fuzz test of the whole API. test_fuzz.py draws invalid calls, and worker.py runs them."""
