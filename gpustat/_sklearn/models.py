"""Making the `GLM` that an estimator fits, so that it can predict for any held-out fold."""

import ast
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import DTypeLike

from gpustat._base.names import free_name, quote
from gpustat._core import Device
from gpustat._formula import expressions, syntax
from gpustat._formula.syntax import Factor
from gpustat._formula.values import Values
from gpustat._formula.variable import Variable
from gpustat._glm import tables
from gpustat._glm.absorbed import plan as absorbed_plan
from gpustat._glm.data import Data
from gpustat._glm.family import Family
from gpustat._glm.model import GLM
from gpustat._glm.predictor import Predictor
from gpustat._glm.rows import Rows
from gpustat._input import arrays, frames, sparse
from gpustat._sklearn.inputs import Inputs

_NEW_LEVEL = "(new)"
_EXTRAPOLATION_POSITION = 7  # among the arguments of bs


@dataclass(frozen=True)
class Formula:
    """An estimator's formula, whose left side may be absent or only a name for y."""

    left: str
    right: str
    context: Mapping[str, Any]
    outcome: Variable | None  # the left side, trained, if it reads columns of X

    @classmethod
    def read(cls, text: object, context: Mapping[str, Any] | None, inputs: Inputs) -> Self:
        """Split a formula, and train its left side on X."""
        if not isinstance(text, str):
            raise TypeError(f"formula must be a string such as 'x + zone', not {text!r}")
        if not isinstance(context, Mapping | None):
            raise TypeError(f"context must map names to values, not be a {type(context).__name__}")
        if not inputs.is_table:
            raise ValueError(
                "a formula needs a data frame as X; in a pipeline, call "
                "set_output(transform='pandas')"
            )
        text, context = text.strip().removeprefix("~"), context or {}
        if len(syntax.split_outside_brackets(text, "~")) == 1:
            return cls("", text, context, None)
        left, right = syntax.split_at_tilde(text)
        factor = syntax.parse(f"{left} ~ 1", list(inputs.x), ())[0]
        tree = syntax.tree_of(factor, list(inputs.x))
        if isinstance(tree, ast.Name) and tree.id not in inputs.x:
            return cls(tree.id, right, context, None)
        variable = Variable.from_factor(factor, dict(inputs.x), context)
        frame = frames.frame_of(variable.columns, inputs.x, "X", inputs.index)
        return cls(left, right, context, variable.learn(frame)[0].with_levels(None))

    def outcome_columns(self, inputs: Inputs, y: Any) -> list[Any]:
        """Give y, or the left side's values if X has its columns. ``cbind`` gives two columns."""
        outcome = self.outcome
        if outcome is None or (y is not None and not set(outcome.columns) <= set(inputs.x)):
            return [y]
        outcome.refuse_new_rows()
        frame = frames.frame_of(outcome.columns, inputs.x, "X", inputs.index)
        columns = outcome.evaluate(frame).masked_columns()
        if y is not None and (len(columns) > 1 or not _are_equal(columns[0], y)):
            raise ValueError(
                f"y differs from the formula's outcome, {self.left}; pass those same values or "
                "None as y, or leave out the formula's left side"
            )
        return columns


def _are_equal(outcome: "pd.Series[Any]", y: object) -> bool:
    left, right = outcome.to_numpy(), frames.series(y, "y").to_numpy()
    if left.shape == right.shape and {left.dtype.kind, right.dtype.kind} <= set("fiub"):
        return np.allclose(left, right, 1e-6, 0, equal_nan=True)  # either may be in float32
    return np.array_equal(left, right)


def _with_clipped_splines(variable: Variable) -> Variable:
    """Make each ``bs`` that has no `extrapolation` constant beyond its training range."""
    if variable.is_plain or "bs" in variable.context:
        return variable
    tree = expressions.parse(variable.code)
    for node in ast.walk(tree):
        if isinstance(node, ast.Call) and expressions.is_call_of(node, "bs"):
            is_named = any(keyword.arg in ("extrapolation", None) for keyword in node.keywords)
            if not is_named and len(node.args) <= _EXTRAPOLATION_POSITION:
                node.keywords.append(ast.keyword("extrapolation", ast.Constant("clip")))
    return replace(variable, code=expressions.unparse(tree))


