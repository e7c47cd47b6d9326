"""Test matrices, and residual checks in the manner of LAPACK's."""

import numpy as np

import gpustat as gs

# One each side of the panel (32), the block (64) and their doubles, and of a block of reflectors.
EDGES = [1, 2, 3, 31, 32, 33, 63, 64, 65, 127, 128, 129, 257]
KINDS = ["graded", "clustered", "deficient", "huge", "tiny", "rows", "columns"]


def sizes(device):
    """A GPU also takes the sizes at which a panel needs several work-groups."""
    return EDGES + ([255, 256, 511, 512, 513, 1025] if device.kind == "gpu" else [])


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).normal(size=shape)


def orthonormal(rows, columns, seed=0):
    return np.linalg.qr(normal(rows, columns, seed=seed))[0]


def spectrum(kind, n, precision):
    """Singular values, as far apart as the precision can tell."""
    least = 100 * np.finfo(precision).eps
    if kind == "clustered":
        return np.where(np.arange(n) < n // 2, 1, 0.25) + least / 50 * np.arange(n)[::-1] / n
    if kind == "deficient":
        return np.where(np.arange(n) < n // 2, np.linspace(1, 0.5, n), 0)
    return np.geomspace(1, least if kind == "graded" else 0.1, n)


def awkward(kind, rows, columns, precision, symmetric=False):
    """A matrix of one of KINDS. A symmetric one is positive semi-definite."""
    n = min(rows, columns)
    left = orthonormal(rows, n)
    right = left if symmetric else orthonormal(columns, n, seed=1)
    a = left * spectrum(kind, n, precision) @ right.T
    reach = {"double": 1e290, "single": 1e30, "half": 1e2}[precision]
    if kind in ("huge", "tiny"):
        a *= reach if kind == "huge" else 1 / reach
    if kind in ("rows", "columns"):
        scales = np.geomspace(reach**-0.3, reach**0.3, max(rows, columns))
        scales = scales[::-1] if symmetric and kind == "rows" else scales
        a *= scales[:rows, None] if kind == "rows" or symmetric else 1
        a *= scales[:columns] if kind == "columns" or symmetric else 1
    return (a + a.T) / 2 if symmetric else a


def positive_definite(n, *stack):
    root = normal(*stack, n, 2 * n + 2)
    return root @ root.swapaxes(-1, -2) / (2 * n + 2)


def regular(n, *stack):
    """It needs pivoting, and is well enough conditioned for half precision."""
    return np.linalg.qr(normal(*stack, n, n))[0] * np.linspace(1, 4, n)


def place(values, precision, device):
    """Give an Array, and in float64 exactly what it holds."""
    array = gs.asarray(values, precision, device=device)
    return array, wide(array)


def wide(array):
    return array.numpy().astype(np.float64)


def size(a):
    largest = np.abs(a).max(initial=0)
    return largest * np.linalg.norm(a / largest) if largest else 0.0


def tolerance(n, precision):
    """LAPACK's tests allow 30 n eps. Half is computed in single, and then rounded once."""
    eps = np.finfo("single" if precision == "half" else precision).eps
    return 4 * max(n, 4) * float(eps) + (2 * 2.0**-10 if precision == "half" else 0)


def assert_small(residual, scale, n, precision):
    assert size(residual) <= tolerance(n, precision) * scale, (size(residual) / scale, n)


def assert_product(a, left, right, precision):
    assert_small(a - left @ right, size(np.abs(left) @ np.abs(right)), max(a.shape), precision)


def assert_solves(a, x, b, precision):
    assert_small(a @ x - b, size(np.abs(a) @ np.abs(x)), a.shape[-1], precision)


def assert_orthonormal(q, precision):
    identity = np.eye(q.shape[-1])
    assert_small(
        q.swapaxes(-1, -2) @ q - identity,
        np.sqrt(q.size / max(q.shape[-2], 1)),
        q.shape[-2],
        precision,
    )
