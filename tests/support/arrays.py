"""Strategies that make the same view in NumPy and on a device, and comparisons of the two."""

from dataclasses import dataclass

import numpy as np
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import gpustat as gs

FLOATS = ["float16", "float32", "float64"]
STORED = [*FLOATS, "int32", "int64", "bool"]
# On the CPU, float16 also runs the loops of float32, and int32 those of the other integers.
SHARES_LOOPS = ["float32", "int64", "bool"]

shapes = hnp.array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=6) | st.sampled_from(
    [(8, 12), (9, 33), (70,), (3, 4, 8)]
)


def edge_values(dtype):
    dtype = np.dtype(dtype)
    if dtype.kind == "b":
        return np.array([False, True])
    if dtype.kind == "i":
        limits = np.iinfo(dtype)
        magnitudes = np.array([0, 1, 2, 3, 7, 25, 31, 32, 63, 64, 1000, limits.max], dtype)
        return np.array([*magnitudes, *-magnitudes[1:], limits.min], dtype)
    limits = np.finfo(dtype)
    magnitudes = [
        0,
        limits.smallest_subnormal,
        limits.tiny,
        limits.eps,
        0.1,
        0.5,
        1,
        1.5,
        2,
        2.5,
        3,
    ]
    magnitudes = np.array([*magnitudes, 10, 30, 100, 1000, limits.max, np.inf], dtype)
    return np.array([*magnitudes, *-magnitudes, np.nan], dtype)


def ordinary_values(rng, dtype, shape):
    dtype = np.dtype(dtype)
    if dtype.kind == "b":
        return np.asarray(rng.random(shape) < 0.5)
    scale = 2.0 ** rng.integers(-3, 4, shape) if dtype.kind == "f" else 20
    return np.asarray(rng.normal(size=shape) * scale).astype(dtype)


@dataclass
class Twin:
    """One view of the same memory, on the host and on a device."""

    host: np.ndarray
    array: gs.Array


@st.composite
def twins(draw, device, dtype, shape=None, edges=None, repeats=True):
    """Draw a view that may be offset, stepped, reversed, transposed and broadcast."""
    shape = draw(shapes) if shape is None else shape
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    is_plain = draw(st.booleans())
    steps = [1 if is_plain else draw(st.sampled_from([1, -1, 2, -3])) for _ in shape]
    margins = [0 if is_plain else draw(st.sampled_from([0, 1, 4])) for _ in shape]
    order = range(len(shape)) if is_plain else draw(st.permutations(range(len(shape))))
    stored_shape = [
        min(length, 1) if repeats and not is_plain and draw(st.integers(0, 7)) == 0 else length
        for length in shape
    ]
    base_shape = [margins[i] + stored_shape[i] * abs(steps[i]) for i in order]
    base = ordinary_values(rng, dtype, base_shape)
    edges = edge_values(dtype) if edges is None else np.asarray(edges, dtype)
    if len(edges):
        edge_fraction = draw(st.sampled_from([0, 0.05, 0.5]))
        base = np.where(rng.random(base_shape) < edge_fraction, rng.choice(edges, base_shape), base)
    byte_ordered = base.astype(base.dtype.newbyteorder(draw(st.sampled_from("<>"))))

    def view(x):
        x = x.transpose(np.argsort(order).tolist())
        x = x[(*(slice(margin, None) for margin in margins), ...)]
        x = x[(*(slice(None, None, step) for step in steps), ...)]
        return x if x.shape == tuple(shape) else np.broadcast_to(x, shape)

    return Twin(view(base), view(gs.asarray(byte_ordered, device=device)))


def assert_same(actual, expected, signs=True):
    actual, expected = np.asarray(actual), np.asarray(expected)
    np.testing.assert_array_equal(actual, expected, strict=True)
    if signs and expected.dtype.kind == "f":
        numbers = ~np.isnan(expected)
        np.testing.assert_array_equal(np.signbit(actual)[numbers], np.signbit(expected)[numbers])


def assert_near(actual, exact, dtype, ulps, slack=0):
    """Assert that a result is within `ulps` units in the last place of `exact`, plus `slack`."""
    actual, exact = np.asarray(actual), np.asarray(exact, np.longdouble)
    assert (actual.dtype, actual.shape) == (dtype, exact.shape)
    limits = np.finfo(dtype)
    with np.errstate(all="ignore"):
        rounded = exact.astype(dtype)
        unit = np.maximum(np.abs(exact) * limits.eps, limits.smallest_subnormal)
        # Near the overflow threshold, either an infinity or a finite value is acceptable.
        clamped = np.where(np.isinf(actual), np.copysign(np.longdouble(limits.max), actual), actual)
        is_near = np.isfinite(exact) & (np.abs(clamped - exact) <= ulps * unit + slack)
    good = is_near | (actual == rounded) | (np.isnan(actual) & np.isnan(exact))
    assert good.all(), f"{actual[~good][:5]} for {exact[~good][:5]} at {np.argwhere(~good)[:5]}"


def numbers(device):
    x = np.arange(12, dtype="f4").reshape(3, 4) % 5
    return gs.asarray(x, device=device), x
