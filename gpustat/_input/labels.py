"""Labels: the levels of a factor, the classes of an outcome, and the names of clusters."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from gpustat._base import names
from gpustat._base.warnings import DataWarning, warn

if TYPE_CHECKING:
    import pandas as pd

_NUMBER = re.compile(
    r"\s*[-+\N{MINUS SIGN}(]?[$€£]?\s*[.,]?\d[\d.,'\s]*(e[-+]?\d+)?[%)$€£\s]*", re.I
)
_INVISIBLE = re.compile("[\u00ad\u200b-\u200f\u2060\ufeff]")
_MIN_NUMBERS = 12  # fewer are likely to be codes


def refuse_unknown(
    name: str, values: "pd.Series[Any]", is_unknown: Any, levels: Sequence[Any], rows: Any = None
) -> None:
    """Name the levels that a model does not know, if there are any. `rows` numbers the values."""
    if (places := np.flatnonzero(is_unknown)).size:
        raise ValueError(
            f"{name} has the unknown level {names.quote(values.iloc[places].unique().tolist())} "
            f"(first in row {places[0] if rows is None else rows[places[0]]}); the model knows "
            f"{names.quote(levels, 20)}"
        )


def codes_among(
    values: "pd.Series[Any]", levels: Sequence[Any], name: str, rows: Any = None
) -> NDArray[np.intp]:
    """Give each value's place among the levels, or -1 if it is missing. Refuses any other."""
    own_codes, own = values.factorize()
    places = {label: at for at, label in enumerate(levels)}
    table = np.array([*(places.get(label, -2) for label in own.tolist()), -1], np.intp)
    codes: NDArray[np.intp] = table[own_codes]
    refuse_unknown(name, values, codes == -2, levels, rows)
    return codes


def tidy(label: Any) -> str:
    """Give the text that near-equal labels share."""
    text = str(label)
    if not text.isascii():
        text = _INVISIBLE.sub("", unicodedata.normalize("NFKC", text))
    text = " ".join(text.split())
    is_genotype = len(text) == 2 and text[0].lower() == text[1].lower()  # as AA, Aa and aa are
    return text if is_genotype else text.casefold()


def near_equal(labels: Iterable[Any]) -> list[Any]:
    """Give the first set of distinct labels that differ only in spaces, case, encoding or type."""
    if getattr(getattr(labels, "dtype", None), "kind", "O") not in "OU":
        return []
    listed = list(labels)
    if not any(isinstance(label, str) for label in listed):
        return []
    keys = [tidy(label) for label in listed]
    twice = names.repeated(keys)[:1]
    return [label for label, key in zip(listed, keys, strict=True) if key in twice]


def warn_if_near_equal(labels: Iterable[Any], subject: str, remedy: str = "") -> None:
    """Point out labels that look like one label typed in two ways. `subject` starts the message."""
    if alike := near_equal(labels):
        warn(
            f"{subject} {names.quote(alike)}, which differ only in spaces, case, encoding or "
            f"type, and were kept apart. Merge them{remedy}",
            DataWarning,
        )


def warn_if_untidy(name: str, levels: Sequence[Any], is_text: bool) -> None:
    """Point out levels that look like the result of a slip. A categorical is not `is_text`."""
    others = [str(level) for level in levels if not _NUMBER.fullmatch(str(level))]
    if is_text and len(levels) - len(others) >= max(_MIN_NUMBERS, 3 * len(others)):
        warn(
            f"the column {name!r} holds numbers as text, such as {(others or levels)[0]!r}, so "
            f"each of its {len(levels)} values became a level. Convert it, or write C({name})",
            DataWarning,
        )
    else:
        warn_if_near_equal(levels, f"the column {name!r} has the levels", f", or write C({name})")
