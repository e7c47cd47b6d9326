"""Reading and checking a model's data: X, y, the offset, the exposure, the trials and weights."""

from collections.abc import Collection, Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from gpustat import _core
from gpustat._core import Array
from gpustat._glm.classes import LabelledOutcome, read_classes
from gpustat._glm.family import Family
from gpustat._glm.rows import Rows, rows_with_nan
from gpustat._glm.types import BoolArray, RowData
from gpustat._input import arguments, arrays
from gpustat._io import migrations

# The optional arguments that have a value for each row.
ROW_ARGUMENTS = ("offset", "exposure", "trials", "weights", "freq_weights")
WEIGHT_ARGUMENTS = ("weights", "freq_weights")


def collect_row_arguments(*values: object) -> dict[str, object]:
    """Turn values given in the order of ROW_ARGUMENTS into a dict, leaving out any that is None."""
    pairs = zip(ROW_ARGUMENTS, values, strict=True)
    return {name: value for name, value in pairs if value is not None}


def check_row_arguments(family: Family, names: Collection[str]) -> None:
    """Refuse trials or an exposure if they have no meaning for the family."""
    if "trials" in names and not family.takes_trials:
        takers = " or ".join(Family.names_with("takes_trials"))
        raise ValueError(f"trials is for the {takers} family, not for the {family.name} family")
    if "exposure" in names and family.link not in ("log", "cloglog"):
        raise ValueError(
            f"exposure multiplies a rate, so it needs a log or cloglog link, not {family.link}; "
            "offset= adds to any linear predictor"
        )


def refuse_column_names(row_arguments: Mapping[str, object]) -> None:
    """Refuse an argument that names a column, for a model that has no table to find it in."""
    for name, value in row_arguments.items():
        if isinstance(value, str):
            raise TypeError(f"{name} can be a column's name only in GLM.from_formula")


def drops_missing(missing: str) -> bool:
    """Check the `missing` argument, and return whether it asks to drop incomplete rows."""
    return arguments.choice(missing, "missing", ("raise", "drop")) == "drop"


def zero_weight_rows(row_data: RowData, row_count: int) -> BoolArray:
    """Mark the rows of zero weight. They add nothing to a fit, so their values are not checked."""
    masks = [row_data[name] == 0 for name in row_data.keys() & WEIGHT_ARGUMENTS]
    return reduce(np.logical_or, masks) if masks else arrays.no_rows(row_count)


def read_row_argument(rows: Rows, family: Family, name: str, value: Any) -> NDArray[Any]:
    """Read one of ROW_ARGUMENTS for the kept rows.

    A multinomial's offset has a column for each linear predictor. Until the classes are known, it
    may have any number of columns.
    """
    if name == "offset" and family.has_class_predictors:
        shape = np.shape(value)
        actual_width = shape[-1] if len(shape) > 1 else 1
        return rows.read(value, name, family.predictors if family.classes else actual_width)
    return rows.read(value, name)


def weights_to_trials(row_data: RowData) -> None:
    """Replace proportions y and their weights by counts of successes and their trials, in place.

    Without weights, each row is a share of one trial.
    """
    if "weights" not in row_data:
        row_data["trials"] = np.ones(len(row_data["y"]))
        return
    trials = row_data["trials"] = row_data.pop("weights").astype(np.float64)
    counts = np.where(trials == 0, 0, row_data["y"]) * trials
    is_whole = np.isclose(counts, np.rint(counts), rtol=1e-6, atol=0)
    row_data["y"] = np.minimum(np.where(is_whole, np.rint(counts), counts), trials)


def _convert_proportions(row_data: RowData) -> None:
    """If a binomial y holds proportions, treat the weights as the numbers of trials, as R does."""
    y = row_data["y"]
    if y.dtype.kind != "f":
        return
    if arrays.marks_any(has_zero_weight := zero_weight_rows(row_data, len(y))):
        y = y[~has_zero_weight]
    if not row_data.keys() & {"trials", "weights"}:
        if ((y > 0) & (y < 1)).any():
            weights_to_trials(row_data)
        return
    if not len(y) or not 0 <= y.min() <= y.max() <= 1 or not (y * (1 - y)).any():
        return
    if "trials" in row_data and row_data["trials"].max() > 1:
        raise ValueError(
            "y holds proportions, but with trials= it must count successes; multiply it by the "
            "trials, or pass those as weights="
        )
    weights = row_data.get("weights")
    if "trials" in row_data or weights is None or not 0 <= weights.min() <= weights.max() < np.inf:
        return  # the core reports any invalid value
    weights_to_trials(row_data)


