"""Running NumPy's functions on Arrays, through ``__array_ufunc__`` and ``__array_function__``.

A function that gpustat does not implement raises TypeError. It never downloads the Array silently.
"""

from __future__ import annotations

import functools
import inspect
import math
import sys
from collections.abc import Callable, Collection
from typing import Any, NoReturn

import numpy as np
from numpy.typing import DTypeLike

import gpustat as gs
from gpustat import _core
from gpustat._array import axes, conversion
from gpustat._array.types import ArrayLike
from gpustat._core import Array

# The functions here have many signatures, and NumPy chooses the arguments at run time.
Function = Callable[..., Any]

_PUBLIC_NAMES = [name for name in dir(gs) if not name.startswith("_")]

# For each ufunc, the gpustat functions that implement its `reduce` and its `accumulate`.
_REDUCE_AND_ACCUMULATE = {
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
# NumPy's names for functions and for parameters, where gpustat's differ.
_FUNCTION_NAMES = {"amax": "max", "amin": "min", "around": "round", "fix": "trunc"}
_PARAMETER_NAMES = {"newshape": "shape", "a_min": "min", "a_max": "max", "correction": "ddof"}
# These take no array, so NumPy dispatches them only for the argument `like=a`.
_CREATION_FUNCTIONS = {"arange", "array", "asarray", "empty", "eye", "full", "ones", "zeros"}

# NumPy's options, with the values at which they have no effect and can be dropped.
_NO_EFFECT: dict[str, tuple[object, ...]] = {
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


def _has_no_effect(name: str, value: object) -> bool:
    return any(
        type(value) is type(neutral) and value == neutral for neutral in _NO_EFFECT.get(name, ())
    )


@functools.cache
def _signature(function: Function) -> inspect.Signature | None:
    try:
        return inspect.signature(function)
    except ValueError:  # some of NumPy's C functions
        return None


def _call(
    function: Function, numpy_name: str, inputs: Collection[object], options: dict[str, Any]
) -> object:
    """Call a gpustat function with NumPy's options, emulating ``out=`` if the function lacks it."""
    if not options:
        return function(*inputs)
    options = {name: value for name, value in options.items() if not _has_no_effect(name, value)}
    out, signature = options.get("out"), _signature(function)
    if out is not None and not isinstance(out, Array):
        _refuse(f"writing the result of {numpy_name} to a NumPy array, as out= and `x += a` do,")
    parameters = signature.parameters if signature else {}
    for name in options.keys() - parameters.keys() - {"out"}:
        _refuse(f"{numpy_name} with {name}=")
    if out is None or "out" in parameters:
        return function(*inputs, **options)
    if "dtype" in parameters and out.precision and "dtype" not in options:
        options["dtype"] = out.dtype  # avoids rounding to a narrower type first
    result = function(*inputs, **{name: options[name] for name in options.keys() - {"out"}})
    if result.shape != out.shape:
        raise ValueError(f"out has shape {out.shape}, but the result has {result.shape}")
    return _core._copy(result, out)


def _fabs(x: ArrayLike, out: Array | None = None, *, dtype: DTypeLike | None = None) -> Array:
    return gs.copysign(x, 1, out, dtype=dtype)


def _outer(function: Function) -> Function:
    def outer(
        a: ArrayLike, b: ArrayLike, out: Array | None = None, dtype: DTypeLike | None = None
    ) -> object:
        x, y = conversion.read_operand(a), conversion.read_operand(b)
        return function(x[(..., *[None] * y.ndim)], y, out, dtype=dtype)

    return outer


@functools.cache
def _elementwise(ufunc: np.ufunc) -> Function | None:
    """Return gpustat's version of a NumPy or SciPy ufunc, or None if it has none."""
    name = ufunc.__name__
    if name == "clip":  # what ndarray.clip calls
        return gs.clip
    modules = np, sys.modules.get("scipy.special")
    if not any(getattr(module, name, None) is ufunc for module in modules):
        return None
    special_cases: dict[str, Function] = {"fabs": _fabs, "divmod": lambda x, y: (x // y, x % y)}
    return getattr(gs, name) if name in _PUBLIC_NAMES else special_cases.get(name)


def _overrides(cls: type, protocol: str) -> bool:
    """Test whether a type implements the protocol itself, as Dask's and xarray's arrays do.

    gpustat then returns NotImplemented, so that the other type handles NumPy's call. pandas and
    Polars types do not count, and are read as operands.
    """
    handler = getattr(cls, protocol, None)
    if cls is Array or handler is None or handler is getattr(np.ndarray, protocol):
        return False
    return cls.__module__.partition(".")[0] not in ("pandas", "polars")


def _is_host_work(inputs: tuple[object, ...], outputs: tuple[object, ...]) -> bool:
    """Test whether every Array is a 0-d input, as in ``x -= a.mean()`` for a NumPy x."""
    has_array_output = any(isinstance(x, Array) for x in outputs)
    return not has_array_output and {x.ndim for x in inputs if isinstance(x, Array)} == {0}


def array_ufunc(
    a: Array, ufunc: np.ufunc, method: str, /, *inputs: object, **options: Any
) -> object:
    """Run a NumPy or SciPy ufunc, or its method ``reduce``, ``accumulate`` or ``outer``."""
    if any(type(x) is not Array and _overrides(type(x), "__array_ufunc__") for x in inputs):
        return NotImplemented
    function = _elementwise(ufunc)
    if function and method == "__call__" and not options:
        return function(*inputs)
    if "out" in options and _is_host_work(inputs, options["out"]):
        scalars = [x.numpy() if isinstance(x, Array) else x for x in inputs]
        return getattr(ufunc, method)(*scalars, **options)
    numpy_name = f"np.{ufunc.__name__}" + ("" if method == "__call__" else f".{method}")
    if "out" in options:
        options["out"] = (
            options["out"][0] if ufunc.nout == 1 else _refuse(f"{numpy_name} with out=")
        )
    if function and method in ("reduce", "accumulate"):
        name = _REDUCE_AND_ACCUMULATE.get(ufunc.__name__, (None, None))[method == "accumulate"]
        function, options = getattr(gs, name) if name else None, {"axis": 0, **options}
    elif function and method != "__call__":
        function = _outer(function) if method == "outer" and ufunc.nout == 1 else None
    return _call(function or _refuse(numpy_name), numpy_name, inputs, options)


def _on_dtypes(function: Function) -> Function:
    return lambda *items: function(*(x.dtype if isinstance(x, Array) else x for x in items))


def _copy_to(dst: object, src: ArrayLike) -> None:
    if not isinstance(dst, Array):
        _refuse("np.copyto a NumPy array")
    dtype = conversion.read_operand(src).dtype
    if not np.can_cast(dtype, dst.dtype, "same_kind"):
        raise TypeError(f"{dtype} cannot be stored in an Array of {dst.dtype}")
    dst[...] = src


def _cumulative(scan: Function) -> Function:
    def cumulative(x: Array, axis: int | None = None, dtype: DTypeLike | None = None) -> object:
        if axis is None and x.ndim > 1:
            raise ValueError(f"axis is needed for an array of shape {x.shape}")
        return scan(x, axis, dtype=dtype)

    return cumulative


@functools.cache
def _implementations() -> dict[Function, Function]:
    """Map each NumPy function that is supported to its implementation."""
    names = {**{name: name for name in _PUBLIC_NAMES}, **_FUNCTION_NAMES}
    by_name: dict[str, Function] = {key: getattr(gs, name) for key, name in names.items()} | {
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
        "size": lambda a, axis=None: math.prod(a.shape[i] for i in axes.read_axes(axis, a.ndim)),
    }
    paired = {getattr(np, name, None): function for name, function in by_name.items()}
    for name in {*gs.linalg.__all__} & {*np.linalg.__all__}:
        paired[getattr(np.linalg, name)] = getattr(gs.linalg, name)
    paired[np.lib.stride_tricks.sliding_window_view] = gs.sliding_window_view
    return {key: function for key, function in paired.items() if callable(key)}


def array_function(
    a: Array,
    function: Function,
    types: Collection[type],
    args: tuple[object, ...],
    kwargs: dict[str, Any],
) -> object:
    """Run a NumPy function by calling the gpustat function of the same name."""
    if any(_overrides(cls, "__array_function__") for cls in types):
        return NotImplemented
    numpy_name = f"{function.__module__.replace('numpy', 'np')}.{function.__name__}"
    implementation, signature = (
        _implementations().get(function) or _refuse(numpy_name),
        _signature(function),
    )
    if function.__name__ in _CREATION_FUNCTIONS:
        with gs.use_device(a.device):
            return _call(implementation, numpy_name, args, kwargs)
    if (
        signature is None
        or (len(args) == 1 and not kwargs)
        or function in (np.where, np.result_type, np.linalg.matmul, np.linalg.outer)
    ):
        return _call(implementation, numpy_name, args, kwargs)
    # NumPy's parameters are in another order, so pass all but the first by name.
    (_, first), *rest = signature.bind(*args, **kwargs).arguments.items()
    options = {
        _PARAMETER_NAMES.get(name, name): value
        for name, value in rest
        if value is not signature.parameters[name].default
    }
    options.update(options.pop("kwargs", {}))
    return _call(implementation, numpy_name, [first], options)
