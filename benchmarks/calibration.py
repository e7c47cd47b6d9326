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
DRAWS, THINNING, BINS = 99, 4, 10
RUNS = 1000
KINDS = [kind for kind in problem.KINDS if kind[0] != "tweedie"]


def _priors(family: str, link: str) -> tuple[dict[str, priors.Prior], list[stats.rv_continuous]]:
    """Return gpustat's priors by name, and the same priors in SciPy, one for each parameter."""
    has_boundary = (family, link) in problem.BOUNDED_LINKS
    centre = {"identity": 2.0, "inverse": 2.0, "log": -1.0 if has_boundary else 0.5}.get(link, 0)
    unit = problem.link_unit(family, link)
    centre, sd = centre * unit, 0.5 * unit
    by_name: dict[str, priors.Prior] = {"coef": priors.StudentT(30, 0, sd)}
    slopes = [stats.t(30, 0, sd)] * COLUMNS
    if family == "ordinal":
        by_name["cutpoints"] = priors.Normal(0, 1.5)
        return by_name, slopes + [stats.norm(0, 1.5)] * (CLASSES - 1)
    by_name["Intercept"] = priors.Normal(centre, sd)
    marginals = [stats.norm(centre, sd), *slopes] * (CLASSES - 1 if family == "multinomial" else 1)
    if family == "gaussian":
        return by_name | {"sigma": priors.HalfNormal(2)}, [*marginals, stats.halfnorm(0, 2)]
    if family in ("gamma", "negative_binomial"):
        return by_name | {"shape": priors.Gamma(3, 1)}, [*marginals, stats.gamma(3)]
    return by_name, marginals


def _is_possible(family: str, link: str, X: Floats, params: Floats) -> bool:
    """Tell whether the cutpoints rise and the means are valid, as the posterior requires."""
    if family == "ordinal":
        return bool((np.diff(params[COLUMNS:]) > 0).all())
    if (family, link) not in problem.BOUNDED_LINKS:
        return True
    eta = params[0] + X @ params[1 : COLUMNS + 1]
    max_mean = 1 if family == "binomial" else np.inf
    return bool((eta < 0 if link == "log" else (eta > 0) & (eta < max_mean)).all())


def ranks(family: str, link: str, runs: int, device: gs.Device | str) -> Floats:
    """Give, for each run, the rank of each true parameter and of the log-likelihood."""
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (ROWS, COLUMNS)) + np.array([0, 0.5])
    prior, marginals = _priors(family, link)
    options = {"trials": problem.TRIALS} if family == "binomial" else {}
    options |= {"classes": range(CLASSES)} if family in ("ordinal", "multinomial") else {}
    candidates = np.column_stack(
        [marginal.rvs(10 * runs, random_state=rng) for marginal in marginals]
    )
    truths = [params for params in candidates if _is_possible(family, link, X, params)]
    run_ranks = []
    for run in range(runs):
        y = problem.draw_outcomes(family, link, X, truths[run], rng)
        model = gs.GLM(X, y, family, link=link, device=device, **options)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", gs.ConvergenceWarning)  # the runs are short
            posterior = model.sample(
                DRAWS * THINNING, chains=1, prior=prior, seed=run, progress=False
            )
        points = np.vstack([truths[run], posterior.draws[0, ::THINNING]])
        values = np.column_stack([points, model.log_likelihood(points)])
        run_ranks.append((values[1:] < values[0]).sum(axis=0))
    return np.array(run_ranks)


def min_p_value(run_ranks: Floats) -> float:
    """Test each column of ranks for uniformity, and correct the smallest p-value by Bonferroni."""
    counts = [np.bincount(column * BINS // (DRAWS + 1), minlength=BINS) for column in run_ranks.T]
    return min(float(stats.chisquare(counts, axis=1).pvalue.min()) * len(counts), 1.0)


def run(device: gs.Device) -> None:
    """Calibrate every family and link, and stop if any fails at a joint level of 1%."""
    runs = RUNS if device.spec == "cpu" else RUNS // 10  # tiny models wait on each launch
    print(f"simulation-based calibration: {runs} runs, and the smallest corrected p-value")
    smallest = 1.0
    for family, link in KINDS:
        p_value = min_p_value(ranks(family, link, runs, device))
        measure.row(f"{family}, {link}", f"{p_value:.3f}")
        smallest = min(smallest, p_value)
    if smallest * len(KINDS) < 0.01:
        raise SystemExit("the ranks are not uniform")
