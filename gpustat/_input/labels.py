"""Checking labels: the levels of a factor, the classes of an outcome and the names of clusters."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gpustat._base import names
from gpustat._base.warnings import DataWarning, warn
from gpustat._input import codes

if TYPE_CHECKING:
    import pandas as pd

# Each value's row in the user's table, for messages. It differs from the position once rows are
# dropped.
RowNumbers = Sequence[int] | NDArray[np.integer[Any]]

_NUMBER = re.compile(
    r"\s*[-+\N{MINUS SIGN}(]?[$€£]?\s*[.,]?\d[\d.,'\s]*(e[-+]?\d+)?[%)$€£\s]*", re.I
)
_INVISIBLE = re.compile("[\u00ad\u200b-\u200f\u2060\ufeff]")
_MIN_NUMERIC_LEVELS = 12  # text with fewer distinct numbers is likely to be codes of categories
_UNKNOWN_CODE = -2


def refuse_unknown(
    name: str,
    values: "pd.Series[Any]",
    is_unknown: ArrayLike,
    levels: Sequence[object],
    row_numbers: RowNumbers | None = None,
) -> None:
    """Raise an error that names the values marked by `is_unknown`, if there are any."""
    if (positions := np.flatnonzero(is_unknown)).size:
        unknown_levels = values.iloc[positions].unique().tolist()
        first_row = positions[0] if row_numbers is None else row_numbers[positions[0]]
        raise ValueError(
            f"{name} has the unknown level {names.quote(unknown_levels)} "
            f"(first in row {first_row}); the model knows {names.quote(levels, 20)}. To predict "
            "for a factor's new level, see new_levels="
        )


def level_codes(
    encoding: codes.Encoding,
    levels: Sequence[object],
    name: str,
    row_numbers: RowNumbers | None = None,
) -> codes.Codes:
    """Give each row's position in `levels`, or -1 if it is missing. Refuse an unknown level."""
    code_of = {level: code for code, level in enumerate(levels)}
    recoding = [code_of.get(label, _UNKNOWN_CODE) for label in encoding.labels.tolist()]
    if recoding == list(range(len(recoding))):
        return encoding.codes
    recoded = codes.recode(encoding.codes, recoding, codes.code_dtype(len(levels)))
    if _UNKNOWN_CODE in recoding and (is_unknown := recoded == _UNKNOWN_CODE).any():
        values = encoding.labels.take(encoding.codes).to_series()
        refuse_unknown(name, values, is_unknown, levels, row_numbers)
    return recoded


def normalized(label: object) -> str:
    """Normalise a label's spaces, case and Unicode form, so that near-equal labels become equal."""
    text = str(label)
    if not text.isascii():
        text = _INVISIBLE.sub("", unicodedata.normalize("NFKC", text))
    text = " ".join(text.split())
    is_genotype = len(text) == 2 and text[0].lower() == text[1].lower()  # AA, Aa and aa differ
    return text if is_genotype else text.casefold()


def near_equal(labels: Iterable[object]) -> list[object]:
    """Give the first set of distinct labels that differ only in spaces, case, encoding or type."""
    if getattr(getattr(labels, "dtype", None), "kind", "O") not in "OU":
        return []
    labels = list(labels)
    if not any(isinstance(label, str) for label in labels):
        return []
    keys = [normalized(label) for label in labels]
    first_duplicate = names.repeated(keys)[:1]
    return [label for label, key in zip(labels, keys, strict=True) if key in first_duplicate]


def warn_if_near_equal(labels: Iterable[object], subject: str, remedy: str = "") -> None:
    """Warn of labels that look like one label typed in two ways. `subject` starts the message."""
    if similar := near_equal(labels):
        warn(
            f"{subject} {names.quote(similar)}, which differ only in spaces, case, encoding or "
            f"type, and were kept apart. Merge them{remedy}",
            DataWarning,
        )


def largest_if_rounded(ids: NDArray[np.floating[Any]]) -> float | None:
    """Return the largest finite magnitude, if neighbouring integers there round to the same one."""
    largest = np.abs(ids).max(initial=0, where=np.isfinite(ids))
    return float(largest) if largest >= 2.0 ** (np.finfo(ids.dtype).nmant + 1) else None


def warn_if_rounded(ids: "pd.Index[Any]", subject: str) -> None:
    """Warn of floats so large that neighbouring integers round to the same one."""
    if ids.dtype.kind != "f":
        return
    values = ids.to_numpy()
    if largest := largest_if_rounded(values):
        warn(
            f"{subject} has ids as large as {largest:.3g}, which have more digits than "
            f"{values.dtype} holds, so different ids may have become one level. Read the column as "
            "text",
            DataWarning,
        )


def warn_if_suspicious_levels(name: str, levels: Sequence[object], is_text: bool) -> None:
    """Warn of a column whose levels are numbers stored as text, or are nearly equal.

    `is_text` is false for a categorical column, whose levels may well be meant as numbers.
    """
    texts = levels if is_text else []
    non_numbers = [text for text in map(str, texts) if not _NUMBER.fullmatch(text)]
    if len(texts) - len(non_numbers) >= max(_MIN_NUMERIC_LEVELS, 3 * len(non_numbers)):
        warn(
            f"the column {name!r} holds numbers as text, such as {(non_numbers or levels)[0]!r}, "
            f"so each of its {len(levels)} values became a level. Convert it, or write C({name})",
            DataWarning,
        )
    else:
        warn_if_near_equal(levels, f"the column {name!r} has the levels", f", or write C({name})")
