"""Settling what a model learns from all its rows: its classes, and its formula's variables."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from gpustat._distributed import partitions
from gpustat._distributed.readers import FormulaRecipe, MatrixRecipe, Recipe
from gpustat._distributed.shard import Report
from gpustat._glm.classes import Labels
from gpustat._glm.family import Family
from gpustat._input import frames, limits


@dataclass(frozen=True)
class Classes:
    """Those that y shows."""

    labels: tuple[Any, ...]
    keeps_unused: bool  # they are an ordered categorical's, whether or not a row has each

    @classmethod
    def of(cls, family: Family, y: Any) -> "Classes":
        """Find them from the distinct values of y."""
        labels = Labels.read(y)
        keeps_unused = family.name == "ordinal" and labels.is_ordered
        return cls(labels.classes(labels.codes, family), keeps_unused)


def _own_outcomes(number: int, y: Any) -> Any:
    with partitions.named(number):
        distinct = frames.series(y, "y").dropna().drop_duplicates()
        limits.check_classes(len(distinct))
        return distinct


def _joined_outcomes(pieces: Sequence[Any]) -> Any:
    distinct = partitions.concatenate(pieces).drop_duplicates()
    limits.check_classes(len(distinct))
    return distinct


def settle(
    client: Any, recipe: Recipe, tables: Sequence[Any], given: Sequence[dict[str, Any]]
) -> tuple[Recipe, Classes | None]:
    """Complete a recipe, and a formula's `given`. Also gives any classes that it found."""
    from dask import delayed

    if isinstance(recipe, FormulaRecipe):
        from gpustat._distributed import variables

        family = recipe.plan.family
        wants_classes = recipe.classes is None and family.has_classes
        plan, outcomes = variables.learn(client, recipe.plan, wants_classes, tables, given)
        recipe = replace(recipe, plan=plan)
    elif isinstance(recipe, MatrixRecipe) and recipe.classes is None and recipe.family.has_classes:
        pieces = [delayed(_own_outcomes)(number, own["y"]) for number, own in enumerate(given)]
        family, outcomes = recipe.family, client.compute(delayed(_joined_outcomes)(pieces)).result()
    else:
        return recipe, None
    if outcomes is None:
        return recipe, None
    classes = Classes.of(family, outcomes)
    return replace(recipe, classes=classes.labels), classes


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
