"""Running NumPy's functions on the device. One with no such form raises, and never downloads."""

import functools
import inspect
import math
import sys
from collections.abc import Callable, Collection
from typing import Any, NoReturn

import numpy as np

import gpustat as gs
from gpustat import _core
from gpustat._array import axes, conversion
from gpustat._core import Array

Function = Callable[..., Any]

# The ufuncs that reduce and accumulate, with gpustat's names for those.
_FOLDS = {
    "add": ("sum", "cumsum"),
    "multiply": ("prod", "cumprod"),
    "maximum": ("max", "cummax"),
    "minimum": ("min", "cummin"),
    "logaddexp": ("logsumexp", "logcumsumexp"),
    "fmax": ("nanmax", None),
    "fmin": ("nanmin", None),
    "logical_or": ("any", None),
    "logical_and": ("all", None),
}
_FUNCTION_NAMES = {"amax": "max", "amin": "min", "around": "round", "fix": "trunc"}
_MADE_LIKE = {"arange", "array", "asarray", "empty", "eye", "full", "ones", "zeros"}
_PARAMETER_NAMES = {"newshape": "shape", "a_min": "min", "a_max": "max", "correction": "ddof"}

# Options that ask for nothing, at these values.
_IDLE: dict[str, tuple[object, ...]] = {
    "casting": ("same_kind",),
    "device": (None,),
    "dtype": (None,),
    "mode": ("raise",),
    "order": (None, "C"),
    "out": (None,),
    "subok": (False, True),
    "where": (True,),
}


def _refuse(what: str) -> NoReturn:
    raise TypeError(
        f"gpustat does not support {what} on the device. To work on the host, pass np.asarray(a), "
        "which downloads the Array"
    )


def _is_idle(name: str, value: object) -> bool:
    return any(type(value) is type(idle) and value == idle for idle in _IDLE.get(name, ()))


@functools.cache
def _signature(function: Function) -> inspect.Signature | None:
    try:
        return inspect.signature(function)
    except ValueError:  # some of NumPy's C functions
        return None


def _call(function: Function, title: str, inputs: Collection[Any], options: dict[str, Any]) -> Any:
    """Call with those of NumPy's options that ask for something."""
    if not options:
        return function(*inputs)
    options = {name: value for name, value in options.items() if not _is_idle(name, value)}
    out, signature = options.get("out"), _signature(function)
    if out is not None and not isinstance(out, Array):
        _refuse(f"writing the result of {title} to a NumPy array, as out= and `x += a` do,")
    known = signature.parameters if signature else {}
    for name in options.keys() - known.keys() - {"out"}:
        _refuse(f"{title} with {name}=")
    if out is None or "out" in known:
        return function(*inputs, **options)
    if "dtype" in known and out.precision and "dtype" not in options:
        options["dtype"] = out.dtype  # or a narrower result would be rounded on its way
    result = function(*inputs, **{name: options[name] for name in options.keys() - {"out"}})
    if result.shape != out.shape:
        raise ValueError(f"out has shape {out.shape}, but the result has {result.shape}")
    return _core._copy(result, out)


def _fabs(x: Any, out: Array | None = None, *, dtype: Any = None) -> Array:
    return gs.copysign(x, 1, out, dtype=dtype)


def _outer(function: Function) -> Function:
    def outer(a: Any, b: Any, out: Array | None = None, dtype: Any = None) -> Any:
        a, b = conversion.read_operand(a), conversion.read_operand(b)
        return function(a[(..., *[None] * b.ndim)], b, out, dtype=dtype)

    return outer


