"""Learning a formula's variables from all the partitions, as they would be learnt in memory.

Each partition first tries each variable by itself. That settles one that needs only its own row,
and `center` and `scale`, whose sums can be pooled. For any other, one worker takes the whole of the
columns that it reads.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import pandas as pd

from gpustat._base import warnings
from gpustat._distributed import partitions
from gpustat._distributed.readers import COMPUTED, read_rows
from gpustat._formula import transforms, trials
from gpustat._formula.syntax import Factor
from gpustat._formula.values import Values
from gpustat._formula.variable import Variable
from gpustat._glm.rows import NoRowsError
from gpustat._glm.tables import OUTCOME, Plan, with_weight
from gpustat._input import frames, limits

Learnt = dict[Factor, tuple[Variable, Values]]  # with the values of a few rows
Distinct = dict[Factor, "pd.Series[Any]"]


@dataclass(frozen=True)
class _Trial:
    """What a partition found by itself."""

    rows: "pd.DataFrame"  # a few, which show the columns' types and would show a dependence
    learnt: Learnt  # on those rows, of the variables that need no other partition's columns
    distinct: Distinct | None  # if every variable's values were final


def _frame(plan: Plan, table: Any) -> "pd.DataFrame | None":
    return plan.frame(frames.columns(table, "data"), table.index) if len(table) else None


def _distinct(
    number: int,
    plan: Plan,
    wants_classes: bool,
    table: Any,
    given: dict[str, Any],
    known: Any = None,
) -> Distinct:
    """Give the levels and classes of the rows that are kept. Packing tells of the others."""
    with partitions.named(number), warnings.collected():
        try:
            values = with_weight(*read_rows(plan, table, given, known))
        except NoRowsError:
            return {}
        found = {
            factor: own.distinct()
            for factor, own in values.items()
            if (wants_classes if factor == OUTCOME else own.is_categorical)
        }
        limits.check_classes(len(found.get(OUTCOME, ())))
    return found


def _try(
    number: int, plan: Plan, wants_classes: bool, table: Any, given: dict[str, Any]
) -> _Trial | None:
    with partitions.named(number):
        if (frame := _frame(plan, table)) is None:
            return None
    learnt: Learnt = {}
    rows = [frame.notna().to_numpy().argmax(axis=0), np.zeros(1, np.intp)]
    for factor, variable in plan.variables.items():
        try:
            own, values = variable.learn(frame)
        except ValueError:  # if the whole fails too, that error is given
            continue
        if own.learns_from != "columns":
            learnt[factor] = own, values
            if not own.is_bare:
                rows.append(trials.telling_rows(frame[list(own.columns)], values))
            elif values.is_categorical:
                rows.append(values.distinct().index.to_numpy())
    distinct = None
    if len(learnt) == len(plan.variables) and not any(
        own.learns_from for own, _ in learnt.values()
    ):
        known = {factor: values for factor, (_, values) in learnt.items()}
        distinct = _distinct(number, plan, wants_classes, table, given, known)
    few = np.unique(np.concatenate(rows))
    shown = {factor: (own, values.take(few)) for factor, (own, values) in learnt.items()}
    return _Trial(frame.take(few), shown, distinct)


def _pooled(
    variable: Variable, frame: "pd.DataFrame", parts: Sequence[tuple[Variable, Values]]
) -> tuple[Variable, Values] | None:
    """Join what each partition learnt of a variable, if that is what the whole would give."""
    try:
        whole, values = variable.learn(frame)
    except ValueError:
        return None
    if any((own.code, own.learns_from) != (whole.code, whole.learns_from) for own, _ in parts):
        return None
    whole = replace(whole, private=whole.private.union(*(own.private for own, _ in parts)))
    if whole.learns_from == "moments":
        states = {
            name: transforms.pooled_scale([own.context[name] for own, _ in parts])
            for name, state in whole.learnt.items()
            if isinstance(state, dict) and "count" in state
        }
        return replace(whole, context=whole.context | states), values
    ends = pairwise(accumulate((len(own.gaps) for _, own in parts), initial=0))
    is_same = whole.is_bare or all(
        own.agrees_with(values.take(np.arange(*end)), trials.tolerance(frame))
        for (_, own), end in zip(parts, ends, strict=True)
    )
    return (whole, values) if is_same else None


def _joined_levels(found: Sequence[Distinct]) -> Distinct:
    if not any(found):
        return {}
    factors = dict.fromkeys(factor for own in found for factor in own)
    joined = {}
    for factor in factors:
        pieces = [own[factor].rename(factor[0] or "y") for own in found if factor in own]
        if any(map(len, pieces)):
            joined[factor] = partitions.concatenate(pieces).drop_duplicates()
    return joined


def _join(plan: Plan, tried: Sequence[_Trial | None]) -> tuple[Learnt, Distinct | None]:
    """Give the variables that are settled, and the levels if all of them are final."""
    found = [own for own in tried if own is not None]
    frame = partitions.concatenate([own.rows for own in found], keeps_labels=True)
    learnt: Learnt = {}
    for factor, variable in plan.variables.items():
        if all(factor in own.learnt for own in found):
            pooled = _pooled(variable, frame, [own.learnt[factor] for own in found])
            learnt |= {factor: (pooled[0], pooled[1].take(np.arange(1)))} if pooled else {}
    levels = [own.distinct for own in found if own.distinct is not None]
    is_final = len(learnt) == len(plan.variables) and len(levels) == len(found)
    return learnt, _joined_levels(levels) if is_final else None


def _own_columns(plan: Plan, wanted: Sequence[str], table: Any) -> Any:
    frame = _frame(plan, table)
    return None if frame is None else frame[list(wanted)]


def _learn_whole(variables: Mapping[Factor, Variable], pieces: Sequence[Any]) -> Learnt:
    frame = partitions.concatenate(pieces, keeps_labels=True)
    return {factor: own.learn(frame) for factor, own in variables.items()}


def _briefly(learnt: Learnt) -> Learnt:
    return {factor: (own, values.take(np.arange(1))) for factor, (own, values) in learnt.items()}


def _shares(learnt: Learnt, pieces: Sequence[Any]) -> list[dict[Factor, Values]]:
    ends = pairwise(accumulate((0 if own is None else len(own) for own in pieces), initial=0))
    return [{key: own.take(np.arange(*end)) for key, (_, own) in learnt.items()} for end in ends]


def _gathered(plan: Plan, factors: Sequence[Factor], tables: Sequence[Any]) -> tuple[Any, Any]:
    """Give, delayed, what some variables learn from all rows, and each partition's columns."""
    from dask import delayed

    variables = {factor: plan.variables[factor] for factor in factors}
    wanted = list(dict.fromkeys(name for own in variables.values() for name in own.columns))
    node, names = partitions.whole(plan), partitions.whole(wanted)
    pieces = [delayed(_own_columns)(node, names, table) for table in tables]
    return delayed(_learn_whole)(partitions.whole(variables), pieces), pieces


