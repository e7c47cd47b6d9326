"""Numbering the labels of an outcome that has classes."""

import itertools
from collections.abc import Iterable, Sized
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpustat import _core, _frames, _limits, _names
from gpustat._glm.rows import Rows
from gpustat._warnings import DataWarning, warn


@dataclass(frozen=True)
class Labels:
    """An outcome as numbers into `levels`, with NaN where it is missing."""

    codes: NDArray[np.float64]
    levels: list[Any]
    is_ordered: bool  # the levels are a categorical's own, in its order

    @classmethod
    def read(cls, y: Any) -> "Labels":
        """Find the labels that there are."""
        from gpustat._late import pd

        column = _frames.series(y, "y")
        is_ordered = isinstance(column.dtype, pd.CategoricalDtype) and bool(column.cat.ordered)
        if is_ordered:
            codes, levels = column.cat.codes.to_numpy(), column.cat.categories
        else:
            codes, levels = pd.factorize(column)
        return cls(np.where(codes < 0, np.nan, codes), levels.tolist(), is_ordered)

    def classes(self, codes: NDArray[np.float64], keeps_unused: bool) -> tuple[Any, ...]:
        """Give the classes that some of the codes show, in order."""
        if self.is_ordered and keeps_unused:
            _limits.check_classes(len(self.levels))
            return tuple(self.levels)
        counts = np.bincount(codes[codes >= 0].astype(np.intp), minlength=len(self.levels))
        _limits.check_classes(int(np.count_nonzero(counts)))
        seen = [level for level, count in zip(self.levels, counts, strict=True) if count]
        try:
            return tuple(seen if self.is_ordered else sorted(seen))
        except TypeError:
            raise TypeError(
                f"the values of y cannot be sorted: {_names.quote(seen)}; list them in classes="
            ) from None

    def numbered(
        self, codes: NDArray[np.float64], classes: tuple[Any, ...], rows: Rows
    ) -> NDArray[np.float64]:
        """Turn the codes of a model's rows into places among the classes."""
        place = {label: at for at, label in enumerate(classes)}
        table = np.array([*(place.get(level, -1) for level in self.levels), np.nan])
        numbers: NDArray[np.float64] = table[np.nan_to_num(codes, nan=-1).astype(np.intp)]
        if (strangers := np.flatnonzero(numbers < 0)).size:
            raise ValueError(
                f"y has {self.levels[int(codes[strangers[0]])]!r} in row "
                f"{rows.positions[strangers[0]]}, which is not among the classes: "
                f"{_names.quote(classes)}"
            )
        return numbers


def warn_if_alphabetical(classes: tuple[Any, ...]) -> None:
    """Doubt the order of an ordinal outcome's classes, which came from sorting."""
    if len(classes) > 1 and isinstance(classes[0], str):
        warn(
            f"y's levels were sorted as text, from the lowest: {_names.quote(classes)}; give "
            "their order in classes=, or make y an ordered categorical",
            DataWarning,
        )


def given(classes: Any) -> tuple[Any, ...]:
    """Check the `classes` argument."""
    if isinstance(classes, str) or not isinstance(classes, Iterable) or isinstance(classes, set):
        raise TypeError(f"classes must list the values that y may take, in order, not {classes!r}")
    listed = list(itertools.islice(classes, _core.GLM_MOST_CLASSES + 1))
    _limits.check_classes(len(classes if isinstance(classes, Sized) else listed), "classes=")
    labels = tuple(each.item() if isinstance(each, np.generic) else each for each in listed)
    if twice := _names.repeated(labels):
        raise ValueError(f"classes has {_names.quote(twice)} more than once")
    return labels
