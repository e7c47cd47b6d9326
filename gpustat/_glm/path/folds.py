"""Assigning rows to folds: at random, at random by whole groups, or by the user's labels."""

from __future__ import annotations

import numbers
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from gpustat._glm.family import Family
from gpustat._glm.path.parts import Part, Parts, Rule
from gpustat._glm.types import Index, IntArray
from gpustat._input import arguments

MAX_FOLDS = 1000

# Takes the name of the argument that labels the rows, and its value.
MakeParts = Callable[[str, object], Parts]


@dataclass(frozen=True)
class Folds:
    """The folds of a model's rows."""

    parts: Parts
    rule: Rule
    labels: Sequence[object]  # what to call each fold in a message
    seed: int | None  # None if the user gave the folds

    @property
    def count(self) -> int:
        """The number of folds."""
        return len(self.labels)


def stratum_count(family: Family) -> int:
    """Give the number of values that `Part.strata` may have."""
    return len(family.classes) if family.has_classes else 3


def _count_strata(part: Part) -> IntArray:
    return np.bincount(part.strata, minlength=stratum_count(part.model._predictor.family))


def _deal_rows(count: int, seed: int, starts: IntArray, part: Part) -> IntArray:
    """Shuffle each stratum's rows, and deal them to the folds in turn.

    `starts` has, for each part and stratum, the number of rows that were dealt before.
    """
    rng = np.random.default_rng([seed, part.position])
    folds = np.empty(len(part.strata), np.int64)
    sizes = _count_strata(part)
    order = np.argsort(part.strata.astype(np.int16), kind="stable")
    for rows, start in zip(np.split(order, sizes.cumsum()), starts[part.position], strict=False):
        folds[rows] = (start + rng.permutation(len(rows))) % count
    return folds


def _random_rows(parts: Parts, count: int, seed: int) -> Rule:
    sizes = np.transpose(parts.each(_count_strata))  # strata by parts
    if (total := sizes.sum()) < count:
        raise ValueError(f"folds={count} needs as many rows with a weight, but there are {total}")
    return partial(_deal_rows, count, seed, (sizes.cumsum().reshape(sizes.shape) - sizes).T)


def _describe_labels(rarity: IntArray | None, part: Part) -> tuple[Index, IntArray, IntArray]:
    """List the labels of the active rows, with their sizes and the ranks of their rarest strata."""
    codes, labels = part.labelled
    sizes, ranks = np.bincount(codes, minlength=len(labels)), np.zeros(len(labels), np.int64)
    if rarity is not None:
        np.maximum.at(ranks, codes, rarity[part.strata])
    return labels[sizes > 0], sizes[sizes > 0], ranks[sizes > 0]


def _gather_labels(parts: Parts, rarity: IntArray | None) -> tuple[Index, IntArray, IntArray]:
    """Do as `_describe_labels` for all the parts. The labels are in order, if they have one."""
    import pandas as pd

    described = parts.each(partial(_describe_labels, rarity))
    if len(described) == 1:
        return described[0]
    labels, sizes, ranks = map(np.concatenate, zip(*described, strict=True))
    codes, distinct = pd.factorize(labels, sort=True)
    highest = np.zeros(len(distinct), np.int64)
    np.maximum.at(highest, codes, ranks)
    return pd.Index(distinct), np.bincount(codes, sizes).astype(np.int64), highest


def _look_up(labels: Index, folds: IntArray, part: Part) -> IntArray:
    codes, part_labels = part.labelled
    return folds[labels.get_indexer(part_labels)][codes]


def _random_groups(parts: Parts, count: int, seed: int) -> Rule:
    """Order the groups by their rarest stratum and size, and deal each round at random."""
    rarity = np.argsort(np.argsort(-np.sum(parts.each(_count_strata), axis=0), kind="stable"))
    labels, sizes, ranks = _gather_labels(parts, rarity)
    if len(labels) < count:
        raise ValueError(f"folds={count} needs as many groups, but there are {len(labels)}")
    rng = np.random.default_rng(seed)
    order = np.lexsort((rng.permutation(len(labels)), -sizes, -ranks))
    rounds = np.tile(np.arange(count), (-(-len(labels) // count), 1))
    folds = np.empty(len(labels), np.int64)
    folds[order] = rng.permuted(rounds, axis=1).ravel()[: len(labels)]
    return partial(_look_up, labels, folds)


def _given(parts: Parts) -> Folds:
    labels = _gather_labels(parts, None)[0]
    if not 2 <= len(labels) <= MAX_FOLDS:
        raise ValueError(
            f"folds must have from 2 to {MAX_FOLDS} different labels, but it has {len(labels)}"
            + "; to keep each label's rows together, pass it as groups with folds=10"
            * (len(labels) > MAX_FOLDS)
        )
    return Folds(parts, partial(_look_up, labels, np.arange(len(labels))), labels.tolist(), None)


def read_folds(make_parts: MakeParts, folds: object, groups: object, seed: object) -> Folds | None:
    """Check the arguments of `fit_path` that describe the folds, and assign the rows."""
    folds, seed = arguments.scalar(folds), arguments.seed(seed)
    is_count = isinstance(folds, numbers.Number | np.bool_)
    if groups is not None and not is_count:
        raise ValueError("groups are dealt to random folds, so pass a number as folds, such as 10")
    if folds is None:
        return None
    if hasattr(folds, "get_n_splits") or isinstance(folds, Iterator):
        raise TypeError(
            f"folds must be a number or a label for each row, not a {type(folds).__name__}; for a "
            "splitter of scikit-learn's, give each row the number of the split that tests it"
        )
    if not is_count:
        return _given(make_parts("folds", folds))
    count, parts = (
        arguments.whole_number(folds, "folds", 2, MAX_FOLDS),
        make_parts("groups", groups),
    )
    if groups is None:
        return Folds(parts, _random_rows(parts, count, seed), range(count), seed)
    parts = parts.coarsened()
    return Folds(parts, _random_groups(parts, count, seed), range(count), seed)


def _count_by_fold(rule: Rule, count: int, part: Part) -> IntArray:
    width = stratum_count(part.model._predictor.family)
    return np.bincount(rule(part) * width + part.strata, minlength=count * width).reshape(-1, width)


def needed_outcomes(family: Family) -> dict[str, list[int]]:
    """Name the outcomes without which an intercept has no finite estimate, with their strata."""
    if family.has_classes:
        return {f"row of the class {label!r}": [k] for k, label in enumerate(family.classes)}
    if family.takes_trials:
        return {"success": [1, 2], "failure": [0, 2]}
    return {} if family.has_squared_error else {"y above 0": [1]}


def check_outcomes(family: Family, folds: Folds) -> None:
    """Refuse folds that leave some training rows with no event, or without one of the classes."""
    sizes = np.sum(folds.parts.each(partial(_count_by_fold, folds.rule, folds.count)), axis=0)
    for outcome, strata in needed_outcomes(family).items():
        by_fold = sizes[:, strata].sum(axis=1)
        if np.count_nonzero(by_fold) != 1:
            continue
        remedy = "Merge rare classes" if family.has_classes else "Leave out folds"
        remedy = remedy if by_fold.sum() == 1 else "Use folds or groups that spread those rows out"
        raise ValueError(
            f"every {outcome} is in the fold {folds.labels[by_fold.argmax()]!r}, so the model has "
            f"no finite estimate without that fold. {remedy}"
        )
