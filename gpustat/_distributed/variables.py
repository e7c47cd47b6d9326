"""Learning a formula's variables from all the partitions, with the same result as from one table.

First, each partition learns each variable from its own rows. That is enough for a variable that
needs only its own row, and for `center` and `scale`, whose moments can be pooled. Any other
variable, such as a spline, is learnt on one worker, which gathers the whole of the columns that it
reads.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import pandas as pd

from gpustat._base import warnings
from gpustat._distributed import partitions
from gpustat._distributed.readers import PRECOMPUTED, evaluate_formula
from gpustat._distributed.types import Client, Delayed
from gpustat._formula import probes, transforms
from gpustat._formula.syntax import Factor
from gpustat._formula.values import Values
from gpustat._formula.variable import Variable
from gpustat._glm.rows import NoRowsError
from gpustat._glm.tables import OUTCOME, Plan, mask_zero_weight
from gpustat._input import frames, limits

_Learnt = dict[Factor, tuple[Variable, Values]]  # variables that have learnt, each with its values
_Levels = dict[Factor, "pd.Series[Any]"]  # the distinct values of categorical variables, and of y


@dataclass(frozen=True)
class _PartitionResult:
    """What one partition learnt from its own rows."""

    # A few rows, chosen to show the columns' types and to reveal any dependence on other rows.
    subsample: pd.DataFrame
    learnt: _Learnt  # the variables that need no whole column, with their values in those rows
    levels: _Levels | None  # None if pooling or other partitions may yet change some values


def _model_frame(plan: Plan, table: pd.DataFrame) -> pd.DataFrame | None:
    return plan.model_frame(frames.columns(table, "data"), table.index) if len(table) else None


def _partition_levels(
    number: int,
    plan: Plan,
    wants_classes: bool,
    table: pd.DataFrame,
    row_arguments: dict[str, object],
    known: dict[Factor, Values] | None = None,
) -> _Levels:
    """Find the levels and classes in a partition's complete rows.

    The warning about dropped rows is discarded here, because packing gives it again.
    """
    with partitions.labelling_errors(number), warnings.collected():
        try:
            values = mask_zero_weight(*evaluate_formula(plan, table, row_arguments, known))
        except NoRowsError:
            return {}
        levels = {
            factor: column.distinct()
            for factor, column in values.items()
            if (wants_classes if factor == OUTCOME else column.is_categorical)
        }
        limits.check_classes(len(levels.get(OUTCOME, ())))
    return levels


def _learn_partition(
    number: int,
    plan: Plan,
    wants_classes: bool,
    table: pd.DataFrame,
    row_arguments: dict[str, object],
) -> _PartitionResult | None:
    """Learn each variable from one partition alone. Returns None if the partition is empty."""
    with partitions.labelling_errors(number):
        if (frame := _model_frame(plan, table)) is None:
            return None
    learnt: _Learnt = {}
    # The subsample starts with each column's first row that has a value, and the first row of all.
    chosen_rows = [frame.notna().to_numpy().argmax(axis=0), np.zeros(1, np.intp)]
    for factor, unlearnt in plan.variables.items():
        try:
            variable, values = unlearnt.learn(frame)
        except ValueError:  # it is tried again on all the rows, which raises any real error
            continue
        if variable.learns_from != "columns":
            learnt[factor] = variable, values
            if not variable.is_bare:
                chosen_rows.append(probes.probe_rows(frame[list(variable.columns)], values))
            elif values.is_categorical:
                chosen_rows.append(values.distinct().index.to_numpy())
    levels = None
    needs_pooling = any(variable.learns_from for variable, _ in learnt.values())
    if len(learnt) == len(plan.variables) and not needs_pooling:
        known = {factor: values for factor, (_, values) in learnt.items()}
        levels = _partition_levels(number, plan, wants_classes, table, row_arguments, known)
    rows = np.unique(np.concatenate(chosen_rows))
    learnt = {
        factor: (variable, values.take(rows)) for factor, (variable, values) in learnt.items()
    }
    return _PartitionResult(frame.take(rows), learnt, levels)


def _pool_variable(
    unlearnt: Variable, subsample: pd.DataFrame, by_partition: Sequence[tuple[Variable, Values]]
) -> tuple[Variable, Values] | None:
    """Combine what the partitions learnt of one variable. None means that it needs all the rows.

    `subsample` has all the partitions' subsamples. The variable is learnt again from those, and
    must behave there as it did in each partition.
    """
    try:
        pooled, values = unlearnt.learn(subsample)
    except ValueError:
        return None
    variables = [variable for variable, _ in by_partition]
    if any((v.code, v.learns_from) != (pooled.code, pooled.learns_from) for v in variables):
        return None
    pooled = replace(pooled, private=pooled.private.union(*(v.private for v in variables)))
    if pooled.learns_from == "moments":
        states = {
            name: transforms.pooled_scale([variable.context[name] for variable in variables])
            for name, state in pooled.learnt.items()
            if isinstance(state, dict) and "count" in state
        }
        return replace(pooled, context=pooled.context | states), values
    spans = pairwise(accumulate((len(local.is_missing) for _, local in by_partition), initial=0))
    is_same = pooled.is_bare or all(
        local.agrees_with(values.take(np.arange(*span)), probes.tolerance(subsample))
        for (_, local), span in zip(by_partition, spans, strict=True)
    )
    return (pooled, values) if is_same else None


def _merge_levels(by_partition: Sequence[_Levels]) -> _Levels:
    merged = {}
    for factor in dict.fromkeys(factor for levels in by_partition for factor in levels):
        name = factor[0] or "y"  # for error messages
        pieces = [levels[factor].rename(name) for levels in by_partition if factor in levels]
        if any(map(len, pieces)):
            merged[factor] = partitions.concatenate(pieces).drop_duplicates()
    return merged


def _keep_first_row(learnt: _Learnt) -> _Learnt:
    """Shrink the values for sending to the client, which needs only their type."""
    return {
        factor: (variable, values.take(np.arange(1)))
        for factor, (variable, values) in learnt.items()
    }


def _pool_partitions(
    plan: Plan, by_partition: Sequence[_PartitionResult | None]
) -> tuple[_Learnt, _Levels | None]:
    """Return the variables that could be pooled, and the levels, or None if those may change."""
    results = [result for result in by_partition if result is not None]
    subsample = partitions.concatenate([result.subsample for result in results], keeps_labels=True)
    learnt: _Learnt = {}
    for factor, variable in plan.variables.items():
        if all(factor in result.learnt for result in results):
            local = [result.learnt[factor] for result in results]
            if pooled := _pool_variable(variable, subsample, local):
                learnt[factor] = pooled
    levels = [result.levels for result in results if result.levels is not None]
    is_final = len(learnt) == len(plan.variables) and len(levels) == len(results)
    return _keep_first_row(learnt), _merge_levels(levels) if is_final else None


def _select_columns(plan: Plan, names: Sequence[str], table: pd.DataFrame) -> pd.DataFrame | None:
    frame = _model_frame(plan, table)
    return None if frame is None else frame[list(names)]


def _learn_from_all_rows(
    variables: Mapping[Factor, Variable], pieces: Sequence[pd.DataFrame | None]
) -> _Learnt:
    frame = partitions.concatenate(pieces, keeps_labels=True)
    return {factor: variable.learn(frame) for factor, variable in variables.items()}


def _split_values(
    learnt: _Learnt, pieces: Sequence[pd.DataFrame | None]
) -> list[dict[Factor, Values]]:
    """Cut the values of all the rows back into the partitions."""
    lengths = (0 if piece is None else len(piece) for piece in pieces)
    return [
        {factor: values.take(np.arange(*span)) for factor, (_, values) in learnt.items()}
        for span in pairwise(accumulate(lengths, initial=0))
    ]


def _gather_and_learn(
    plan: Plan, factors: Sequence[Factor], tables: Sequence[Delayed]
) -> tuple[Delayed, list[Delayed]]:
    """Learn `factors` from all the rows, lazily. Also returns their columns, by partition."""
    from dask import delayed

    variables = {factor: plan.variables[factor] for factor in factors}
    names = list(dict.fromkeys(name for v in variables.values() for name in v.columns))
    plan_node, names_node = partitions.as_node(plan), partitions.as_node(names)
    pieces = [delayed(_select_columns)(plan_node, names_node, table) for table in tables]
    return delayed(_learn_from_all_rows)(partitions.as_node(variables), pieces), pieces


def learn(
    client: Client,
    plan: Plan,
    wants_classes: bool,
    tables: Sequence[Delayed],
    row_arguments: Sequence[dict[str, object]],
) -> tuple[Plan, pd.Series[Any] | None]:
    """Return a plan that has learnt from all the rows, and if wanted the distinct values of y.

    The values of a variable that depends on other rows, such as a lag, are added to each
    partition's `row_arguments`. They stay delayed, so that they are computed from the same reading
    of the partition as the one that is packed.
    """
    from dask import delayed

    def map_partitions(function: Callable[..., object], current_plan: Plan) -> list[Delayed]:
        node, inputs = partitions.as_node(current_plan), zip(tables, row_arguments, strict=True)
        return [delayed(function)(k, node, wants_classes, *pair) for k, pair in enumerate(inputs)]

    results = map_partitions(_learn_partition, plan)
    pooling = delayed(_pool_partitions)(partitions.as_node(plan), results)
    learnt, distinct = client.compute(pooling).result()
    if unpooled := [factor for factor in plan.variables if factor not in learnt]:
        gathered, _ = _gather_and_learn(plan, unpooled, tables)
        learnt |= client.compute(delayed(_keep_first_row)(gathered)).result()
    if dependent := [factor for factor in unpooled if learnt[factor][0].obstacle]:
        values = delayed(_split_values)(*_gather_and_learn(plan, dependent, tables))
        for k, arguments in enumerate(row_arguments):
            arguments[PRECOMPUTED] = values[k]
    plan = plan.with_variables({factor: variable for factor, (variable, _) in learnt.items()})
    if distinct is None:
        merging = delayed(_merge_levels)(map_partitions(_partition_levels, plan))
        distinct = client.compute(merging).result()
    categorical = [factor for factor in plan.design.variables if learnt[factor][1].is_categorical]
    if not distinct.keys() >= set(categorical) or (wants_classes and OUTCOME not in distinct):
        raise ValueError("the data has no rows that are complete")
    levels = {factor: learnt[factor][1].levels(distinct[factor]) for factor in categorical}
    return replace(plan, design=plan.design.with_levels(levels)), distinct.get(OUTCOME)
