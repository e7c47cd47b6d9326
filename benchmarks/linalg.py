"""Linear algebra on data that are on the device: beside PyTorch on a GPU, and SciPy on the CPU."""

import statistics
import time
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any

import numpy as np
import scipy.linalg

import gpustat as gs
from benchmarks.measure import check_agreement, duration, is_installed, row, timed
from benchmarks.problem import Floats
from gpustat import _core

Work = Callable[[], Any]
PRECISIONS = {"double": "float64", "single": "float32", "half": "float16"}


def _medians(*works: Work, budget: float = 1.5) -> list[float]:
    """Warm up, then take turns, so that a drift in the machine's speed affects all equally.

    The previous library's idle threads spin for a while and slow short calls, so a turn is longer.
    """
    for work in works:
        work()
    times: list[list[float]] = [[] for _ in works]
    deadline = time.perf_counter() + budget
    while min(map(len, times)) < 5 or time.perf_counter() < deadline:
        for work_times, work in zip(times, works, strict=True):
            end_of_turn = time.perf_counter() + 0.25
            while time.perf_counter() < end_of_turn:
                work_times.append(timed(work)[0])
    return [statistics.median(work_times) for work_times in times]


def _waiting(work: Work, wait: Work) -> Work:
    return lambda: (work(), wait())


def _torch(device: gs.Device) -> ModuleType | None:
    if device.kind != "gpu" or not is_installed("torch"):
        return None
    import torch

    return torch if torch.cuda.is_available() else None


def _time_both(device: gs.Device, torch: ModuleType, ours: Work, theirs: Work) -> list[float]:
    return _medians(_waiting(ours, device.synchronize), _waiting(theirs, torch.cuda.synchronize))


def _time_product(
    device: gs.Device, torch: ModuleType, a: gs.Array, b: gs.Array | None
) -> list[float]:
    """Time a @ b, or a'a."""
    x = torch.from_numpy(a.numpy()).cuda()
    left, right = (x.T, x) if b is None else (x, torch.from_numpy(b.numpy()).cuda())
    ours = a.crossprod if b is None else lambda: a @ b
    expected = (left @ right).double().cpu().numpy()
    tolerance = {8: 1e-12, 4: 1e-4, 2: 2e-3}[a.itemsize]
    check_agreement("PyTorch", ours().numpy(), expected, tolerance * np.abs(expected).max())
    return _time_both(device, torch, ours, lambda: left @ right)


def run_products(device: gs.Device) -> None:
    """Time square, awkward and tall products in each precision."""
    print("Products, beside PyTorch (cuBLAS)")
    if not (torch := _torch(device)):
        row("products", "skipped", "on the CPU they are under 'factorisations'")
        return
    for precision in PRECISIONS:

        def normal(*shape: int, precision: str = precision) -> gs.Array:
            return gs.random.normal(shape, seed=sum(shape), dtype=precision, device=device)

        rates = []
        for m, k, n in [(8192, 8192, 8192), (5001, 3003, 4099), (1024, 1024, 1024)]:
            ours, theirs = _time_product(device, torch, normal(m, k), normal(k, n))
            rates.append(2e-12 * m * k * n / ours)
            path = _core.product_kernel(device, precision, m, k, n)[0]
            row(
                f"{precision}, {m} x {k} x {n} ({path})",
                f"{rates[-1]:.1f} TF/s",
                f"{theirs / ours:.2f} of cuBLAS's {rates[-1] * ours / theirs:.1f}; "
                f"{rates[-1] / rates[0]:.2f} of its own at 8192",
            )
        X = normal(1_000_000, 64) / 8
        for label, (ours, theirs) in {
            "crossprod of 10^6 x 64": _time_product(device, torch, X, None),
            "10^6 x 64 times a vector": _time_product(device, torch, X, normal(64)),
            "its transpose times a vector": _time_product(device, torch, X.T, normal(1_000_000)),
        }.items():
            row(
                f"{precision}, {label}", duration(ours), f"{ours / theirs:.2f} x {duration(theirs)}"
            )


def _matrices(n: int) -> tuple[Floats, Floats, Floats]:
    """Return a general matrix, a positive definite one, and a vector."""
    rng = np.random.default_rng(n)
    a = rng.normal(size=(n, n))
    return a, (a + a.T) / 2 + 2 * np.sqrt(n) * np.eye(n), rng.normal(size=n)


def _check(peer: str, ours: Any, theirs: Any) -> None:
    """Compare absolute values with the peer's, since vectors may differ in sign."""
    results = [result if isinstance(result, tuple) else (result,) for result in (ours, theirs)]
    for actual, expected in zip(*results, strict=False):
        magnitudes = np.abs(
            np.asarray(expected.cpu() if hasattr(expected, "cpu") else expected, float)
        )
        check_agreement(
            peer, np.abs(np.asarray(actual, float)), magnitudes, 1e-6 * magnitudes.max(initial=0)
        )


