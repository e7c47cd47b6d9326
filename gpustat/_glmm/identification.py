"""Refusing random effects whose variances the data cannot determine, whatever the outcomes are."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from gpustat._base.names import quote
from gpustat._base.warnings import DataWarning, warn
from gpustat._glm.absorbed.levels import Codes
from gpustat._glm.data import Data
from gpustat._glm.family import Family
from gpustat._glm.types import BoolArray
from gpustat._glmm.groups import Group, GroupRows
from gpustat._input import arrays

_FIRST_ROWS = 4096  # most pairs of factors are told apart by so many


class Sample(NamedTuple):
    """The size and the kind of a model's sample."""

    family: Family
    rows: int  # the active ones
    observations: float  # the sum of their frequency weights
    has_single_trials: bool  # each row is one label, or one success or failure

    @classmethod
    def of(cls, data: Data, is_inactive: BoolArray) -> Self:
        """Count the active rows. Raises ValueError if there are none."""
        family, row_data = data.family, data.row_data
        rows = data.rows.count
        if arrays.marks_any(is_inactive):
            rows -= int(np.count_nonzero(is_inactive))
        if not rows:
            raise ValueError("no rows are left to fit: each has a weight of 0 or no trials")
        observations = float(rows)
        if "freq_weights" in row_data:  # the core refuses invalid ones later
            total = row_data["freq_weights"].sum(dtype=np.float64, where=~is_inactive)
            observations = max(observations, float(total))
        is_binary = family.takes_trials and not (row_data.get("trials", np.ones(1)) > 1).any()
        return cls(family, rows, observations, is_binary or family.has_cutpoints)


def check_size(group: Group, sample: Sample) -> None:
    """Refuse a group with one level, or with too many effects for the rows, as lme4 does."""
    count, family, term = len(group.levels), sample.family, group.block_names[0]
    if count < 2:
        raise ValueError(
            f"the grouping factor {group.name} has only one level, {quote(group.levels.tolist())}, "
            f"so the variance of {term} cannot be estimated; leave the term out"
        )
    noise = f"the {family.name} family's own {family.aux_name}"
    if count >= sample.rows and family.has_dispersion:
        raise ValueError(
            f"the grouping factor {group.name} has a level for each of the {sample.rows:,} rows, "
            f"so the variance of {term} cannot be told apart from {noise}; leave the term out"
        )
    for size, block in zip(group.blocks, group.block_names, strict=True):
        effects = count * size
        is_saturated = effects == sample.observations and family.has_dispersion
        if effects > sample.observations or is_saturated:
            raise ValueError(
                f"the term {block} has {effects:,} effects ({size} for each of {count:,} levels) "
                f"and there are only {sample.observations:,.0f} observations, so its covariance "
                f"cannot be {f'told apart from {noise}' if family.has_dispersion else 'estimated'}"
                "; use fewer columns, or make them independent with ||"
            )
    if count >= sample.rows and sample.has_single_trials:
        warn(
            f"the grouping factor {group.name} has a level for each of the {sample.rows:,} rows. A "
            f"single {family.name} outcome says almost nothing about its level's effect, so the "
            f"variance of {term} will mean nothing",
            DataWarning,
        )


def _determines(first: Codes, second: Codes, level_count: int) -> bool:
    """Say whether the rows that share a level of the first factor share one of the second."""
    level_of = np.empty(level_count, second.dtype)
    level_of[first] = second
    return np.array_equal(level_of[first], second)


def check_distinct(groups: Sequence[tuple[Group, GroupRows]], is_inactive: BoolArray) -> None:
    """Refuse two groups that divide the rows in the same way and have a column in common."""
    active = ~is_inactive if arrays.marks_any(is_inactive) else slice(None)
    for (first, first_rows), (second, second_rows) in itertools.combinations(groups, 2):
        shared = [name for name in first.column_names if name in second.column_names]
        if not shared or (count := len(first.levels)) != len(second.levels):
            continue
        left, right = first_rows.codes[active], second_rows.codes[active]
        if all(_determines(left[:end], right[:end], count) for end in (_FIRST_ROWS, None)):
            raise ValueError(
                f"the grouping factors {first.name} and {second.name} divide the rows into the "
                f"same {count:,} levels, so their variances of {quote(shared)} cannot be told "
                "apart; leave one of them out"
            )
