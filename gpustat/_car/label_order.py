"""The order of the labels along an axis that has no ids, such as times."""

import calendar
import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpustat._base import names
from gpustat._input import arrays

_NUMBERED = re.compile(r"(\D*)(\d+)(\D*)")
_CALENDAR = {name.lower()[:3] for name in (*calendar.month_abbr[1:], *calendar.day_abbr)}

# Months differ in length by less than this, and a missing step doubles one.
_MAX_UNEVEN = 1.5


def _spelled(texts: Any) -> Any:
    """Give the numbers or ISO dates that all the texts spell, as "week 3" does 3, or None."""
    import pandas as pd

    if not (numbers := pd.to_numeric(texts, errors="coerce")).hasnans:
        return numbers
    if not (dates := pd.to_datetime(texts, errors="coerce", format="ISO8601", utc=True)).hasnans:
        return dates
    parts = [found for text in texts if (found := _NUMBERED.fullmatch(text))]
    is_one_series = len(parts) == len(texts) and len({found.group(1, 3) for found in parts}) == 1
    return pd.Index([float(found[2]) for found in parts]) if is_one_series else None


def scale(labels: Any) -> NDArray[Any] | None:
    """Give each label's place on the scale that they lie on, or None if there is none."""
    import pandas as pd

    if arrays.is_pandas(labels, "CategoricalIndex"):
        # pandas sorts categories that no one has put in order.
        if labels.ordered or not labels.categories.is_monotonic_increasing:
            return np.asarray(labels.codes)
        labels = pd.Index(labels.tolist())
    if labels.inferred_type == "string" and (labels := _spelled(labels)) is None:
        return None
    if labels.inferred_type in ("date", "datetime"):
        labels = pd.to_datetime(labels, utc=True)
    if arrays.is_pandas(labels, "IntervalIndex"):
        labels = labels.left
    if arrays.is_pandas(labels, "DatetimeIndex", "TimedeltaIndex", "PeriodIndex"):
        return np.asarray(labels.asi8)
    is_numeric = labels.inferred_type in ("integer", "floating", "mixed-integer-float", "decimal")
    return np.asarray(labels, np.float64) if is_numeric else None


def in_order(index: Any, axis: int, name: str, *, of_areas: bool) -> Any:
    """Give the distinct labels of one level of an index, in the order of their axis.

    Those that lie on a scale are sorted, but for areas only if they count them. Others keep the
    order of the rows, which must then agree on one.
    """
    import pandas as pd

    level = index.get_level_values(axis)
    distinct = level.unique()
    places = scale(distinct)
    if places is not None and (not of_areas or _counts(places)):
        return distinct[np.argsort(places, kind="stable")]
    others = [codes for at, codes in enumerate(index.codes) if at != axis]
    if (pd.Series(distinct.get_indexer(level)).groupby(others).diff() < 0).any():
        advice = "give the graph ids" if of_areas else "use numbers, dates or ordered categories"
        raise ValueError(
            f"the rows do not agree on the order of {name}, whose labels are "
            f"{names.quote(distinct, 5)}; {advice}"
        )
    return distinct


def _counts(places: NDArray[Any]) -> bool:
    return places.min() in (0, 1) and bool((np.diff(np.sort(places)) == 1).all())


def _steps(places: NDArray[Any]) -> NDArray[np.float64]:
    """Give the differences, in the direction of most of the way."""
    steps = np.diff(places.astype(np.float64))
    return -steps if steps.sum() < 0 else steps


def disorder(labels: Any) -> str | None:
    """Say where labels that lie on a scale neither rise nor fall throughout, if anywhere."""
    if len(labels) < 2 or (places := scale(labels)) is None or _steps(places).min() > 0:
        return None
    at = int(_steps(places).argmin())
    return f"are not in order: {labels[at]} is followed by {labels[at + 1]}"


def may_number_rows(labels: Any) -> bool:
    """Say whether an index may be no more than the numbers of a table's rows."""
    return labels.name is None and labels.dtype.kind in "iu"


def doubt(labels: Any) -> str | None:
    """Say why these labels do not look like the even steps of a random walk, if they do not."""
    if may_number_rows(labels):
        return None
    if (places := scale(labels)) is None:
        words = [str(label).lower()[:3] for label in labels]
        is_alphabetical = len(words) > 3 and words == sorted(words) and set(words) <= _CALENDAR
        return "are in alphabetical order" if is_alphabetical else None
    steps = _steps(places)
    if steps.min() > 0 and steps.max() > _MAX_UNEVEN * steps.min():
        at = int(steps.argmax())
        return f"are not evenly spaced: {labels[at]} is followed by {labels[at + 1]}"
    return None
