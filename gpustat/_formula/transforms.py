"""The functions that every formula may use.

One that learns from the training rows takes `_state`: a dict that it fills the first time, and
follows afterwards. Missing and infinite values stay so, and take no part in what is learnt.
"""

import hashlib
import numbers
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import formulaic
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpustat import _core
from gpustat._base import names
from gpustat._formula import arithmetic
from gpustat._input import arguments, frames, limits

State = dict[str, Any]

FEWEST_CYCLIC_KNOTS = 4  # with fewer, formulaic's equations overwrite their own corners

_FORMULAIC: Mapping[str, Any] = formulaic.transforms.TRANSFORMS
_WithMetadata = formulaic.materializers.types.FactorValues


@dataclass(frozen=True)
class Coded:
    """Values that stand for levels, with how they are to become columns."""

    values: Any
    contrasts: Any = None
    levels: list[Any] | None = None  # declared ones, which are kept whether or not a row has each
    spans_intercept: bool = True


def unwrapped(value: Any) -> Any:
    """Give a transform's result without formulaic's metadata."""
    return value.__wrapped__ if isinstance(value, _WithMetadata) else value


def _floats(x: Any, transform: str, max_dimensions: int = 1) -> NDArray[np.float64]:
    values = np.column_stack(list(x.values())) if isinstance(x, Mapping) else np.asarray(x)
    if values.dtype.kind in "mM":
        raise TypeError(f"{transform} takes numbers; convert times, as in (day - start).dt.days")
    if values.dtype.kind not in "biuf":
        values = pd.DataFrame(values).to_numpy(np.float64, na_value=np.nan).reshape(values.shape)
    values = values[:, 0] if values.shape[1:] == (1,) and max_dimensions == 1 else values
    if not 1 <= values.ndim <= max_dimensions:
        raise ValueError(f"{transform} takes a column, not an array of shape {values.shape}")
    return values.astype(np.float64, copy=False)


def _whole_number(value: Any, name: str, least: int) -> int:
    value = int(value) if isinstance(value, float) and value.is_integer() else value
    return arguments.whole_number(value, name, least, _core.GLM_MAX_COLUMNS)


def categorical(
    data: Any, contrasts: Any = None, *, levels: Any = None, spans_intercept: bool = True
) -> Coded:
    """Mark values as levels."""
    if levels is not None:
        if isinstance(levels, str | set) or not hasattr(levels, "__len__"):
            raise TypeError(f"levels must list the levels in order, not be {levels!r}")
        limits.check_columns(len(levels) - 1)
        levels = frames.series(list(levels), "levels").tolist()
        if twice := names.repeated(levels):
            raise ValueError(f"levels has {names.quote(twice)} more than once")
    coded = Coded(data, contrasts, levels, spans_intercept)
    return replace(coded, values=data.values) if isinstance(data, Coded) else coded


def _md5(text: str) -> int:
    return int(hashlib.md5(text.encode(), usedforsecurity=False).hexdigest(), 16)


def hashed(
    data: Any,
    levels: int,
    contrasts: Any = None,
    *,
    hash_func: Callable[[str], int] = _md5,
    spans_intercept: bool = False,
) -> Coded:
    """Put each value in one of some buckets, by a hash of its text."""
    count = _whole_number(levels, "levels", 1)
    codes, values = pd.factorize(frames.series(data, "the values to hash"))
    texts = np.asarray(values).astype(np.str_).tolist()
    buckets = np.array([*(hash_func(text) % count for text in texts), 0])
    return Coded(buckets[codes], contrasts, list(range(count)), spans_intercept)


def scale(
    data: Any, center: Any = True, scale: Any = True, ddof: float = 1, _state: State | None = None
) -> NDArray[np.float64]:
    """Subtract the mean and divide by the standard deviation, or use given numbers, as R does."""
    x, state = _floats(data, "scale", 2), {} if _state is None else _state

    def settle(name: str, given: Any, estimate: Callable[[], Any]) -> Any:
        if name not in state:
            is_flag = isinstance(given, bool | np.bool_)
            state[name] = (estimate() if given else None) if is_flag else np.array(given, float)
        if np.size(state[name]) not in (1, x[:1].size):
            raise ValueError(f"{name} must be True, False, or one number for each column")
        return state[name]

    is_finite = np.isfinite(x)
    count = state.setdefault("count", np.count_nonzero(is_finite, axis=0))
    freedom = count - state.setdefault("ddof", ddof)
    mean = settle("center", center, lambda: np.where(is_finite, x, 0).sum(axis=0) / count)
    x = x if mean is None else x - mean
    sd = settle("scale", scale, lambda: np.sqrt(np.where(is_finite, x**2, 0).sum(axis=0) / freedom))
    return x if sd is None else x / sd


def center(data: Any, _state: State | None = None) -> NDArray[np.float64]:
    """Subtract the mean."""
    return scale(data, scale=False, _state=_state)


def standardize(
    x: Any, center: Any = True, rescale: Any = True, ddof: float = 0, _state: State | None = None
) -> NDArray[np.float64]:
    """Scale as patsy does, which divides the sum of squares by n."""
    return scale(x, center, rescale, ddof, _state)


def pooled_scale(states: list[State]) -> State:
    """Give the state that a mean and a standard deviation have on several sets of rows together."""
    states = [own for own in states if own["count"]] or states
    first, total = states[0], sum(own["count"] for own in states)
    with np.errstate(all="ignore"):
        shifts = (own["count"] / total * (own["center"] - first["center"]) for own in states)
        mean = first["center"] + sum(shifts)
        if first["scale"] is None:
            return first | {"count": total, "center": mean}
        within = sum(
            own["scale"] ** 2 * (own["count"] - own["ddof"]) for own in states if own["count"] > 1
        )
        between = sum(own["count"] * (own["center"] - mean) ** 2 for own in states)
        sd = np.sqrt((within + between) / (total - first["ddof"]))
    return first | {"count": total, "center": mean, "scale": sd}