def _gpu_cases(device: gs.Device, torch: ModuleType) -> Iterator[tuple[str, Work, Work]]:
    linalg = torch.linalg

    def upload_to_both(n: int) -> list[Any]:
        host = _matrices(n)
        return [gs.asarray(x, device=device) for x in host] + [torch.tensor(x).cuda() for x in host]

    a, s, b, A, S, B = upload_to_both(8192)
    yield "Cholesky 8192", s.cholesky, lambda: linalg.cholesky(S)
    yield "LU 8192", lambda: a.lu(p_indices=True)[1:], lambda: linalg.lu(A)[1:]
    yield (
        "LU 8192, peer not unpacking",
        lambda: a.lu(p_indices=True)[:0],
        lambda: linalg.lu_factor(A),
    )
    yield "solve 8192", lambda: a.solve(b), lambda: linalg.solve(A, B)
    yield (
        "solve 8192, refined",
        lambda: s.solve(b, factor_dtype="single"),
        lambda: linalg.solve(S, B),
    )
    yield "inverse 8192", a.inv, lambda: linalg.inv(A)
    a, s, b, A, S, B = upload_to_both(4096)
    yield "QR 4096", a.qr, lambda: linalg.qr(A)
    yield "QR 4096, R alone", lambda: a.qr("r"), lambda: linalg.qr(A, "r").R
    yield "eigh 4096", s.eigh, lambda: linalg.eigh(S)
    yield "eigvalsh 4096", s.eigvalsh, lambda: linalg.eigvalsh(S)
    a, s, b, A, S, B = upload_to_both(2048)
    yield "SVD 2048", a.svd, lambda: linalg.svd(A)
    yield "svdvals 2048", a.svdvals, lambda: linalg.svdvals(A)


def _cpu_cases(device: gs.Device) -> Iterator[tuple[str, Work, Work]]:
    """Leave out SciPy's check for NaN, which gpustat always makes."""
    A, S, B = _matrices(2000)
    L = np.linalg.cholesky(S)
    a, s, b, lower = (gs.asarray(host, device=device) for host in (A, S, B, L))
    sp, blas, lapack = scipy.linalg, scipy.linalg.blas, scipy.linalg.lapack
    unchecked: dict[str, bool] = {"check_finite": False}
    yield "matmul", lambda: a @ s, lambda: blas.dgemm(1, S.T, A.T).T
    yield "crossprod", a.crossprod, lambda: A.T @ A
    yield (
        "trmm",
        lambda: gs.linalg.trmm(lower, a, lower=True),
        lambda: blas.dtrmm(1, L.T, A.T, side=1).T,
    )
    yield "cholesky", s.cholesky, lambda: sp.cholesky(S, lower=True, **unchecked)
    yield "cho_solve", lambda: lower.cho_solve(a), lambda: sp.cho_solve((L, True), A, **unchecked)
    yield (
        "cho_inverse",
        lambda: lower.cho_inverse().diagonal(),
        lambda: lapack.dpotri(L, lower=1)[0].diagonal(),
    )
    yield (
        "solve_triangular",
        lambda: lower.solve_triangular(a, lower=True),
        lambda: sp.solve_triangular(L, A, lower=True, **unchecked),
    )
    yield "lu", a.lu, lambda: sp.lu(A, **unchecked)
    yield "solve", lambda: a.solve(b), lambda: sp.solve(A, B, **unchecked)
    yield "inv", a.inv, lambda: sp.inv(A, **unchecked)
    unit, UNIT = a / 27, A / 27  # its determinant is in range
    yield "det", unit.det, lambda: sp.det(UNIT, **unchecked)
    yield (
        "rcond",
        a.rcond,
        lambda: lapack.dgecon(lapack.dgetrf(A)[0], sp.norm(A, 1, **unchecked))[0],
    )
    yield "norm", a.norm, lambda: sp.norm(A, **unchecked)
    yield "norm(1)", lambda: a.norm(1), lambda: sp.norm(A, 1, **unchecked)
    yield "issymmetric", s.issymmetric, lambda: sp.issymmetric(S)
    yield "qr", a.qr, lambda: sp.qr(A, **unchecked)
    yield "qr, pivoted", lambda: a.qr(pivoting=True), lambda: sp.qr(A, pivoting=True, **unchecked)
    yield "lstsq", lambda: a.lstsq(b), lambda: sp.lstsq(A, B, **unchecked)
    yield "eigh", s.eigh, lambda: sp.eigh(S, driver="evd", **unchecked)
    yield "eigvalsh", s.eigvalsh, lambda: sp.eigvalsh(S, **unchecked)
    yield "svd", a.svd, lambda: sp.svd(A, **unchecked)
    yield "svdvals", a.svdvals, lambda: sp.svdvals(A, **unchecked)


def _report(label: str, peer: str, ours: float, theirs: float) -> None:
    row(label, duration(ours), f"{ours / theirs:.2f} x {peer}'s {duration(theirs)}")


def run_factorisations(device: gs.Device) -> None:
    """Time each routine in float64."""
    print("Factorisations in float64" + (", n = 2000" if device.spec == "cpu" else ""))
    if device.spec == "cpu":
        for label, ours, theirs in _cpu_cases(device):
            _check("SciPy", ours(), theirs())
            _report(label, "SciPy", *_medians(ours, theirs, budget=10))
    elif torch := _torch(device):
        for label, ours, theirs in _gpu_cases(device, torch):
            _check("PyTorch", ours(), theirs())
            _report(label, "PyTorch", *_time_both(device, torch, ours, theirs))
        S = _matrices(4096)[1]
        on_device = _waiting(gs.asarray(S, device=device).eigh, device.synchronize)
        _report("eigh 4096", "NumPy", *_medians(on_device, lambda: np.linalg.eigh(S)))
