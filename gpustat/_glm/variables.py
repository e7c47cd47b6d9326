"""The columns that a formula reads. New ones are given the types that it was trained on."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from gpustat import _frames, _inputs, _names
from gpustat._warnings import DataWarning, warn

if TYPE_CHECKING:
    import pandas as pd

# "boolean", "integer", "number", "date" or "label"; or a categorical's (categories, is_ordered).
Kind = str | tuple[list[Any], bool]

_KINDS = {
    "boolean": "boolean",
    "integer": "integer",
    **dict.fromkeys(("floating", "decimal", "mixed-integer-float"), "number"),
    **dict.fromkeys(("date", "datetime", "datetime64"), "date"),
}


_NUMBER = re.compile(
    r"\s*[-+\N{MINUS SIGN}(]?[$€£]?\s*[.,]?\d[\d.,'\s]*(e[-+]?\d+)?[%)$€£\s]*", re.I
)
_LEAST_NUMBERS = 12  # fewer are likely to be codes


def _plain_kind(column: "pd.Series[Any]") -> str:
    from gpustat._late import pd

    values = column.cat.categories if isinstance(column.dtype, pd.CategoricalDtype) else column
    return _KINDS.get(pd.api.types.infer_dtype(values), "label")


def kind_of(column: "pd.Series[Any]", is_computed_with: bool, stays_whole: bool) -> Kind:
    """Settle a training column's kind. Integers become floats, whose products cannot wrap."""
    from gpustat._late import pd

    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column if is_computed_with else column.cat.remove_unused_categories()
        return column.cat.categories.tolist(), bool(column.cat.ordered)
    kind = _plain_kind(column)
    return "number" if kind == "integer" and not stays_whole else kind


def _tidy(level: str) -> str:
    text = " ".join(unicodedata.normalize("NFKC", level).split())
    return text.casefold() if len(text) > 2 else text  # short codes, such as Aa, may use case


def warn_if_untidy(column: "pd.Series[Any]") -> None:
    """Point out text that is about to become levels, but looks like the result of a slip."""
    if (
        column.dtype.kind != "O"
        or str(column.dtype) == "category"
        or _plain_kind(column) != "label"
    ):
        return
    name, levels = column.name, [str(level) for level in column.unique()]
    others = [level for level in levels if not _NUMBER.fullmatch(level)]
    if len(levels) - len(others) >= max(_LEAST_NUMBERS, 3 * len(others)):
        text = (
            f"the column {name!r} holds numbers as text, such as {(others or levels)[0]!r}, so "
            f"each of its {len(levels)} values became a level. Convert it, or write C({name})"
        )
        warn(text, DataWarning)
    elif twice := _names.repeated(map(_tidy, levels)):
        alike = _names.quote(level for level in levels if _tidy(level) == twice[0])
        text = (
            f"the column {name!r} has the levels {alike}, which differ only in spaces, case or "
            f"encoding. Merge them, or write C({name})"
        )
        warn(text, DataWarning)


def refuse_strangers(name: str, values: Any, is_unknown: Any, levels: Any, rows: Any) -> None:
    """Name the levels that a model does not know, if there are any."""
    if (places := np.flatnonzero(is_unknown)).size:
        raise ValueError(
            f"{name} has the unknown level {_names.quote(values.iloc[places].unique().tolist())} "
            f"(first in row {rows[places[0]]}); the model knows {_names.quote(levels, 20)}"
        )


def _as_categorical(column: "pd.Series[Any]", categories: list[Any], is_ordered: bool) -> Any:
    from gpustat._late import pd

    own_codes, own = pd.factorize(column)
    places = {label: at for at, label in enumerate(categories)}
    codes = np.array([places.get(label, -1) for label in own], np.intp)[own_codes]
    refuse_strangers(str(column.name), column, codes < 0, categories, column.index)
    return pd.Categorical.from_codes(codes, pd.Index(categories), is_ordered)


def conform(column: "pd.Series[Any]", kind: Kind) -> Any:
    """Give the values of a column that has no gaps as that kind, or say why they cannot be."""
    from gpustat._late import pd

    if not isinstance(kind, str):
        return _as_categorical(column, *kind)
    own = _plain_kind(column)
    if kind == "label":
        is_time = column.dtype.kind == "m" or isinstance(column.dtype, pd.PeriodDtype)
        return column.array if is_time else pd.Series(column.to_numpy(object), dtype=object)
    if own == "label" or (own == "date") != (kind == "date"):
        raise TypeError(
            f"the model was made with {kind}s in the column {column.name!r}, but row "
            f"{column.index[0]} has {column.iloc[0]!r}"
        )
    if kind == "date":
        return pd.to_datetime(np.asarray(column))
    numbers = np.asarray(column).astype(np.float64)
    if kind == "boolean":
        refuse_strangers(
            str(column.name), column, numbers * (1 - numbers), [False, True], column.index
        )
        return numbers == 1
    is_whole = (
        kind == "integer"
        and (np.abs(numbers) < 2.0**63).all()
        and (np.rint(numbers) == numbers).all()
    )
    return np.asarray(column).astype(np.int64) if is_whole else numbers


def frame_of(
    variables: Sequence[str], data: Mapping[str, Any], name: str, index: Any
) -> "pd.DataFrame":
    """Take some of a table's columns, indexed by position. Any with labels must have `index`."""
    from gpustat._late import pd

    _frames.require(variables, data, name)
    found = {key: _frames.series(data[key], f"column {key!r}") for key in variables}
    lengths = {key: len(column) for key, column in found.items()}
    if len(set(lengths.values())) > 1:
        raise ValueError(f"the columns of {name} differ in length: {lengths}")
    for key in variables if index is not None else ():
        _inputs.check_labels(data[key], f"column {key!r}", index)
    rows = next(iter(lengths.values())) if lengths else len(next(iter(data.values()), ()))
    return pd.DataFrame(found, index=pd.RangeIndex(rows), copy=False)


def refuse_gaps(frame: "pd.DataFrame", name: str, advice: str = "") -> None:
    """Name the first missing value, if there is one."""
    gaps = frame.isna().to_numpy()
    if gaps.any():
        row, column = divmod(int(gaps.argmax()), gaps.shape[1])
        raise ValueError(
            f"{name} has a missing value (NaN) in row {row}, column "
            f"{frame.columns[column]!r}{advice}"
        )
