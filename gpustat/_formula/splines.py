"""The spline bases of formulas. Each keeps its knots in `_state`; see `transforms`."""

from collections.abc import Callable, Mapping
from typing import Any

import formulaic
import numpy as np
from numpy.typing import ArrayLike, NDArray

from gpustat._formula.transform_arguments import State, column_count, floats
from gpustat._input import arguments

MIN_CYCLIC_KNOTS = 4  # with fewer, formulaic builds a wrong matrix for the cyclic spline

_FORMULAIC: Mapping[str, Any] = formulaic.transforms.TRANSFORMS
_WithMetadata = formulaic.materializers.types.FactorValues


def _check_range(
    name: str, x: NDArray[np.float64], state: State, options: Mapping[str, Any]
) -> None:
    """Refuse a value beyond the spline's bounds: those that it learnt, or else those given."""
    lower, upper = (state.get(key, options[key]) for key in ("lower_bound", "upper_bound"))
    lower = x.min(initial=np.inf) if lower is None else arguments.number(lower, "lower_bound")
    upper = x.max(initial=-np.inf) if upper is None else arguments.number(upper, "upper_bound")
    if (is_outside := (x < lower) | (x > upper)).any():
        raise ValueError(
            f"the value {x[is_outside][0]:.10g} is outside the spline's range, {lower:.10g} to "
            f"{upper:.10g}. Say in the formula what to do there, and fit again: {name}(..., "
            "extrapolation='clip') holds the value at the nearer end, and extrapolation='extend' "
            "continues the curve. Or widen the range with lower_bound= and upper_bound=, or use "
            "ns(), which is straight beyond its range"
        )


def _formulaic_basis(name: str, x: ArrayLike, state: State, **options: Any) -> Any:
    """Evaluate one of formulaic's splines on the values that are finite."""
    values = floats(x, name)
    is_finite = np.isfinite(values)
    if options["df"] is not None:
        options["df"] = column_count(options["df"], "df", 1)
    if options["knots"] is not None:
        options["knots"] = np.sort(floats(np.atleast_1d(options["knots"]), "knots")).tolist()
    if options["extrapolation"] == "raise":
        _check_range(name, values[is_finite], state, options)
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


def _natural_spline_knots(
    x: NDArray[np.float64], inner_count: int, knots: ArrayLike | None, bounds: ArrayLike | None
) -> list[float]:
    """Give all the knots in order. By default they are the extremes and the quantiles of x."""
    if not x.size:
        raise ValueError("ns needs values that are not missing")
    ends = [x.min(), x.max()] if bounds is None else np.sort(floats(bounds, "Boundary.knots"))
    if len(ends) != 2 or not np.isfinite(ends).all():
        raise ValueError("Boundary.knots must be two finite numbers")
    lower, upper = ends
    if knots is None:
        probabilities = np.linspace(0, 1, inner_count + 2)[1:-1]
        inside = x[(lower <= x) & (x <= upper)]
        inner = np.quantile(inside, probabilities) if inside.size else probabilities * np.nan
    else:
        inner = np.sort(floats(np.atleast_1d(knots), "knots"))
    if not (lower < upper and ((lower < inner) & (inner < upper)).all()):
        raise ValueError(
            f"the knots must lie strictly between the boundary knots, {lower:g} and {upper:g}, but "
            f"they are {inner.tolist()}; use a smaller df, or choose the knots"
        )
    return [float(lower), *inner.tolist(), float(upper)]


def _null_space(constraints: NDArray[np.float64]) -> NDArray[np.float64]:
    """Give an orthonormal basis of the vectors that are orthogonal to a matrix's columns.

    The basis is the last columns of Q in a Householder QR. The reflections have LINPACK's signs,
    so that it is the basis that R chooses.
    """
    size, count = constraints.shape
    work = np.hstack([constraints, np.eye(size)])  # becomes [R, Q']
    for step in range(count):
        column = work[step:, step]
        norm = np.sqrt((column**2).sum())
        reflector = column / (-norm if column[0] < 0 else norm)
        reflector[0] += 1
        projections = (reflector[:, None] * work[step:]).sum(axis=0)
        work[step:] -= np.outer(reflector, projections / reflector[0])
    return work[count:, count:].T


def _natural_spline_coefficients(
    padded_knots: NDArray[np.float64], intercept: bool
) -> NDArray[np.float64]:
    """Give the combinations of cubic B-splines whose second derivative is 0 at both ends."""

    def second_derivatives(near: float, far: float) -> list[float]:
        """Give those of the three B-splines at an end, from the distances to the next two knots."""
        return [6 / near**2, -6 / near**2 - 6 / (near * far), 6 / (near * far)]

    constraints = np.zeros((len(padded_knots) - 4, 2))
    constraints[:3, 0] = second_derivatives(*(padded_knots[4:6] - padded_knots[0]))
    constraints[:-4:-1, 1] = second_derivatives(*(padded_knots[-1] - padded_knots[-5:-7:-1]))
    if intercept:
        return _null_space(constraints)
    return np.pad(_null_space(constraints[1:]), ((1, 0), (0, 0)))  # leaves out the first B-spline


def natural_spline(
    x: ArrayLike,
    df: int | None = None,
    knots: ArrayLike | None = None,
    intercept: bool = False,
    bounds: ArrayLike | None = None,
    _state: State | None = None,
) -> dict[int, NDArray[np.float64]]:
    """Give the basis of R's ``ns``: a cubic spline that is linear beyond its boundary knots."""
    from scipy.interpolate import BSpline  # slow to import, and no other transform needs it

    values, state = floats(x, "ns"), {} if _state is None else _state
    is_finite, intercept = np.isfinite(values), arguments.flag(intercept, "intercept")
    finite = values[is_finite]
    if not state:
        inner_count = 0 if df is None else column_count(df, "df", 1 + intercept) - 1 - intercept
        state["knots"] = _natural_spline_knots(finite, inner_count, knots, bounds)
    padded_knots = np.pad(floats(state["knots"], "knots"), 3, "edge")
    spline = BSpline(padded_knots, _natural_spline_coefficients(padded_knots, intercept), 3)
    clipped = np.clip(finite, padded_knots[0], padded_knots[-1])
    basis = np.tile(values[:, None], spline.c.shape[1])
    basis[is_finite] = spline(clipped) + (finite - clipped)[:, None] * spline(clipped, 1)
    return dict(enumerate(basis.T, 1))