def poly(x: Any, degree: int = 1, raw: bool = False, _state: State | None = None) -> Any:
    """Give orthogonal polynomials, or with `raw` the powers."""
    values, state = _floats(x, "poly"), {} if _state is None else _state
    degree = _whole_number(degree, "degree", 1)
    if not (raw or state) and degree >= len(pd.unique(values[np.isfinite(values)])):
        raise ValueError(f"a polynomial of degree {degree} needs more distinct values than that")
    is_infinite = np.isinf(values)
    basis = _FORMULAIC["poly"](np.where(is_infinite, np.nan, values), degree, raw, _state=state)
    unwrapped(basis)[is_infinite] = values[is_infinite, None]
    return basis


def _basis(name: str, x: Any, state: State, **options: Any) -> Any:
    """Evaluate one of formulaic's splines on the values that are finite."""
    values = _floats(x, name)
    present = np.isfinite(values)
    if options["df"] is not None:
        options["df"] = _whole_number(options["df"], "df", 1)
    if options["knots"] is not None:
        options["knots"] = np.sort(_floats(np.atleast_1d(options["knots"]), "knots")).tolist()
    basis = _FORMULAIC[name](values[present], **options, _state=state)
    if present.all():
        return basis
    columns = {key: values.copy() for key in basis}
    for key, column in columns.items():
        column[present] = basis[key]
    return _WithMetadata(columns, metadata=basis.__formulaic_metadata__)


def b_spline(
    x: Any,
    df: int | None = None,
    knots: Any = None,
    degree: int = 3,
    include_intercept: bool = False,
    lower_bound: float | None = None,
    upper_bound: float | None = None,
    extrapolation: str = "raise",
    _state: State | None = None,
) -> Any:
    """Give a B-spline basis, as R's ``bs`` does."""
    state, degree = {} if _state is None else _state, _whole_number(degree, "degree", 0)
    basis = _basis(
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


def _cubic_spline(name: str) -> Callable[..., Any]:
    def spline(
        x: Any,
        df: int | None = None,
        knots: Any = None,
        lower_bound: float | None = None,
        upper_bound: float | None = None,
        constraints: Any = None,
        extrapolation: str = "extend",
        _state: State | None = None,
    ) -> Any:
        state = {} if _state is None else _state
        basis = _basis(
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
        if name == "cc" and len(state["knots"]) < FEWEST_CYCLIC_KNOTS:
            raise ValueError("a cyclic spline needs at least two inner knots; use a larger df")
        return basis

    return spline


def lag(data: Any, k: int = 1, *, offset: int | None = None) -> Any:
    """Give each row the value of the row that is `k` before it."""
    steps = arguments.whole_number(k if offset is None else offset, "the lag", -(2**31))
    if not isinstance(data, pd.Series | pd.DataFrame):
        data = pd.DataFrame(data) if np.ndim(data) == 2 else pd.Series(data)
        return data.shift(steps).to_numpy()
    return data.shift(steps)


def log(x: Any, base: Any = None) -> Any:
    """Give the logarithm, by default the natural one."""
    if base is not None and not isinstance(base, numbers.Real):
        raise TypeError("the base of log must be one number")
    natural = np.log(arithmetic.as_float(x))
    return natural if base is None else natural / np.log(float(base))


def exp10(x: Any) -> Any:
    """Give 10 to the power x."""
    return np.power(10.0, arithmetic.as_float(x))


def identity(x: Any) -> Any:
    """Give x. This protects arithmetic from the algebra of terms."""
    return x


def cbind(*columns: Any) -> NDArray[np.float64]:
    """Put columns side by side."""
    return np.column_stack([_floats(column, "cbind", 2) for column in columns])


STATEFUL: dict[str, Callable[..., Any]] = {
    "center": center,
    "scale": scale,
    "standardize": standardize,
    "poly": poly,
    "bs": b_spline,
    **{name: _cubic_spline(name) for name in ("cr", "cs", "cc")},
}
# The options that a state takes the place of.
SUPERSEDED = {"center", "scale", "rescale", "knots", "lower_bound", "upper_bound", "constraints"}
CONTRASTS = {name: _FORMULAIC[name] for name in ("Treatment", "Poly", "Sum", "Helmert", "Diff")}
# Those whose results do not jump, so that they may work in float64 on narrower floats.
CONTINUOUS = (*STATEFUL.values(), lag, log, exp10, identity, cbind)

STANDARD: dict[str, Any] = {
    **STATEFUL,
    **CONTRASTS,
    **{name: getattr(np, name) for name in ("log2", "log10", "exp", "exp2", "sqrt", "abs")},
    "C": categorical,
    "I": identity,
    "cbind": cbind,
    "contr": _FORMULAIC["contr"],
    "exp10": exp10,
    "hashed": hashed,
    "lag": lag,
    "log": log,
    "np": np,
    "offset": identity,
}


def is_standard(name: str, value: object) -> bool:
    """Say whether a variable of the caller's is just what a formula has under that name anyway."""
    return any(name in known and known[name] is value for known in (STANDARD, _FORMULAIC))


def is_stateful(function: Any) -> bool:
    """Say whether a function takes `_state`, as those made with formulaic's decorator do too."""
    is_ours = any(function is own for own in STATEFUL.values())
    return is_ours or getattr(function, "__is_stateful_transform__", False) is True
