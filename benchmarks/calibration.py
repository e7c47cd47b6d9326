"""Simulation-based calibration of `sample` (Talts, Betancourt, Simpson, Vehtari and Gelman, 2018).

Parameters are drawn from the prior, and data from them. If the sampler is right, the rank of each
true value among the posterior's draws is uniform. So is that of the log-likelihood, which also
catches a sampler that ignores the data.
"""

import warnings

import numpy as np
from scipy import stats

import gpustat as gs
from benchmarks import measure, problem
from benchmarks.problem import Floats
from gpustat import priors

# Few rows leave the posterior skewed and near its prior, where a wrong Jacobian shows.
ROWS, COLUMNS, CLASSES = 12, 2, 3
KEPT, THINNING, BINS = 99, 4, 10
RUNS = 1000
KINDS = [kind for kind in problem.KINDS if kind[0] != "tweedie"]


def _priors(family: str, link: str) -> tuple[dict[str, priors.Prior], list[stats.rv_continuous]]:
    """Give the priors by key, and each parameter's as SciPy has it."""
    has_wall = (family, link) in problem.WALLED
    centre = {"identity": 2.0, "inverse": 2.0, "log": -1.0 if has_wall else 0.5}.get(link, 0)
    keyed: dict[str, priors.Prior] = {"coef": priors.StudentT(30, 0, 0.5)}
    slopes = [stats.t(30, 0, 0.5)] * COLUMNS
    if family == "ordinal":
        keyed["cutpoints"] = priors.Normal(0, 1.5)
        return keyed, slopes + [stats.norm(0, 1.5)] * (CLASSES - 1)
    keyed["Intercept"] = priors.Normal(centre, 0.5)
    each = [stats.norm(centre, 0.5), *slopes] * (CLASSES - 1 if family == "multinomial" else 1)
    if family == "gaussian":
        return keyed | {"sigma": priors.HalfNormal(2)}, [*each, stats.halfnorm(0, 2)]
    if family in ("gamma", "negative_binomial"):
        return keyed | {"shape": priors.Gamma(3, 1)}, [*each, stats.gamma(3)]
    return keyed, each


def _is_possible(family: str, link: str, X: Floats, params: Floats) -> bool:
    """Cut the prior down to rising cutpoints and possible means, as the posterior is."""
    if family == "ordinal":
        return bool((np.diff(params[COLUMNS:]) > 0).all())
    if (family, link) not in problem.WALLED:
        return True
    eta = params[0] + X @ params[1 : COLUMNS + 1]
    return bool((eta < 0 if link == "log" else eta > 0).all())


def ranks(family: str, link: str, runs: int, device: gs.Device | str) -> Floats:
    """Give, for each run, the rank of each true parameter and of the log-likelihood."""
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (ROWS, COLUMNS)) + np.array([0, 0.5])
    prior, each = _priors(family, link)
    options = {"trials": problem.TRIALS} if family == "binomial" else {}
    options |= {"classes": range(CLASSES)} if family in ("ordinal", "multinomial") else {}
    candidates = np.column_stack([one.rvs(10 * runs, random_state=rng) for one in each])
    truths = [params for params in candidates if _is_possible(family, link, X, params)]
    found = []
    for run in range(runs):
        y = problem.draw_outcomes(family, link, X, truths[run], rng)
        model = gs.GLM(X, y, family, link=link, device=device, **options)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", gs.ConvergenceWarning)  # the runs are short
            posterior = model.sample(
                KEPT * THINNING, chains=1, prior=prior, seed=run, progress=False
            )
        points = np.vstack([truths[run], posterior.draws[0, ::THINNING]])
        values = np.column_stack([points, model.log_likelihood(points)])
        found.append((values[1:] < values[0]).sum(axis=0))
    return np.array(found)


def min_p_value(found: Floats) -> float:
    """Test each column of ranks for uniformity, and correct the least p-value by Bonferroni."""
    counts = [np.bincount(column * BINS // (KEPT + 1), minlength=BINS) for column in found.T]
    return min(float(stats.chisquare(counts, axis=1).pvalue.min()) * len(counts), 1.0)


def run(device: gs.Device) -> None:
    """Calibrate every family and link, and stop if any fails at a joint level of 1%."""
    runs = RUNS if device.spec == "cpu" else RUNS // 10  # tiny models wait on each launch
    print(f"simulation-based calibration: {runs} runs, and the least corrected p-value")
    least = 1.0
    for family, link in KINDS:
        p_value = min_p_value(ranks(family, link, runs, device))
        measure.row(f"{family}, {link}", f"{p_value:.3f}")
        least = min(least, p_value)
    if least * len(KINDS) < 0.01:
        raise SystemExit("the ranks are not uniform")
