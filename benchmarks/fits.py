"""Maximum likelihood from host arrays to estimates and standard errors, beside the peers."""

import importlib
import statistics
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

import gpustat as gs
from benchmarks import measure, problem
from benchmarks.problem import Floats

TOLERANCE = 1e-8
Estimates = tuple[Floats, Floats]
Fitter = Callable[[str, Floats, Floats], Estimates]


def _gpustat(device: gs.Device, family: str, X: Floats, y: Floats) -> Estimates:
    fit = gs.GLM(X, y, family, device=device).fit(tol=TOLERANCE)
    return fit.params, fit.bse


def _with_errors(family: str, X: Floats, intercept: float | Floats, slopes: Floats) -> Estimates:
    """Add standard errors, which these peers do not give, by one symmetric product in NumPy."""
    params = np.r_[intercept, slopes.ravel()]
    mean = problem.MEANS[problem.LINKS[family][0]](params[0] + X @ params[1:])
    roots = np.sqrt(mean if family == "poisson" else mean * (1 - mean))
    information = np.zeros((len(params), len(params)))
    for start in range(0, len(X), 8192):  # chunks of rows that stay in the cache
        chunk_roots = roots[start : start + 8192, None]
        scaled = np.hstack([chunk_roots, chunk_roots * X[start : start + 8192]])
        information += scaled.T @ scaled
    return params, np.sqrt(np.diag(np.linalg.inv(information)))


def _scikit_learn(family: str, X: Floats, y: Floats) -> Estimates:
    models = importlib.import_module("sklearn.linear_model")
    options = {"solver": "newton-cholesky", "tol": TOLERANCE}
    if family == "poisson":
        fitted = models.PoissonRegressor(alpha=0, **options).fit(X, y)
    else:
        fitted = models.LogisticRegression(C=np.inf, **options).fit(X, y)
    return _with_errors(family, X, fitted.intercept_, fitted.coef_)


def _glum(family: str, X: Floats, y: Floats) -> Estimates:
    name = "poisson" if family == "poisson" else "binomial"
    model = importlib.import_module("glum").GeneralizedLinearRegressor
    # glum's gradient is a mean over the rows, as scikit-learn's is.
    fitted = model(family=name, alpha=0, gradient_tol=TOLERANCE).fit(X, y)
    return _with_errors(family, X, fitted.intercept_, fitted.coef_)


def _torch(family: str, X: Floats, y: Floats) -> Estimates:
    """Take full Newton steps from the intercept's own estimate, and stop by gpustat's rule."""
    torch = importlib.import_module("torch")
    x, outcome = torch.from_numpy(X).cuda(), torch.from_numpy(y).cuda()
    x = torch.cat([torch.ones_like(x[:, :1]), x], dim=1)
    params = torch.zeros_like(x[0])
    params[0] = outcome.mean().log() if family == "poisson" else outcome.mean().logit()
    for _ in range(100):
        mean = (x @ params).exp() if family == "poisson" else (x @ params).sigmoid()
        weights = mean if family == "poisson" else mean * (1 - mean)
        gradient = x.T @ (outcome - mean)
        factor = torch.linalg.cholesky(x.T @ (weights[:, None] * x))
        step = torch.cholesky_solve(gradient[:, None], factor)[:, 0]
        params += step
        if step @ gradient < TOLERANCE**2:
            break
    return params.cpu().numpy(), torch.cholesky_inverse(factor).diagonal().sqrt().cpu().numpy()


def _peers(device: gs.Device, family: str) -> Iterator[tuple[str, Fitter]]:
    if device.kind == "gpu" and measure.is_installed("torch"):
        yield "Newton in PyTorch", _torch
    if measure.is_installed("sklearn"):
        yield "scikit-learn, newton-cholesky", _scikit_learn
    # On the Poisson problem glum's line search fails at this tolerance, so its time means nothing.
    if device.kind != "gpu" and family != "poisson" and measure.is_installed("glum"):
        yield "glum", _glum


def _time(work: Callable[[], Estimates]) -> tuple[float, Estimates]:
    """Return the median of the calls after the first: nine quick ones, or three slow."""
    work()
    runs = [measure.timed(work)]
    runs += [measure.timed(work) for _ in range(8 if runs[0][0] < 0.5 else 2)]
    return statistics.median(seconds for seconds, _ in runs), runs[0][1]


def _compare(device: gs.Device, family: str, X: Floats, y: Floats) -> None:
    print(f"{family} fit with standard errors, from host arrays, {len(X):,} x {X.shape[1]}")
    ours, (params, errors) = _time(partial(_gpustat, device, family, X, y))
    model = gs.GLM(X, y, family, device=device)
    fit_seconds = measure.median_seconds(model.fit, 0.2)
    measure.row("gpustat", measure.duration(ours), f"of which fit {measure.duration(fit_seconds)}")
    del model
    for name, peer in _peers(device, family):
        theirs, (their_params, their_errors) = _time(partial(peer, family, X, y))
        measure.check_agreement(name, params, their_params, 1e-3 * errors)
        measure.check_agreement(name, errors, their_errors, 1e-6 * errors)
        measure.row(name, measure.duration(theirs), f"gpustat is {theirs / ours:.1f}x as fast")


def run(device: gs.Device) -> None:
    """Time logistic and Poisson fits."""
    if device.kind != "gpu":
        _compare(device, "bernoulli", *problem.make_data())
    _compare(device, "bernoulli", *problem.make_data(1_000_000, 100))
    _compare(device, "poisson", *problem.family_problem("poisson", "log", 1_000_000, 100)[:2])


def run_precision(device: gs.Device) -> None:
    """Measure how far single and half precision move the estimates."""
    print("the largest move of an estimate from float64's, in standard errors, 1,000,000 x 20")
    for family, links in problem.LINKS.items():
        X, y, _, options = problem.family_problem(family, links[0], 1_000_000, 20)
        exact = gs.GLM(X, y, device=device, **options).fit()
        shifts = {}
        for dtype in ("single", "half"):
            fit = gs.GLM(X, y, dtype=dtype, device=device, **options).fit()
            shifts[dtype] = np.abs((fit.params - exact.params) / exact.bse).max()
        measure.row(
            family, "", "; ".join(f"{dtype} {shift:.2g}" for dtype, shift in shifts.items())
        )
