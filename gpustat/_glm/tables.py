"""Reading a model's data from a formula and a table."""

from collections.abc import Mapping
from typing import Any

from gpustat import _frames, _inputs
from gpustat._glm import data as _data
from gpustat._glm import formula, variables
from gpustat._glm.family import Family
from gpustat._glm.formula import Design
from gpustat._glm.predictor import Predictor
from gpustat._glm.rows import Rows, gaps_in


def _outcome(family: Family, parts: list[Any], sides: dict[str, Any]) -> Any:
    """Give y. Successes beside failures add `trials` to the sides."""
    if len(parts) == 1:
        return parts[0].array
    if len(parts) != 2 or family.name != "binomial" or "trials" in sides:
        raise ValueError(
            "the formula's outcome must be one column, or for the binomial family without trials=, "
            "cbind(successes, failures)"
        )
    successes, failures = (_inputs.real_numbers(part, "the outcome") * 1.0 for part in parts)
    sides["trials"] = successes + failures
    return successes


def read(
    text: str,
    columns: dict[str, Any],
    index: Any,
    scope: Mapping[str, Any],
    family: Family,
    given: Mapping[str, Any],
    classes: Any,
    missing: str,
) -> tuple[_data.Data, Predictor]:
    """Evaluate the formula on the rows that are complete, so that no other row adds a level."""
    named = {side: name for side, name in given.items() if isinstance(name, str)}
    _frames.require(named.values(), columns, "data")
    sides = dict(given) | {side: columns[name] for side, name in named.items()}
    left, right = formula.parse(text, (name for name in columns if name not in named.values()))
    if family.name == "ordinal" and formula.INTERCEPT not in right:
        right = (formula.INTERCEPT, *right)  # the cutpoints span it, so factors lose a level
    outcome, design = Design.of(left, columns, scope), Design.of(right, columns, scope)
    used = tuple(dict.fromkeys(outcome.variables + design.variables))
    frame = variables.frame_of(used, columns, "data", index)
    if frame.empty:
        raise ValueError("data has no rows")

    rows = Rows(len(frame), None, index)
    if _data.drops_missing(missing):
        gaps = {repr(name): frame[name].isna().to_numpy() for name in used}
        for side, obj in sides.items():
            gaps[side] = gaps_in(_data.read_side(rows, family, side, obj))
        rows, kept = rows.without(gaps)
        frame = frame if kept is None else frame.iloc[kept]
    else:
        variables.refuse_gaps(frame, "data", "; missing='drop' leaves such rows out")

    for name in dict.fromkeys(text for term in right for text, way in term if way == "lookup"):
        variables.warn_if_untidy(frame[name])
    y = _outcome(family, formula.outcome(outcome, frame), sides)
    design, made = design.learn(frame)
    if made.offset is not None:
        own = _data.read_side(rows, family, "offset", sides["offset"]) if "offset" in sides else 0
        sides["offset"] = _data.read_side(rows, family, "offset", made.offset) + own
    table = _inputs.named_table(
        [(k, v.astype("f8", copy=False)) for k, v in made.x.items()], rows.count
    )
    data = _data.Data.read(family, table, y, sides, rows, classes, missing)
    intercept = formula.INTERCEPT in right and family.name != "ordinal"
    if "weights" in named and "weights" not in data.sides:  # they were a share's trials
        named["trials"] = named["weights"]
    carried = {side: named.get(side) for side in data.sides if side in (*given, "trials")}
    return data, Predictor(data.family, intercept, table.names, True, carried, design)
