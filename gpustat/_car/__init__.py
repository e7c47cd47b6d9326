"""Conditional autoregressive models."""