def learn(
    client: Any,
    plan: Plan,
    wants_classes: bool,
    tables: Sequence[Any],
    given: Sequence[dict[str, Any]],
) -> tuple[Plan, "pd.Series[Any] | None"]:
    """Give the plan that has learnt, and if they are wanted the outcome's distinct values.

    The values of a variable that depends on other rows, such as a lag, are added to each of
    `given`. They stay delayed, so that they come from the reading of the partition that is packed.
    """
    from dask import delayed

    def over_partitions(work: Any, own_plan: Plan) -> list[Any]:
        node, pairs = partitions.whole(own_plan), enumerate(zip(tables, given, strict=True))
        return [delayed(work)(number, node, wants_classes, *own) for number, own in pairs]

    first = delayed(_join)(partitions.whole(plan), over_partitions(_try, plan))
    learnt, distinct = client.compute(first).result()
    if rest := [factor for factor in plan.variables if factor not in learnt]:
        learnt |= client.compute(delayed(_briefly)(_gathered(plan, rest, tables)[0])).result()
    if dependent := [factor for factor in rest if learnt[factor][0].obstacle]:
        shares = delayed(_shares)(*_gathered(plan, dependent, tables))
        for number, own in enumerate(given):
            own[COMPUTED] = shares[number]
    plan = plan.with_variables({factor: variable for factor, (variable, _) in learnt.items()})
    if distinct is None:
        second = delayed(_joined_levels)(over_partitions(_distinct, plan))
        distinct = client.compute(second).result()
    factors = [factor for factor in plan.design.variables if learnt[factor][1].is_categorical]
    if not distinct.keys() >= set(factors) or (wants_classes and OUTCOME not in distinct):
        raise ValueError("the data has no rows that are complete")
    levels = {factor: learnt[factor][1].levels(distinct[factor]) for factor in factors}
    return replace(plan, design=plan.design.settled(levels)), distinct.get(OUTCOME)
