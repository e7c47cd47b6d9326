"""What `GLMRegressor` and `GLMClassifier` share: reading rows, fitting, and pickling."""

from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import DTypeLike
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from gpustat._core import Device
from gpustat._glm.absorbed.fit import AbsorbedFit
from gpustat._glm.family import Family
from gpustat._glm.fit import GLMFit
from gpustat._glm.model import GLM
from gpustat._glm.predictor import PredictionData
from gpustat._glm.types import FloatArray
from gpustat._input import arguments, libraries
from gpustat._sklearn.inputs import Inputs, as_frame_or_matrix, locate_roles
from gpustat._sklearn.models import Formula, Specification

# A fit that had an offset or an exposure needs it for new rows, so routers always pass them on.
REQUESTS = {"offset": True, "exposure": True}


class Penalty(NamedTuple):
    """The checked parameters of the elastic net."""

    alpha: float
    l1_ratio: float
    standardize: bool


def _without_rows(fit: GLMFit, context: Mapping[str, Any]) -> GLMFit:
    """Give the fit that saving and loading would."""
    if isinstance(fit, AbsorbedFit):
        content = {"result": fit._content(), "device": fit._device_spec}
        return AbsorbedFit._restore(content, fit._predictor, True, context)
    return GLMFit._from_content(fit._content(), fit._predictor, fit._device_spec)


