"""Learning the states of a formula's transforms from all the partitions.

A mean and a standard deviation come from the partitions' own. Anything else, such as the quantiles
that place a spline's knots, is learnt by one worker from the whole of the columns concerned.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from gpustat._distributed import partitions
from gpustat._distributed.recipes import complete_rows
from gpustat._glm.formula import Design, uses_of
from gpustat._glm.tables import Plan

States = dict[str, dict[str, Any]]  # by each call's text

# A call with one argument, and so with no options.
_MOMENTS = re.compile(r"(center|scale|standardize)\([^,]*\)")


def _stateful_calls(design: Design, text: str) -> list[str]:
    """Give a Python factor's calls that learn from the rows, as those of center and bs do."""
    from gpustat._late import formulaic

    known = formulaic.transforms.TRANSFORMS | {"Q": None} | design.context
    return [
        call
        for name, call in uses_of([((text, "python"),)]).calls
        if hasattr(known.get(name), "__is_stateful_transform__")
    ]


def _stateful_part(design: Design) -> Design:
    """Keep the factors that learn from the rows, each as a term."""
    terms = tuple(
        ((text, way),)
        for text, way in design.factors
        if way == "python" and _stateful_calls(design, text)
    )
    read = uses_of(terms).values
    return replace(design, terms=terms, variables=tuple(v for v in design.variables if v in read))


def _parts(plan: Plan) -> list[Design]:
    return [_stateful_part(plan.outcome), _stateful_part(plan.design)]


def _states(part: Design, frame: Any) -> States:
    return part.probe(frame, [term[0][0] for term in part.terms])[1] if part.terms else {}


def _with_states(plan: Plan, states: Sequence[States]) -> Plan:
    outcome, design = (
        replace(own, transforms=found)
        for own, found in zip((plan.outcome, plan.design), states, strict=True)
    )
    return replace(plan, outcome=outcome, design=design)


def _needs_only_moments(part: Design) -> bool:
    for ((text, _),) in part.terms:
        calls = _stateful_calls(part, text)
        if (
            len(calls) > 1
            or not _MOMENTS.fullmatch(calls[0])
            or calls[0].partition("(")[0] in part.context
        ):
            return False
    return True


def _own_states(number: int, plan: Plan, table: Any, given: dict[str, Any]) -> Any:
    with partitions.named(number):
        frame = complete_rows(plan, table, given)
        return (
            None if frame is None else (len(frame), [_states(part, frame) for part in _parts(plan)])
        )


def _pool(counts: Sequence[int], states: Sequence[dict[str, Any]]) -> dict[str, Any]:
    first, total = states[0], sum(counts)
    pairs = list(zip(counts, states, strict=True))
    centre = first["center"] + sum(
        n / total * (own["center"] - first["center"]) for n, own in pairs
    )
    if first["scale"] is None:
        return first | {"center": centre}
    within = sum(own["scale"] ** 2 * (n - own["ddof"]) for n, own in pairs if n > own["ddof"])
    between = sum(n * (own["center"] - centre) ** 2 for n, own in pairs)
    with np.errstate(all="ignore"):
        return first | {
            "center": centre,
            "scale": np.sqrt((within + between) / (total - first["ddof"])),
        }


def _pool_all(plan: Plan, found: Sequence[Any]) -> Plan:
    if not (found := [own for own in found if own is not None]):
        return plan
    counts, states = zip(*found, strict=True)
    sides = zip(*states, strict=True)
    return _with_states(
        plan,
        [{call: _pool(counts, [own[call] for own in side]) for call in side[0]} for side in sides],
    )


def _own_columns(number: int, plan: Plan, table: Any, given: dict[str, Any]) -> Any:
    with partitions.named(number):
        frame = complete_rows(plan, table, given)
    wanted = dict.fromkeys(name for part in _parts(plan) for name in part.variables)
    return None if frame is None else frame[list(wanted)]


def _learn_whole(plan: Plan, pieces: Sequence[Any]) -> Plan:
    frame = partitions.concatenate(pieces)
    return _with_states(plan, [_states(part, frame) for part in _parts(plan)])


def learn(client: Any, plan: Plan, numbered: Sequence[tuple[int, Any]]) -> Plan:
    """Give the plan with its states. `numbered` has each partition's table and side arrays."""
    from dask import delayed

    if not any(part.terms for part in _parts(plan)):
        return plan
    is_simple = all(map(_needs_only_moments, _parts(plan)))
    take, join = (_own_states, _pool_all) if is_simple else (_own_columns, _learn_whole)
    node = partitions.whole(plan)
    learnt: Plan = partitions.compute(
        client, delayed(join)(node, [delayed(take)(k, node, *own) for k, own in numbered])
    )[0]
    return learnt
