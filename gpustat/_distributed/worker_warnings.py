"""Passing on the warnings that packing gave on the workers: one of each kind for the model."""

from collections.abc import Sequence

from gpustat._base.warnings import DataWarning, StreamingWarning, warn
from gpustat._distributed.shard import Report


def give(reports: Sequence[Report]) -> None:
    """Say how much each concerns, and then what the first such partition said."""
    given, kept = sum(own.given for own in reports), sum(own.kept for own in reports)
    streaming = sum(own.is_streaming for own in reports)
    openings = {
        DataWarning: f"dropped {given - kept} of {given} rows for missing values",
        StreamingWarning: f"{streaming} of {len(reports)} partitions are streaming",
    }
    for category, opening in openings.items():
        told = (
            (k, text)
            for k, own in enumerate(reports)
            for text, kind in own.notes
            if kind is category
        )
        if first := next(told, None):
            warn(f"{opening}. In partition {first[0]}: {first[1]}", category)
