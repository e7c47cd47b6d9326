"""Repeating on the client the warnings that the workers gave while they packed a model."""

from collections.abc import Sequence

from gpustat._base.warnings import DataWarning, StreamingWarning, warn
from gpustat._distributed.shard import Report


def reissue(reports: Sequence[Report]) -> None:
    """Warn once of dropped rows and once of streaming, with a total and one partition's text."""
    original = sum(report.original_rows for report in reports)
    kept = sum(report.kept_rows for report in reports)
    streaming = sum(report.is_streaming for report in reports)
    totals = {
        DataWarning: f"dropped {original - kept} of {original} rows for missing values",
        StreamingWarning: f"{streaming} of {len(reports)} partitions are streaming",
    }
    for category, total in totals.items():
        texts = (
            f"In partition {k}: {text}"
            for k, report in enumerate(reports)
            for text, its_category in report.warnings
            if its_category is category
        )
        if first := next(texts, None):
            warn(f"{total}. {first}", category)
