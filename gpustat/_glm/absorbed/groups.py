"""The absorbed factors of a model's rows, and setting aside the groups with no finite effect."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from gpustat import _core
from gpustat._base.alignment import Aligned
from gpustat._base.names import quote
from gpustat._glm.absorbed import levels
from gpustat._glm.absorbed.levels import Codes
from gpustat._glm.data import Data
from gpustat._glm.family import Family
from gpustat._glm.types import Index, IntArray

if TYPE_CHECKING:
    from gpustat._formula.design import Design
    from gpustat._formula.syntax import Factor
    from gpustat._formula.values import Values

SET_ASIDE = 2  # a role from the core's screen_groups. The rows that are fitted have lower ones.
_MAX_NAMED = 5  # the most levels of a factor that a warning names


def quote_levels(labels: Index) -> str:
    """List the first few of some levels for a message, and count the rest."""
    rest = len(labels) - _MAX_NAMED
    return quote(labels[:_MAX_NAMED].tolist()) + f" and {rest:,} more" * (rest > 0)


def number_terms(design: Design, values: Mapping[Factor, Values]) -> dict[str, tuple[Codes, Index]]:
    """Give each absorbed term's codes and levels, by its name."""
    from gpustat._formula.syntax import term_name

    return {
        term_name(term): levels.number({factor[0]: values[factor] for factor in term})
        for term in design.terms
    }


def take(values: NDArray[Any], positions: IntArray) -> NDArray[Any]:
    """Give ``values[positions]`` for a vector, on all the host's threads."""
    if not (values.flags.c_contiguous and values.flags.aligned):
        return values[positions]
    return _core.recode_ids(positions, 0, values.view(f"i{values.itemsize}")).view(values.dtype)


def _constant_outcome(family: Family) -> str:
    if family.has_cutpoints:
        return "all in the lowest class or all in the highest"
    if family.takes_trials:
        return "all failures" + " or all successes" * (not family.restricts_eta)
    return "all 0" + " or less" * family.has_squared_error


@dataclass(frozen=True)
class Groups(Aligned):
    """Each row's level of each absorbed factor. The tuples have an entry for each factor."""

    design: Design  # the formula's part after the bar
    names: tuple[str, ...]
    labels: tuple[Index, ...]  # the levels, some of which may have no row that is fitted
    codes: tuple[Codes, ...]  # a row of zero weight may have the code that follows the levels
    roles: NDArray[np.uint8]  # each row's, as the core's screen_groups gives them
    singleton_count: int
    set_aside_count: int  # of rows
    # What CRV1 counts: the observations that are not singletons, and the levels that have some.
    counted_nobs: float
    counted_levels: tuple[int, ...]

    @classmethod
    def screen(cls, design: Design, values: Mapping[Factor, Values], data: Data) -> Self:
        """Code the levels, and find the singletons and the rows to set aside."""
        numbered = number_terms(design, values)
        codes, labels = zip(*numbered.values(), strict=True)
        for name, (_, term_labels) in numbered.items():
            levels.warn_if_suspicious(term_labels, f"the absorbed factor {name!r}")
        y, trials, weights, frequencies = (
            np.require(data.row_data[name], np.float64, ["C", "A"])
            if name in data.row_data
            else None
            for name in ("y", "trials", "weights", "freq_weights")
        )
        assert y is not None
        family, counts = data.family, tuple(len(term_labels) + 1 for term_labels in labels)
        number, class_count = family.number(trials is not None), len(family.classes)
        found = _core.screen_groups(
            number, class_count, y, trials, weights, frequencies, codes, counts
        )
        _, singletons, set_aside, _ = found["role_counts"]
        return cls(
            design=design,
            names=tuple(numbered),
            labels=labels,
            codes=codes,
            roles=found["roles"],
            singleton_count=singletons,
            set_aside_count=set_aside,
            counted_nobs=found["counted_observations"],
            counted_levels=found["counted_levels"],
        )

    @property
    def code_counts(self) -> tuple[int, ...]:
        """The number of codes of each factor, with the one for a missing value."""
        return tuple(len(labels) + 1 for labels in self.labels)

    def take(self, rows: IntArray) -> Self:
        """Give the groups of the rows that are not set aside. The levels keep their codes."""
        codes = tuple(take(codes, rows) for codes in self.codes)
        return replace(self, codes=codes, roles=take(self.roles, rows))

    def explain_set_aside(self, family: Family, removed: IntArray, kept: Groups) -> str:
        """Give the text of the warning. Raises ValueError if no row is left to fit."""
        if not (kept.roles < SET_ASIDE).any():
            raise ValueError(
                f"no rows are left to fit: each is in a group of {' or '.join(self.names)} whose "
                f"outcomes are {_constant_outcome(family)}, which has no finite effect"
            )
        named = []
        for k, name in enumerate(self.names):
            lost = _core.mark_ids(self.codes[k][removed], 0, self.code_counts[k])
            lost &= ~kept._occurs(k)
            if count := np.count_nonzero(lost):
                noun = "level" if count == 1 else "levels"
                named.append(
                    f"{count:,} {noun} of {name} ({quote_levels(self.labels[k][lost[:-1]])})"
                )
        text = (
            f"set aside {len(removed):,} of {len(self.roles):,} rows, as a group whose outcomes "
            f"are {_constant_outcome(family)} has no finite effect"
        )
        text += f": {'; '.join(named)}" if named else ""
        return f"{text}. Such rows say nothing about the coefficients"

    def _occurs(self, factor: int) -> NDArray[np.bool_]:
        """Mark the codes that some row of positive weight has."""
        codes, is_active = self.codes[factor], self.roles < SET_ASIDE
        return _core.mark_ids(
            codes if is_active.all() else codes[is_active], 0, self.code_counts[factor]
        )