@dataclass(frozen=True)
class _AllLevelsPlan(tables.Plan):
    """A plan in which each factor's reference is a level that no row has.

    Every real level then has a coefficient, and a new level has an effect of 0.
    """

    def assemble(
        self,
        values: Mapping[Factor, Values],
        rows: Rows,
        row_arguments: Mapping[str, object],
        classes: Iterable[Hashable] | None,
    ) -> tuple[Data, Predictor]:
        """Build X and y as `Plan` does. A factor with its own contrasts or levels keeps them."""
        variables = {
            factor: replace(variable, levels=[free_name(_NEW_LEVEL, levels), *levels])
            for factor, variable in self.design.variables.items()
            if (levels := variable.levels) is not None
            and values[factor].contrasts is None
            and values[factor].declared_levels is None
        }
        plan = self.with_variables(variables)
        return tables.Plan.assemble(plan, values, rows, row_arguments, classes)


@dataclass(frozen=True)
class Specification:
    """What an estimator asks of its model."""

    family: Family
    formula: Formula | None
    intercept: bool
    keeps_all_levels: bool
    role_columns: list[str]  # they are not predictors, unless the formula names them
    dtype: DTypeLike | None
    device: str | Device | None

    def _plan_of_frame(self, columns: dict[str, Any], y: Any, y_name: str) -> tables.Plan:
        """Plan ``y ~ .``, and add y to `columns`."""
        names = [name for name in columns if name not in self.role_columns]
        for name in names:
            if not (frames.is_factor(columns[name]) or sparse.is_sparse_column(columns[name])):
                columns[name] = arrays.predictors(columns[name], f"column {name!r} of X")
        columns[y_name] = y
        used = {name: columns[name] for name in (*names, y_name)}
        return tables.plan_for_frame(used, self.family, self.intercept, "raise")

    def _plan_of_formula(
        self, formula: Formula, columns: dict[str, Any], y: Any, y_name: str
    ) -> tables.Plan:
        """Parse the formula. If its outcome is y, add that to `columns`."""
        left = formula.left if formula.outcome else expressions.spelling(y_name)
        if not formula.outcome:
            columns[y_name] = y
        reserved = dict(zip(self.role_columns, self.role_columns, strict=True))
        text = f"{left} ~ {formula.right}"
        plan = absorbed_plan.parse(text, columns, formula.context, self.family, reserved, "raise")
        if not formula.outcome and y_name in plan.design.columns:
            raise ValueError(f"X has no column {y_name!r}; it has {quote(list(columns)[:-1], 20)}")
        design = plan.design
        variables = {key: _with_clipped_splines(each) for key, each in design.variables.items()}
        has_constant = self.family.has_cutpoints or isinstance(plan, absorbed_plan.AbsorbedPlan)
        keeps_intercept = self.intercept or has_constant
        terms = tuple(term for term in design.terms if keeps_intercept or term != syntax.INTERCEPT)
        return replace(plan, design=replace(design, terms=terms, variables=variables))

    def make_model(self, inputs: Inputs, y: Any, y_name: str) -> GLM:
        """Pack the rows on the device. `y_name` names y in a formula that has no left side."""
        family, classes = self.family, self.family.classes or None
        if not inputs.is_table:
            row_data: dict[str, Any] = inputs.row_data
            return GLM(
                inputs.x,
                y,
                family.name,
                link=family.link,
                intercept=self.intercept,
                power=family.power,
                classes=classes,
                dtype=self.dtype,
                device=self.device,
                **row_data,
            )
        columns = dict(inputs.x)
        y_name = free_name((self.formula and self.formula.left) or y_name, columns)
        if self.formula:
            plan = self._plan_of_formula(self.formula, columns, y, y_name)
        else:
            plan = self._plan_of_frame(columns, y, y_name)
        plan = replace(plan, row_columns=inputs.row_columns)
        if self.keeps_all_levels and type(plan) is tables.Plan:
            plan = _AllLevelsPlan(**vars(plan))
        row_arguments = {**inputs.row_data, **inputs.row_columns}
        return GLM._from_plan(
            plan, columns, inputs.index, row_arguments, classes, self.dtype, self.device, None
        )