class BaseGLM(BaseEstimator):  # type: ignore[misc]
    """The base of the two estimators, whose docstrings describe the parameters."""

    __metadata_request__fit: ClassVar = REQUESTS
    __metadata_request__predict: ClassVar = REQUESTS
    __metadata_request__score: ClassVar = REQUESTS

    formula: str | None
    l1_ratio: float
    standardize: bool
    fit_intercept: bool
    drop_first: bool
    offset: str | int | None
    exposure: str | int | None
    weights: str | int | None
    new_levels: str
    context: Mapping[str, Any] | None
    tol: float
    max_iter: int
    dtype: DTypeLike | None
    device: str | Device | None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = self.formula is None
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "fit_")

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        if "fit_" in state:
            state["fit_"] = _without_rows(self.fit_, self._formula.context if self._formula else {})
        return state

    def _training_inputs(self, X: Any, sample_weight: Any, offset: Any, exposure: Any) -> Inputs:
        """Forget any earlier fit, and learn the layout of X."""
        self.__dict__.pop("fit_", None)
        X = as_frame_or_matrix(X, self)
        validate_data(self, X, "no_validation", skip_check_array=True)
        requested = {"offset": self.offset, "exposure": self.exposure, "weights": self.weights}
        self._roles = locate_roles(X, requested)
        read = Inputs.of_table if libraries.is_frame(X) else Inputs.of_matrix
        inputs = read(X, self._roles)
        self._column_names = list(inputs.x) if inputs.is_table else None
        self._formula = (
            None if self.formula is None else Formula.read(self.formula, self.context, inputs)
        )
        for role, values in {"offset": offset, "exposure": exposure}.items():
            if values is not None and role in self._roles:
                raise ValueError(
                    f"{role} was passed to fit(), but the estimator takes it from the column "
                    f"{self._roles[role]!r} of X; give it once"
                )
            inputs = inputs.with_argument(role, values, role)
        inputs = inputs.with_argument("weights", sample_weight, "sample_weight")
        if "weights" in inputs.row_data and not inputs.row_data["weights"].any():
            raise ValueError("every row's weight is zero")
        return inputs

    def _new_inputs(self, X: Any, offset: Any, exposure: Any, is_scored: bool = False) -> Inputs:
        """Read new rows. An argument replaces the column of X that has its role."""
        check_is_fitted(self)
        passed = {"offset": offset, "exposure": exposure}
        is_table = self._column_names is not None
        if self._formula and libraries.is_frame(X):  # it needs only the columns that are read
            unused = [role for role, values in passed.items() if values is not None]
            unused += ["weights"] * (not is_scored)
            inputs = Inputs.of_table(X, {k: v for k, v in self._roles.items() if k not in unused})
        else:
            X = as_frame_or_matrix(X, self, is_table)
            validate_data(self, X, "no_validation", reset=False, skip_check_array=True)
            if is_table:
                inputs = Inputs.of_table(X, self._roles, self._column_names)
            else:
                inputs = Inputs.of_matrix(X.to_numpy() if libraries.is_frame(X) else X, self._roles)
        for role, values in passed.items():
            inputs = inputs.with_argument(role, values, role)
            if role in self.fit_._predictor.row_sources and role not in inputs.row_data:
                raise ValueError(
                    f"the estimator was fitted with {role}=, so new rows need it too. In a search, "
                    f"keep it in a column of X and name that column as {type(self).__name__}"
                    f"({role}=...), or enable scikit-learn's metadata routing"
                )
        return inputs

    def _outcome_columns(self, inputs: Inputs, y: Any) -> list[Any]:
        return self._formula.outcome_columns(inputs, y) if self._formula else [y]

    def _as_vector(self, inputs: Inputs, y: Any) -> Any:
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None, and no "
                "formula reads the outcome from X"
            )
        vector = column_or_1d(y, warn=True)
        inputs.check_length(vector, "y")
        return vector

    def _read_penalty(self, alpha: object) -> Penalty:
        if (alpha := arguments.number(alpha, "alpha")) < 0:
            raise ValueError(f"alpha must be 0 or more, not {alpha}")
        if not 0 <= (l1_ratio := arguments.number(self.l1_ratio, "l1_ratio")) <= 1:
            raise ValueError(f"l1_ratio must be from 0 to 1, not {l1_ratio}")
        standardize = arguments.flag(self.standardize, "standardize")
        return Penalty(alpha, l1_ratio, standardize) if alpha else Penalty(0.0, 0.0, False)

    def _make_model(
        self, family: Family, inputs: Inputs, y: Any, y_name: object, penalty: Penalty
    ) -> GLM:
        self._checked_new_levels()
        model = Specification(
            family,
            self._formula,
            arguments.flag(self.fit_intercept, "fit_intercept"),
            not arguments.flag(self.drop_first, "drop_first") and penalty.alpha > 0,
            list(map(str, self._roles.values())),
            self.dtype,
            self.device,
        ).make_model(inputs, y, y_name if isinstance(y_name, str) and y_name else "y")
        if penalty.alpha and model._absorbed:
            raise ValueError(
                "alpha must be 0 with absorbed effects; to penalise the factors, put them among "
                "the terms, as in C(firm)"
            )
        return model

    def _fit_model(self, model: GLM, penalty: Penalty) -> None:
        """Set the attributes that do not depend on the kind of estimator."""
        self.fit_ = model.fit(
            # Rates and shares are not counts, so only quasi-likelihood errors hold for them.
            scale="pearson" if model._fractional_row() else None,
            penalty=penalty.alpha,
            l1_ratio=penalty.l1_ratio,
            standardize=penalty.standardize,
            tol=self.tol,
            max_iter=self.max_iter,
        )
        self.feature_names_ = np.array(self.fit_._predictor.columns, object)
        self.n_iter_ = self.fit_.iterations

    def _checked_new_levels(self) -> str:
        return arguments.choice(self.new_levels, "new_levels", ("reference", "raise"))

    def _coefficients(self) -> FloatArray:
        """Give a row for each linear predictor: its intercept or 0, and then its slopes."""
        params = self.fit_._result.params  # an aliased coefficient is 0 here
        return self.fit_._predictor.coefficients(params[None])[:, 0].T.copy()

    def _prediction_data(self, inputs: Inputs) -> PredictionData:
        new_levels = self._checked_new_levels()
        return self.fit_._rows_to_predict(inputs.x, (), inputs.known_terms, new_levels, None)

    def _predict(self, data: PredictionData, which: str) -> FloatArray:
        fit = self.fit_
        return np.asarray(fit._predictor.predict(data, fit._result.params[None], which)[0])
