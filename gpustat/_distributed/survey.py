"""Settling what a model learns from all its rows: classes, levels and the states of transforms.

Each partition gives a few rows that show every level it has. Learning from those, in the ordinary
way, then gives what learning from all the rows would. All of it runs on the workers.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from gpustat import _frames, _limits, _warnings
from gpustat._distributed import partitions, transforms
from gpustat._distributed.recipes import FormulaRecipe, MatrixRecipe, Recipe, complete_rows
from gpustat._distributed.shard import Report
from gpustat._glm import formula
from gpustat._glm.classes import Labels, warn_if_alphabetical
from gpustat._glm.family import Family
from gpustat._glm.tables import Plan

if TYPE_CHECKING:
    import pandas as pd


_STRANGERS = 32


@dataclass(frozen=True)
class Classes:
    """Those that y shows."""

    labels: tuple[Any, ...]
    keeps_unused: bool  # they are an ordered categorical's, whether or not a row has each
    is_sorted_ordinal: bool


def _first_of_each(values: Any, name: str) -> Any:
    return ~_frames.series(values, name).duplicated().to_numpy()


def _first_of_each_class(y: "pd.Series[Any]") -> Any:
    firsts = _first_of_each(y, "y") & y.notna().to_numpy()
    _limits.check_classes(firsts.sum())
    return firsts


def _classes(family: Family, y: Any) -> Classes:
    labels, is_ordinal = Labels.read(y), family.name == "ordinal"
    found = labels.classes(labels.codes, is_ordinal)
    return Classes(found, is_ordinal and labels.is_ordered, is_ordinal and not labels.is_ordered)


def _outcomes_shown(number: int, y: Any) -> Any:
    with partitions.named(number):
        y = _frames.series(y, "y")
        return y[_first_of_each_class(y)]


def _classes_of_all(family: Family, shown: Sequence[Any]) -> Classes:
    return _classes(family, partitions.concatenate(shown))


def _find_classes(client: Any, family: Family, outcomes: Sequence[Any]) -> Classes:
    """Find the classes from the partitions of y."""
    from dask import delayed

    shown = [delayed(_outcomes_shown)(number, y) for number, y in enumerate(outcomes)]
    found: Classes = client.compute(
        delayed(_classes_of_all)(partitions.whole(family), shown)
    ).result()
    return found


def _has_levels(values: Any) -> bool:
    kind = getattr(getattr(values, "__formulaic_metadata__", None), "kind", None)
    is_coded = kind is not None and kind.value == "categorical"
    return is_coded or getattr(getattr(values, "dtype", None), "kind", "f") in "OSUT"


def _rows_shown(
    number: int, plan: Plan, wants_classes: bool, table: Any, given: dict[str, Any]
) -> Any:
    """Give the first row, and the first with each level of each factor."""
    with partitions.named(number):
        if (frame := complete_rows(plan, table, given)) is None:
            return None
        factors = plan.design.factors
        # A hashed factor has no levels to settle, and may have a value for each row.
        texts = [
            text for text, way in factors if way == "python" and not text.startswith("hashed(")
        ]
        values = plan.design.probe(frame, texts)[0] if texts else []
        shown = np.arange(len(frame)) == 0
        for column in filter(
            _has_levels, [*values, *(frame[text] for text, way in factors if way == "lookup")]
        ):
            shown |= _first_of_each(getattr(column, "__wrapped__", column), "a term")
        if wants_classes:
            shown |= _first_of_each_class(formula.outcome(plan.outcome, frame)[0])
        return frame[shown]


def _learn_levels(
    plan: Plan, wants_classes: bool, pieces: Sequence[Any]
) -> tuple[dict[str, Any], Classes | None, list[_warnings.Note]]:
    frame = partitions.concatenate(pieces)
    with _warnings.collected() as notes:
        plan.warn_if_untidy(frame)
    outcome = formula.outcome(plan.outcome, frame)[0] if wants_classes else None
    classes = _classes(plan.family, outcome) if wants_classes else None
    places = np.linspace(0, len(frame) - 1, min(len(frame), _STRANGERS)).astype(np.intp)
    learnt = replace(plan, design=plan.design.learn(frame)[0])
    return {"plan": learnt, "strangers": frame.iloc[places]}, classes, notes


def _learn_plan(
    client: Any, plan: Plan, wants_classes: bool, tables: Sequence[Any], sides: Sequence[Any]
) -> tuple[dict[str, Any], Classes | None]:
    """Give what a FormulaRecipe learns, and the classes if they are wanted."""
    from dask import delayed

    numbered = list(enumerate(zip(tables, sides, strict=True)))
    plan = transforms.learn(client, plan, numbered)
    node = partitions.whole(plan)
    shown = [delayed(_rows_shown)(k, node, wants_classes, *own) for k, own in numbered]
    learnt, classes, notes = client.compute(
        delayed(_learn_levels)(node, wants_classes, shown)
    ).result()
    for note in notes:
        _warnings.warn(*note)
    return learnt, classes


def settle(
    client: Any, recipe: Recipe, tables: Sequence[Any], given: Sequence[dict[str, Any]]
) -> tuple[Recipe, Classes | None]:
    """Complete a recipe. Also gives the classes, if it had to find them."""
    classes = None
    if isinstance(recipe, FormulaRecipe):
        wants_classes = recipe.classes is None and recipe.plan.family.has_classes
        learnt, classes = _learn_plan(client, recipe.plan, wants_classes, tables, given)
        recipe = replace(recipe, **learnt)
    elif isinstance(recipe, MatrixRecipe) and recipe.classes is None and recipe.family.has_classes:
        classes = _find_classes(client, recipe.family, [own["y"] for own in given])
    if classes and classes.is_sorted_ordinal:
        warn_if_alphabetical(classes.labels)
    return recipe if classes is None else replace(recipe, classes=classes.labels), classes


def revised(recipe: Recipe, classes: Classes | None, reports: Sequence[Report]) -> Recipe | None:
    """Give a better recipe, in the rare cases that only packing shows the need for one.

    Every row of a class may have been dropped. And a binomial y may hold shares in some partitions,
    and only 0 and 1 in others.
    """
    seen = sorted({place for report in reports for place in report.classes_seen})
    if classes and not classes.keeps_unused and 0 < len(seen) < len(classes.labels):
        return replace(recipe, classes=tuple(classes.labels[place] for place in seen))
    if len({report.has_trials for report in reports if report.kept}) > 1:
        return replace(recipe, weights_are_trials=True)
    return None
