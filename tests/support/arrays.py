"""Strategies that make the same view in NumPy and on a device, and comparisons of the two."""

from dataclasses import dataclass

import numpy as np
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import gpustat as gs

FLOATS = ["float16", "float32", "float64"]
STORED = [*FLOATS, "int32", "int64", "bool"]

shapes = hnp.array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=6) | st.sampled_from(
    [(8, 12), (9, 33), (70,), (3, 4, 8)]
)


def edge_values(dtype):
    dtype = np.dtype(dtype)
    if dtype.kind == "b":
        return np.array([False, True])
    if dtype.kind == "i":
        limits = np.iinfo(dtype)
        sizes = np.array([0, 1, 2, 3, 7, 25, 31, 32, 63, 64, 1000, limits.max], dtype)
        return np.array([*sizes, *-sizes[1:], limits.min], dtype)
    limits = np.finfo(dtype)
    sizes = [0, limits.smallest_subnormal, limits.tiny, limits.eps, 0.1, 0.5, 1, 1.5, 2, 2.5, 3]
    sizes = np.array([*sizes, 10, 30, 100, 1000, limits.max, np.inf], dtype)
    return np.array([*sizes, *-sizes, np.nan], dtype)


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
    kept = [
        min(length, 1) if repeats and not is_plain and draw(st.integers(0, 7)) == 0 else length
        for length in shape
    ]
    outer = [margins[i] + kept[i] * abs(steps[i]) for i in order]
    base = ordinary_values(rng, dtype, outer)
    edges = edge_values(dtype) if edges is None else np.asarray(edges, dtype)
    if len(edges):
        share = draw(st.sampled_from([0, 0.05, 0.5]))
        base = np.where(rng.random(outer) < share, rng.choice(edges, outer), base)
    sent = base.astype(base.dtype.newbyteorder(draw(st.sampled_from("<>"))))

    def view(x):
        x = x.transpose(np.argsort(order).tolist())
        x = x[(*(slice(margin, None) for margin in margins), ...)]
        x = x[(*(slice(None, None, step) for step in steps), ...)]
        return x if x.shape == tuple(shape) else np.broadcast_to(x, shape)

    return Twin(view(base), view(gs.asarray(sent, device=device)))


def assert_same(actual, expected, signs=True):
    actual, expected = np.asarray(actual), np.asarray(expected)
    np.testing.assert_array_equal(actual, expected, strict=True)
    if signs and expected.dtype.kind == "f":
        numbers = ~np.isnan(expected)
        np.testing.assert_array_equal(np.signbit(actual)[numbers], np.signbit(expected)[numbers])


def assert_near(actual, exact, dtype, ulps, slack=0):
    """Hold a result within some units in the last place of a wider one, plus `slack`."""
    actual, exact = np.asarray(actual), np.asarray(exact, np.longdouble)
    assert (actual.dtype, actual.shape) == (dtype, exact.shape)
    limits = np.finfo(dtype)
    with np.errstate(all="ignore"):
        rounded = exact.astype(dtype)
        unit = np.maximum(np.abs(exact) * limits.eps, limits.smallest_subnormal)
        # Within the bound of overflowing, either side of it will do.
        seen = np.where(np.isinf(actual), np.copysign(np.longdouble(limits.max), actual), actual)
        is_near = np.isfinite(exact) & (np.abs(seen - exact) <= ulps * unit + slack)
    good = is_near | (actual == rounded) | (np.isnan(actual) & np.isnan(exact))
    assert good.all(), f"{actual[~good][:5]} for {exact[~good][:5]} at {np.argwhere(~good)[:5]}"


def numbers(device):
    x = np.arange(12, dtype="f4").reshape(3, 4) % 5
    return gs.asarray(x, device=device), x
