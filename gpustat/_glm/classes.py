"""Numbering the labels of an outcome that has classes."""

import itertools
from collections.abc import Iterable, Sized
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpustat import _core
from gpustat._base import names
from gpustat._glm.family import Family
from gpustat._glm.rows import Rows
from gpustat._input import frames, limits
from gpustat._input.labels import warn_if_near_equal


@dataclass(frozen=True)
class Labels:
    """An outcome as numbers into `levels`, with NaN where it is missing."""

    codes: NDArray[np.float64]
    levels: list[Any]
    is_ordered: bool  # the levels are a categorical's own, in its order

    @classmethod
    def read(cls, y: Any) -> "Labels":
        """Find the labels that there are."""
        import pandas as pd

        column = frames.series(y, "y")
        is_ordered = isinstance(column.dtype, pd.CategoricalDtype) and bool(column.cat.ordered)
        if is_ordered:
            codes, levels = column.cat.codes.to_numpy(), column.cat.categories
        else:
            codes, levels = pd.factorize(column)
        return cls(np.where(codes < 0, np.nan, codes), levels.tolist(), is_ordered)

    def classes(self, codes: NDArray[np.float64], family: Family) -> tuple[Any, ...]:
        """Give the classes that some of the codes show, in order.

        An ordinal outcome keeps all of an ordered categorical's, and needs an order if it is text.
        """
        is_ordinal, found = family.name == "ordinal", self.levels
        if not (is_ordinal and self.is_ordered):
            counts = np.bincount(codes[codes >= 0].astype(np.intp), minlength=len(found))
            found = [level for level, count in zip(found, counts, strict=True) if count]
        limits.check_classes(len(found))
        if (
            is_ordinal
            and not self.is_ordered
            and any(isinstance(own, str | bytes) for own in found)
        ):
            raise ValueError(
                f"an ordinal y needs an order, and text has none: {names.quote(found)}; list the "
                "values from the lowest in classes=, or make y an ordered categorical"
            )
        warn_if_near_equal(found, "y has the classes", ", or list them in classes=")
        try:
            return tuple(found if self.is_ordered else sorted(found))
        except TypeError:
            raise TypeError(
                f"the values of y cannot be sorted: {names.quote(found)}; list them in classes="
            ) from None

    def numbered(
        self,
        codes: NDArray[np.float64],
        classes: tuple[Any, ...],
        rows: Rows,
        is_weightless: NDArray[np.bool_],
    ) -> NDArray[np.float64]:
        """Turn the codes of a model's rows into places among the classes.

        A row of weight 0 that is in none is put in the first.
        """
        place = {label: at for at, label in enumerate(classes)}
        table = np.array([*(place.get(level, -1) for level in self.levels), np.nan])
        numbers: NDArray[np.float64] = table[np.nan_to_num(codes, nan=-1).astype(np.intp)]
        numbers[is_weightless & ~(numbers >= 0)] = 0
        if (strangers := np.flatnonzero(numbers < 0)).size:
            raise ValueError(
                f"y has {self.levels[int(codes[strangers[0]])]!r} in row "
                f"{rows.positions[strangers[0]]}, which is not among the classes: "
                f"{names.quote(classes)}"
            )
        return numbers


def given(classes: Any) -> tuple[Any, ...]:
    """Check the `classes` argument."""
    if isinstance(classes, str) or not isinstance(classes, Iterable) or isinstance(classes, set):
        raise TypeError(f"classes must list the values that y may take, in order, not {classes!r}")
    listed = list(itertools.islice(classes, _core.GLM_MAX_CLASSES + 1))
    limits.check_classes(len(classes if isinstance(classes, Sized) else listed), "classes=")
    labels = tuple(each.item() if isinstance(each, np.generic) else each for each in listed)
    if twice := names.repeated(labels):
        raise ValueError(f"classes has {names.quote(twice)} more than once")
    return labels
