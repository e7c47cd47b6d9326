"""The spline bases of formulas. Each learns its knots as `transforms` describes."""

from collections.abc import Callable, Mapping
from typing import Any

import formulaic
import numpy as np
from numpy.typing import ArrayLike

from gpustat._formula.transform_arguments import State, column_count, floats

MIN_CYCLIC_KNOTS = 4  # with fewer, formulaic builds a wrong matrix for the cyclic spline

_FORMULAIC: Mapping[str, Any] = formulaic.transforms.TRANSFORMS
_WithMetadata = formulaic.materializers.types.FactorValues


def _formulaic_basis(name: str, x: ArrayLike, state: State, **options: Any) -> Any:
    """Evaluate one of formulaic's splines on the values that are finite."""
    values = floats(x, name)
    is_finite = np.isfinite(values)
    if options["df"] is not None:
        options["df"] = column_count(options["df"], "df", 1)
    if options["knots"] is not None:
        options["knots"] = np.sort(floats(np.atleast_1d(options["knots"]), "knots")).tolist()
    basis = _FORMULAIC[name](values[is_finite], **options, _state=state)
    if is_finite.all():
        return basis
    columns = {key: values.copy() for key in basis}
    for key, column in columns.items():
        column[is_finite] = basis[key]
    return _WithMetadata(columns, metadata=basis.__formulaic_metadata__)


def b_spline(
    x: ArrayLike,
    df: int | None = None,
    knots: ArrayLike | None = None,
    degree: int = 3,
    include_intercept: bool = False,
    lower_bound: float | None = None,
    upper_bound: float | None = None,
    extrapolation: str = "raise",
    _state: State | None = None,
) -> Any:
    """Give a B-spline basis, as R's ``bs`` does."""
    state, degree = {} if _state is None else _state, column_count(degree, "degree", 0)
    basis = _formulaic_basis(
        "bs",
        x,
        state,
        df=df,
        knots=knots,
        degree=degree,
        include_intercept=include_intercept,
        lower_bound=lower_bound,
        upper_bound=upper_bound,
        extrapolation=extrapolation,
    )
    lower, upper = state["lower_bound"], state["upper_bound"]
    if outside := [knot for knot in state["knots"] if not lower <= knot <= upper]:
        raise ValueError(
            f"the knot {outside[0]:g} is outside the spline's range, {lower:g} to {upper:g}; "
            "remove it, or widen the range with lower_bound= and upper_bound="
        )
    return basis


def cubic_spline(name: str) -> Callable[..., Any]:
    """Make one of mgcv's cubic regression splines: natural ("cr", "cs") or cyclic ("cc")."""

    def spline(
        x: ArrayLike,
        df: int | None = None,
        knots: ArrayLike | None = None,
        lower_bound: float | None = None,
        upper_bound: float | None = None,
        constraints: ArrayLike | None = None,
        extrapolation: str = "extend",
        _state: State | None = None,
    ) -> Any:
        state = {} if _state is None else _state
        basis = _formulaic_basis(
            name,
            x,
            state,
            df=df,
            knots=knots,
            lower_bound=lower_bound,
            upper_bound=upper_bound,
            constraints=constraints,
            extrapolation=extrapolation,
        )
        if name == "cc" and len(state["knots"]) < MIN_CYCLIC_KNOTS:
            raise ValueError("a cyclic spline needs at least two inner knots; use a larger df")
        return basis

    return spline
