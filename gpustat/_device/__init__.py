"""Listing, choosing and reporting devices."""
