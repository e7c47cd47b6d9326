"""`predict`'s `new_levels`, for the factors that have columns in X."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from gpustat._formula.contrasts import reference_level
from gpustat._formula.design import Design
from gpustat._formula.values import Values
from gpustat._formula.variable import Variable
from gpustat._glm.family import Family
from gpustat._glm.predictor import PredictionData
from gpustat._glm.types import BoolArray


@dataclass(frozen=True)
class SubstitutingDesign(Design):
    """A design that reads each level that the model does not know as its factor's reference."""

    new_rows: list[BoolArray] = field(default_factory=list)  # gains a mask for each such factor

    @classmethod
    def of(cls, design: Design) -> Self:
        """Make one for a single reading of new rows."""
        return cls(**{item.name: getattr(design, item.name) for item in fields(design)})

    def with_nan(self, data: PredictionData, family: Family) -> PredictionData:
        """Make the predictions NaN in the rows where this design met a new level."""
        if not self.new_rows:
            return data
        offset = np.where(np.any(self.new_rows, axis=0), np.nan, 0.0).repeat(family.predictors)
        return data.plus_offset(offset.reshape(np.shape(data.row_data.get("offset", offset))))

    def new_values(
        self, variable: Variable, frame: pd.DataFrame, table: Mapping[str, Any]
    ) -> Values:
        """Evaluate a variable on new rows, with no level but those that the model knows."""
        values = super().new_values(variable, frame, table)
        if variable.levels is None:
            return values
        levels, (codes, labels) = values.declared_levels or variable.levels, values.encoded()
        code_of = {level: code for code, level in enumerate(levels)}
        recoding = np.array([*(code_of.get(label, -1) for label in labels.tolist()), -1])
        if (recoding[:-1] >= 0).all():
            return values
        codes = recoding[codes]
        self.new_rows.append(is_new := (codes < 0) & ~values.is_missing)
        codes[is_new] = code_of[reference_level(levels, values.contrasts)]
        column = pd.Categorical.from_codes(
            codes, pd.Index(levels, dtype=object, tupleize_cols=False)
        )
        return replace(values, columns=[pd.Series(column)], encoding=None)
