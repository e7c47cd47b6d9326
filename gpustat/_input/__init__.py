"""Checking and reading users' arguments, arrays and tables."""
