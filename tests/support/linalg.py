"""Test matrices, and residual checks in the manner of LAPACK's."""

import numpy as np

import gpustat as gs

# Sizes at and around the panel width (32), the tile (64), their doubles, and a block of reflectors.
EDGES = [1, 2, 3, 31, 32, 33, 63, 64, 65, 127, 128, 129, 257]
KINDS = ["graded", "clustered", "deficient", "huge", "tiny", "rows", "columns"]


def sizes(device):
    """A GPU is also tested at the sizes at which a panel needs several work-groups."""
    return EDGES + ([255, 256, 511, 512, 513, 1025] if device.kind == "gpu" else [])


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).normal(size=shape)


def orthonormal(rows, columns, seed=0):
    return np.linalg.qr(normal(rows, columns, seed=seed))[0]


def spectrum(kind, n, precision):
    """Singular values, as far apart as the precision can tell."""
    smallest = 100 * np.finfo(precision).eps
    if kind == "clustered":
        return np.where(np.arange(n) < n // 2, 1, 0.25) + smallest / 50 * np.arange(n)[::-1] / n
    if kind == "deficient":
        return np.where(np.arange(n) < n // 2, np.linspace(1, 0.5, n), 0)
    return np.geomspace(1, smallest if kind == "graded" else 0.1, n)


def awkward(kind, rows, columns, precision, symmetric=False):
    """A matrix of one of KINDS. A symmetric one is positive semi-definite."""
    n = min(rows, columns)
    left = orthonormal(rows, n)
    right = left if symmetric else orthonormal(columns, n, seed=1)
    a = left * spectrum(kind, n, precision) @ right.T
    extreme = {"double": 1e290, "single": 1e30, "half": 1e2}[precision]
    if kind in ("huge", "tiny"):
        a *= extreme if kind == "huge" else 1 / extreme
    if kind in ("rows", "columns"):
        scales = np.geomspace(extreme**-0.3, extreme**0.3, max(rows, columns))
        scales = scales[::-1] if symmetric and kind == "rows" else scales
        a *= scales[:rows, None] if kind == "rows" or symmetric else 1
        a *= scales[:columns] if kind == "columns" or symmetric else 1
    return (a + a.T) / 2 if symmetric else a


def positive_definite(n, *stack):
    root = normal(*stack, n, 2 * n + 2)
    return root @ root.swapaxes(-1, -2) / (2 * n + 2)


def nonsingular(n, *stack):
    """A matrix that needs pivoting, and is well enough conditioned for half precision."""
    return np.linalg.qr(normal(*stack, n, n))[0] * np.linspace(1, 4, n)


def upload(values, precision, device):
    """Return an Array, and its exact contents in float64."""
    array = gs.asarray(values, precision, device=device)
    return array, as_float64(array)


def as_float64(array):
    return array.numpy().astype(np.float64)


def frobenius_norm(a):
    largest = np.abs(a).max(initial=0)
    return largest * np.linalg.norm(a / largest) if largest else 0.0


def tolerance(n, precision):
    """LAPACK's tests allow 30 n eps. Half is computed in single, and then rounded once."""
    eps = np.finfo("single" if precision == "half" else precision).eps
    return 4 * max(n, 4) * float(eps) + (2 * 2.0**-10 if precision == "half" else 0)


def assert_small(residual, scale, n, precision):
    assert frobenius_norm(residual) <= tolerance(n, precision) * scale, (
        frobenius_norm(residual) / scale,
        n,
    )


def assert_product(a, left, right, precision):
    assert_small(
        a - left @ right, frobenius_norm(np.abs(left) @ np.abs(right)), max(a.shape), precision
    )


def assert_solves(a, x, b, precision):
    assert_small(a @ x - b, frobenius_norm(np.abs(a) @ np.abs(x)), a.shape[-1], precision)


def assert_orthonormal(q, precision):
    identity = np.eye(q.shape[-1])
    assert_small(
        q.swapaxes(-1, -2) @ q - identity,
        np.sqrt(q.size / max(q.shape[-2], 1)),
        q.shape[-2],
        precision,
    )
