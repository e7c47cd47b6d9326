"""Reading new rows together with their outcomes, as a model read its training rows."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from gpustat._base.names import quote
from gpustat._glm import outcome_source, tables
from gpustat._glm.data import (
    ROW_ARGUMENTS,
    WEIGHT_ARGUMENTS,
    Data,
    check_row_arguments,
    drops_missing,
    read_row_argument,
    table_rows_with_nan,
    weights_to_trials,
    without_columns,
    zero_weight_rows,
)
from gpustat._glm.predictor import Predictor
from gpustat._glm.rows import NoRowsError, Rows, rows_with_nan
from gpustat._glm.types import BoolArray, IntArray, RowData
from gpustat._input import arrays, frames, sparse

_IN_PREDICTOR = ("offset", "exposure")

Table = dict[str, Any]


def _length(column: object) -> int | None:
    """Give the length of a column, or None for one value that serves for all rows."""
    lengths = (len(column),) if isinstance(column, range) else arrays.leading_lengths(column)
    return lengths[0] if lengths else None


def _read_x(predictor: Predictor, new: Any) -> tuple[Any, Table | None, Rows]:
    """Return `new`, its columns if it has named ones, and its rows."""
    new = frames.from_xarray(new)
    if predictor.design or isinstance(new, Mapping) or arrays.named_columns(new) is not None:
        table = frames.columns(new, "new")
        count = max((n for n in map(_length, table.values()) if n is not None), default=1)
        table = {name: [c] * count if _length(c) is None else c for name, c in table.items()}
        return new, table, Rows(count, None, frames.row_index(new, *table.values()))
    if (length := _length(new)) is None:
        raise TypeError(f"new must be a table or a matrix, not {type(new).__name__}")
    return new, None, Rows(length, None, arrays.row_labels(new))


def _column(table: Table | None, name: str, source: object) -> object:
    """Give an argument's values. `source` is those, a column's name, or None if there are none."""
    if source is None:
        raise ValueError(
            f"the model has {name}, so new rows need that too: pass {name}= (one number serves "
            "for all rows)"
        )
    if not isinstance(source, str):
        return source
    if table is None or source not in table:
        raise ValueError(f"new has no column {source!r}; add it, or pass its values as {name}=")
    return table[source]


def _read_outcome(
    predictor: Predictor, table: Table | None, rows: Rows, arguments: dict[str, object]
) -> object:
    """Evaluate the formula's left side. ``cbind`` also puts the trials in `arguments`."""
    if (variable := predictor.outcome.variable) is None or table is None:
        raise ValueError(
            "pass the outcomes of the new rows as y=, since this result has no formula for them: "
            "its model had a matrix, or an outcome that cannot be saved or computed for new rows"
        )
    if absent := [name for name in variable.columns if name not in table]:
        raise ValueError(
            f"new has no column {quote(absent)}, which the outcome needs; add it, or pass y="
        )
    values = variable.evaluate(frames.frame_of(variable.columns, table, "new", rows.index))
    return tables.read_outcome(predictor.family, values, arguments)


def _sources(predictor: Predictor, passed: Collection[str]) -> dict[str, object]:
    """Give the column, or None, of each argument that the model was given and `passed` lacks."""
    sources: dict[str, object] = dict(predictor.row_sources)
    if predictor.outcome.form == outcome_source.PROPORTIONS:
        trials = sources.pop("trials")
        sources |= {} if "trials" in passed else {"weights": trials}
    return {name: sources[name] for name in ROW_ARGUMENTS if name in sources and name not in passed}


def _missing_x(
    predictor: Predictor,
    new: Any,
    table: Table | None,
    has_weight: BoolArray,
    others: Collection[str],
) -> dict[str, BoolArray]:
    """Mark the rows that lack a predictor, by cause. `others` are columns outside the design.

    No term is computed for a row of zero weight, which may hold anything.
    """
    if table is None or not predictor.is_named:
        return {"X": table_rows_with_nan(arrays.table(new, name="new"))}
    design = predictor.design
    variables = list(design.variables.values()) if design else []
    computed = [variable for variable in variables if not variable.is_bare]
    bare = [v.columns[0] for v in variables if v.is_bare] if design else predictor.columns
    names = list(dict.fromkeys([*bare, *(name for name in others if name in table)]))
    frame = frames.frame_of(names, table, "new", None, names)
    causes = {repr(name): frame[name].isna().to_numpy(bool) for name in names}
    for variable in computed:
        variable.refuse_new_rows()
        frame = frames.frame_of(variable.columns, table, "new", None)
        causes[f"the term {variable.text}"] = is_missing = np.zeros(len(has_weight), bool)
        is_missing[has_weight] = variable.evaluate(frame[has_weight]).is_missing
    return causes


