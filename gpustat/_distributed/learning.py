"""Learning what all the partitions must agree on: the classes of y, and a formula's variables."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

from gpustat._distributed import partitions
from gpustat._distributed.readers import (
    FormulaReader,
    FrameReader,
    MatrixReader,
    Reader,
    without_outcome,
)
from gpustat._distributed.shard import Report
from gpustat._distributed.types import Client, Delayed
from gpustat._glm.classes import LabelledOutcome
from gpustat._glm.family import Family
from gpustat._input import frames, limits

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class LearntClasses:
    """The classes that were found in y, as the user did not list them."""

    labels: tuple[Hashable, ...]
    keeps_unused: bool  # y is ordinal and an ordered categorical, so a class with no rows stays

    @classmethod
    def find(cls, family: Family, distinct_y: pd.Series[Any]) -> Self:
        """Find the classes from the distinct values of y."""
        outcome = LabelledOutcome.read(distinct_y)
        keeps_unused = family.has_cutpoints and outcome.is_ordered
        return cls(outcome.find_classes(outcome.codes, family), keeps_unused)


def _distinct_outcomes(number: int, y: object) -> pd.Series[Any]:
    with partitions.labelling_errors(number):
        distinct = frames.series(y, "y").dropna().drop_duplicates()
        limits.check_classes(len(distinct))
        return distinct


def _merge_outcomes(by_partition: Sequence[pd.Series[Any]]) -> pd.Series[Any]:
    distinct: pd.Series[Any] = partitions.concatenate(by_partition).drop_duplicates()
    limits.check_classes(len(distinct))
    return distinct


def _with_outcome(number: int, reader: FrameReader, table: pd.DataFrame, y: object) -> pd.DataFrame:
    with partitions.labelling_errors(number):
        return reader.with_outcome(table, y)


def learn(
    client: Client,
    reader: Reader,
    tables: Sequence[Delayed],
    row_arguments: Sequence[dict[str, object]],
) -> tuple[Reader, LearntClasses | None]:
    """Return a reader that has learnt from all the partitions, and any classes that it found.

    For a formula, this may add precomputed values to each partition's `row_arguments`.
    """
    from dask import delayed

    if isinstance(reader, FrameReader):
        node, inputs = (
            partitions.as_node(reader),
            enumerate(zip(tables, row_arguments, strict=True)),
        )
        tables = [delayed(_with_outcome)(k, node, table, each["y"]) for k, (table, each) in inputs]
        row_arguments = [without_outcome(arguments) for arguments in row_arguments]
    if isinstance(reader, FormulaReader):
        from gpustat._distributed import variables  # which imports pandas

        family = reader.plan.family
        wants_classes = reader.classes is None and family.has_classes
        plan, distinct_y = variables.learn(
            client, reader.plan, wants_classes, tables, row_arguments
        )
        reader = replace(reader, plan=plan)
    elif isinstance(reader, MatrixReader) and reader.classes is None and reader.family.has_classes:
        family = reader.family
        by_partition = [
            delayed(_distinct_outcomes)(k, arguments["y"])
            for k, arguments in enumerate(row_arguments)
        ]
        distinct_y = client.compute(delayed(_merge_outcomes)(by_partition)).result()
    else:
        return reader, None
    if distinct_y is None:
        return reader, None
    classes = LearntClasses.find(family, distinct_y)
    return replace(reader, classes=classes.labels), classes


def revise(
    reader: Reader, classes: LearntClasses | None, reports: Sequence[Report]
) -> Reader | None:
    """Return a corrected reader if packing showed that one is needed, and otherwise None.

    There are two such cases, both rare. Every row of some class may have been dropped. Or a
    binomial y may hold proportions in some partitions, and only 0 and 1 in others.
    """
    seen = sorted({number for report in reports for number in report.classes_seen})
    if classes and not classes.keeps_unused and 0 < len(seen) < len(classes.labels):
        return replace(reader, classes=tuple(classes.labels[number] for number in seen))
    if len({report.has_trials for report in reports if report.kept_rows}) > 1:
        return replace(reader, weights_are_trials=True)
    return None