def _read_numeric_outcome(rows: Rows, family: Family, y: object) -> NDArray[Any]:
    try:
        return rows.read(y, "y")
    except TypeError as error:
        if not family.takes_trials:
            raise
        raise TypeError(f"{error}; or name its two values, as classes=[failure, success]") from None


def without_columns(row_count: int) -> arrays.Table:
    """Return an X that has no columns."""
    return arrays.Table((), row_count, (), False, np.dtype(np.float64))


def table_rows_with_nan(table: arrays.Table) -> BoolArray:
    """Mark the rows of X that have a NaN."""
    if isinstance(table.data, Array):
        return _core.isnan(table.data).reshape(table.rows, len(table.names)).any(axis=1).numpy()
    has_nan = np.zeros(table.rows, bool)
    step = 1 << 12  # few enough rows that the columns of a C-ordered matrix come from the cache
    # A contiguous column is quick to rule out.
    columns = [c for c in table.data if not c.flags.contiguous or arrays.has_nan(c)]
    for start in range(0, table.rows, step) if columns else ():
        for column in columns:
            has_nan[start : start + step] |= np.isnan(column[start : start + step])
    for term in table.terms:
        has_nan |= term.rows_with_nan()
    return has_nan


@dataclass(frozen=True)
class Data:
    """A model's data, checked and ready for the core to pack."""

    family: Family
    table: arrays.Table  # X, without the intercept
    row_data: RowData  # y, and any of ROW_ARGUMENTS
    rows: Rows

    __setstate__ = migrations.set_state

    @classmethod
    def read(
        cls,
        family: Family,
        table: arrays.Table,
        y: object,
        row_arguments: Mapping[str, object],
        rows: Rows,
        classes: Iterable[Hashable] | None,
        missing: str,
    ) -> Self:
        """Read y and the row arguments, drop incomplete rows if asked to, and code any classes."""
        check_row_arguments(family, row_arguments)
        if classes is not None and not family.has_classes and not family.takes_trials:
            raise ValueError(f"classes is not for the {family.name} family")
        classes = read_classes(classes)
        outcome = LabelledOutcome.read(y) if family.has_classes or classes is not None else None
        if outcome:
            row_data = {"y": rows.select_kept(outcome.codes, y, "y")}
        else:
            row_data = {"y": _read_numeric_outcome(rows, family, y)}
        for name, value in row_arguments.items():
            row_data[name] = read_row_argument(rows, family, name, value)

        if drops_missing(missing):
            is_missing = {"X": table_rows_with_nan(table)}
            is_missing |= {name: rows_with_nan(values) for name, values in row_data.items()}
            rows, remaining = rows.drop_missing(is_missing)
            if remaining is not None:
                table = table.take(remaining)
                row_data = {name: values[remaining] for name, values in row_data.items()}
        if outcome:
            family = _code_classes(family, outcome, classes, row_data, rows)
        elif family.takes_trials:
            _convert_proportions(row_data)
        return cls(family, table, row_data, rows)


def _code_classes(
    family: Family,
    outcome: LabelledOutcome,
    classes: tuple[Hashable, ...] | None,
    row_data: RowData,
    rows: Rows,
) -> Family:
    """Replace y's codes in `row_data` by class numbers, and return the family with its classes."""
    has_zero_weight = zero_weight_rows(row_data, rows.count)
    if classes is None:
        classes = outcome.find_classes(row_data["y"][~has_zero_weight], family)
    if family.takes_trials and (len(classes) != 2 or "trials" in row_data):
        raise ValueError(
            f"a {family.name}'s classes are [failure, success], and it then has no trials"
        )
    family = replace(family, classes=classes)
    row_data["y"] = outcome.class_numbers(row_data["y"], classes, rows, has_zero_weight)
    if "offset" in row_data and len(classes) > 1:  # its width can be checked only now
        offset = read_row_argument(rows, family, "offset", row_data["offset"])
        row_data["offset"] = offset.reshape(-1)
    return family