@functools.cache
def _elementwise(ufunc: np.ufunc) -> Function | None:
    name = ufunc.__name__
    if name == "clip":  # what ndarray.clip calls
        return gs.clip
    owners = np, sys.modules.get("scipy.special")
    if not any(getattr(owner, name, None) is ufunc for owner in owners):
        return None
    others: dict[str, Function] = {"fabs": _fabs, "divmod": lambda x, y: (x // y, x % y)}
    return getattr(gs, name) if name in gs.__all__ else others.get(name)


def _defers(kind: type, protocol: str) -> bool:
    """Say whether a type has its own say, as Dask's and xarray's do. Tables are read instead."""
    own = getattr(kind, protocol, None)
    if kind is Array or own is None or own is getattr(np.ndarray, protocol):
        return False
    return kind.__module__.partition(".")[0] not in ("pandas", "polars")


def _is_host_work(inputs: tuple[Any, ...], outputs: tuple[Any, ...]) -> bool:
    """Say whether Arrays take part only as scalars, as in ``x -= a.mean()`` for a NumPy x."""
    has_array_output = any(isinstance(x, Array) for x in outputs)
    return not has_array_output and {x.ndim for x in inputs if isinstance(x, Array)} == {0}


def array_ufunc(a: Array, ufunc: np.ufunc, method: str, /, *inputs: Any, **options: Any) -> Any:
    """Run a ufunc of NumPy's or SciPy's, or its reduce, accumulate or outer."""
    if any(type(x) is not Array and _defers(type(x), "__array_ufunc__") for x in inputs):
        return NotImplemented
    function = _elementwise(ufunc)
    if function and method == "__call__" and not options:
        return function(*inputs)
    if "out" in options and _is_host_work(inputs, options["out"]):
        scalars = [x.numpy() if isinstance(x, Array) else x for x in inputs]
        return getattr(ufunc, method)(*scalars, **options)
    title = f"np.{ufunc.__name__}" + ("" if method == "__call__" else f".{method}")
    if "out" in options:
        options["out"] = options["out"][0] if ufunc.nout == 1 else _refuse(f"{title} with out=")
    if function and method in ("reduce", "accumulate"):
        name = _FOLDS.get(ufunc.__name__, (None, None))[method == "accumulate"]
        function, options = getattr(gs, name) if name else None, {"axis": 0, **options}
    elif function and method != "__call__":
        function = _outer(function) if method == "outer" and ufunc.nout == 1 else None
    return _call(function or _refuse(title), title, inputs, options)


def _on_dtypes(function: Function) -> Function:
    return lambda *items: function(*(x.dtype if isinstance(x, Array) else x for x in items))


def _copy_to(dst: Any, src: Any) -> None:
    if not isinstance(dst, Array):
        _refuse("np.copyto a NumPy array")
    kind = conversion.read_operand(src).dtype
    if not np.can_cast(kind, dst.dtype, "same_kind"):
        raise TypeError(f"{kind} cannot be stored in an Array of {dst.dtype}")
    dst[...] = src


def _cumulative(scan: Function) -> Function:
    def cumulative(x: Array, axis: int | None = None, dtype: Any = None) -> Any:
        if axis is None and x.ndim > 1:
            raise ValueError(f"axis is needed for an array of shape {x.shape}")
        return scan(x, axis, dtype=dtype)

    return cumulative


@functools.cache
def _functions() -> dict[Function, Function]:
    """Pair NumPy's functions with gpustat's."""
    names = {**{name: name for name in gs.__all__}, **_FUNCTION_NAMES}
    ours: dict[str, Any] = {theirs: getattr(gs, name) for theirs, name in names.items()} | {
        "array": lambda obj, dtype=None: gs.asarray(obj, dtype).copy(),
        "astype": lambda x, dtype, copy=True: x.astype(dtype, copy=copy),
        "copy": lambda a: a.copy(),
        "copyto": _copy_to,
        "cumulative_prod": _cumulative(gs.cumprod),
        "cumulative_sum": _cumulative(gs.cumsum),
        "iscomplexobj": lambda x: False,
        "isrealobj": lambda x: True,
        "matrix_transpose": lambda x: x.swapaxes(-1, -2),
        "ndim": lambda a: a.ndim,
        "result_type": _on_dtypes(np.result_type),
        "shape": lambda a: a.shape,
        "size": lambda a, axis=None: math.prod(
            a.shape[at] for at in axes.several_axes(axis, a.ndim)
        ),
    }
    paired = {getattr(np, name, None): function for name, function in ours.items()}
    for name in {*gs.linalg.__all__} & {*np.linalg.__all__}:
        paired[getattr(np.linalg, name)] = getattr(gs.linalg, name)
    paired[np.lib.stride_tricks.sliding_window_view] = gs.sliding_window_view
    return {theirs: function for theirs, function in paired.items() if callable(theirs)}


def array_function(
    a: Array,
    function: Function,
    types: Collection[type],
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
) -> Any:
    """Run a function of NumPy's by gpustat's of the same name."""
    if any(_defers(kind, "__array_function__") for kind in types):
        return NotImplemented
    title = f"{function.__module__.replace('numpy', 'np')}.{function.__name__}"
    ours, signature = _functions().get(function) or _refuse(title), _signature(function)
    if function.__name__ in _MADE_LIKE:  # reached by like=a
        with gs.use_device(a.device):
            return _call(ours, title, args, kwargs)
    if (
        signature is None
        or (len(args) == 1 and not kwargs)
        or function in (np.where, np.result_type, np.linalg.matmul, np.linalg.outer)
    ):
        return _call(ours, title, args, kwargs)
    # NumPy orders its parameters otherwise, so all but the first go by name.
    (_, first), *rest = signature.bind(*args, **kwargs).arguments.items()
    options = {
        _PARAMETER_NAMES.get(name, name): value
        for name, value in rest
        if value is not signature.parameters[name].default
    }
    options.update(options.pop("kwargs", {}))
    return _call(ours, title, [first], options)
