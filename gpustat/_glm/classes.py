"""Coding an outcome whose values are class labels as the numbers 0, 1, 2, ..."""

import itertools
from collections.abc import Hashable, Iterable, Sized
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from gpustat import _core
from gpustat._base import names
from gpustat._glm.family import Family
from gpustat._glm.rows import Rows
from gpustat._glm.types import BoolArray, FloatArray
from gpustat._input import frames, limits
from gpustat._input.labels import warn_if_near_equal


@dataclass(frozen=True)
class LabelledOutcome:
    """An outcome's labels, factorised."""

    codes: FloatArray  # each row's index into `levels`, or NaN where y is missing
    levels: list[Any]
    is_ordered: bool  # y is an ordered categorical, and `levels` are all its categories in order

    @classmethod
    def read(cls, y: object) -> Self:
        """Factorise y."""
        import pandas as pd

        column = frames.series(y, "y")
        is_ordered = isinstance(column.dtype, pd.CategoricalDtype) and bool(column.cat.ordered)
        if is_ordered:
            codes, levels = column.cat.codes.to_numpy(), column.cat.categories
        else:
            codes, levels = pd.factorize(column)
        return cls(np.where(codes < 0, np.nan, codes), levels.tolist(), is_ordered)

    def find_classes(self, codes: FloatArray, family: Family) -> tuple[Hashable, ...]:
        """Return, in order, the levels that occur in `codes`.

        An ordinal model keeps every category of an ordered categorical, even one that does not
        occur. It refuses plain text, which has no order.
        """
        is_ordinal, classes = family.has_cutpoints, self.levels
        if not (is_ordinal and self.is_ordered):
            counts = np.bincount(codes[codes >= 0].astype(np.intp), minlength=len(classes))
            classes = [level for level, count in zip(classes, counts, strict=True) if count]
        limits.check_classes(len(classes))
        is_text = any(isinstance(label, str | bytes) for label in classes)
        if is_ordinal and is_text and not self.is_ordered:
            raise ValueError(
                f"an ordinal y needs an order, and text has none: {names.quote(classes)}; list the "
                "values from the lowest in classes=, or make y an ordered categorical"
            )
        warn_if_near_equal(classes, "y has the classes", ", or list them in classes=")
        try:
            return tuple(classes if self.is_ordered else sorted(classes))
        except TypeError:
            raise TypeError(
                f"the values of y cannot be sorted: {names.quote(classes)}; list them in classes="
            ) from None

    def class_numbers(
        self,
        codes: FloatArray,
        classes: tuple[Hashable, ...],
        rows: Rows,
        has_zero_weight: BoolArray,
    ) -> FloatArray:
        """Convert the kept rows' `codes` to indices into `classes`.

        A row of zero weight whose label is missing or unknown is put in the first class.
        """
        class_number = {label: number for number, label in enumerate(classes)}
        # An unknown level becomes -1. A missing code picks the last entry, and stays NaN.
        by_code = np.array([*(class_number.get(level, -1) for level in self.levels), np.nan])
        numbers: FloatArray = by_code[np.nan_to_num(codes, nan=-1).astype(np.intp)]
        numbers[has_zero_weight & ~(numbers >= 0)] = 0
        if (unknown_rows := np.flatnonzero(numbers < 0)).size:
            raise ValueError(
                f"y has {self.levels[int(codes[unknown_rows[0]])]!r} in row "
                f"{rows.positions[unknown_rows[0]]}, which is not among the classes: "
                f"{names.quote(classes)}"
            )
        return numbers


def read_classes(classes: object) -> tuple[Hashable, ...] | None:
    """Check the `classes` argument, and return it as a tuple of Python values, or None."""
    if classes is None:
        return None
    if isinstance(classes, str) or not isinstance(classes, Iterable) or isinstance(classes, set):
        raise TypeError(f"classes must list the values that y may take, in order, not {classes!r}")
    listed = list(
        itertools.islice(classes, _core.GLM_MAX_CLASSES + 1)
    )  # the iterable may be endless
    limits.check_classes(len(classes if isinstance(classes, Sized) else listed), "classes=")
    labels = tuple(label.item() if isinstance(label, np.generic) else label for label in listed)
    if duplicates := names.repeated(labels):
        raise ValueError(f"classes has {names.quote(duplicates)} more than once")
    return labels