def _take(new: Any, table: Table | None, names: Collection[str] | None, at: IntArray) -> object:
    """Give some rows of `new`. Of a table, only the columns with `names` if there are any."""
    if table is None or names is None:
        return new.tocsr()[at] if sparse.is_sparse(new) else arrays.real_numbers(new, "new")[at]
    wanted = [name for name in dict.fromkeys(names) if name in table]
    return frames.frame_of(wanted, table, "new", None).take(at).reset_index(drop=True)


@dataclass(frozen=True)
class NewRows:
    """New rows with their outcomes. Those that count are `rows`: complete, and of some weight.

    In `x` and `offsets`, each other row is a copy of one that counts. They can so be predicted
    whole, and an error still names a row by its position in the user's table.
    """

    predictor: Predictor
    x: object
    y: object
    row_data: RowData  # for all the original rows
    offsets: RowData  # the arguments of `predict`
    rows: Rows

    @classmethod
    def read(
        cls,
        predictor: Predictor,
        new: object,
        passed: Mapping[str, object],
        missing: str,
        other_columns: Collection[str],
    ) -> Self:
        """Read the rows. `passed` has y and the row arguments, if the user gave them.

        `other_columns` are those that predictions read outside the design, such as groups. Raises
        NoRowsError if no row counts.
        """
        family, (new, table, rows) = predictor.family, _read_x(predictor, new)
        if not rows.count:
            raise NoRowsError("new has no rows")
        given = {name: _column(table, name, v) for name, v in passed.items()}
        y = given.pop("y") if "y" in given else _read_outcome(predictor, table, rows, given)
        for name, source in _sources(predictor, given).items():
            given[name] = _column(table, name, source)
        check_row_arguments(family, given)
        row_data = {name: read_row_argument(rows, family, name, v) for name, v in given.items()}
        has_weight = ~zero_weight_rows(row_data, rows.count)
        if not has_weight.any():
            raise NoRowsError("every row of new has a weight of 0")
        if drops_missing(missing):
            outcomes = frames.series(y, "y")
            rows.check_match(len(outcomes), y, "y")
            causes = {"y": outcomes.isna().to_numpy(bool)}
            causes |= _missing_x(predictor, new, table, has_weight, other_columns)
            causes |= {name: rows_with_nan(values) for name, values in row_data.items()}
            rows = rows.drop_missing({name: mask & has_weight for name, mask in causes.items()})[0]
        if not has_weight.all():
            rows = replace(rows, kept=rows.positions[has_weight[rows.positions]])
        if not rows.count:
            raise NoRowsError("each row of new has a missing value or a weight of 0")
        offsets = {name: row_data[name] for name in _IN_PREDICTOR if name in row_data}
        if rows.kept is not None:
            latest = np.searchsorted(rows.kept, np.arange(rows.original_count), "right") - 1
            copied = rows.kept[np.maximum(latest, 0)]
            names = predictor.design.columns if predictor.design else predictor.columns
            new = _take(
                new, table, [*names, *other_columns] if predictor.is_named else None, copied
            )
            offsets = {name: values[copied] for name, values in offsets.items()}
        return cls(predictor, new, y, row_data, offsets, rows)

    def outcomes(self, rows: Rows) -> Data:
        """Check and code the outcomes of some of the rows that count. The result has no X."""
        family, form = self.predictor.family, self.predictor.outcome.form
        names = (*WEIGHT_ARGUMENTS, "trials", "exposure")
        given = {name: self.row_data[name] for name in names if name in self.row_data}
        x, classes = without_columns(rows.count), family.classes or None
        data = Data.read(family, x, self.y, given, rows, classes, "raise")
        if form == outcome_source.PROPORTIONS and "trials" not in data.row_data:
            weights_to_trials(data.row_data)  # these proportions are all 0 or 1
        return data
