"""How often a mixed model's 95% intervals cover the parameters that the data were drawn from."""

import warnings

import numpy as np
import pandas as pd

import gpustat as gs
from benchmarks import measure

RUNS = 2000  # a coverage of 95% is then measured to within 0.5%, which is a quarter of the margin
# One predictor varies between subjects and one between items, so that few levels inform them.
COEFFICIENTS = pd.Series({"Intercept": -0.3, "x": 0.5, "of_subject": 0.4, "of_item": -0.3})
FORMULA = "y ~ x + of_subject + of_item + (1 + x | subject) + (1 | item)"
COMPONENTS = pd.Series(
    {
        "sd(Intercept|subject)": 0.8,
        "sd(x|subject)": 0.5,
        "cor(Intercept,x|subject)": 0.3,
        "sd(Intercept|item)": 0.5,
    }
)
# Rows, subjects and items. The linear model is small, so that the degrees of freedom matter. The
# logistic model's intervals are asymptotic. With only 12 subjects, Satterthwaite's intervals for
# `of_subject` cover 92%, here as in lmerTest.
SIZES = {"gaussian": (400, 25, 10), "binomial": (3000, 60, 50)}


def draw_table(family: str, rng: np.random.Generator) -> pd.DataFrame:
    """Return partly crossed data from the model."""
    rows, subjects, items = SIZES[family]
    subject, item = rng.integers(subjects, size=rows), rng.integers(items, size=rows)
    table = pd.DataFrame({"Intercept": 1.0, "subject": subject, "item": item})
    table["x"] = x = rng.standard_normal(rows)
    table["of_subject"], table["of_item"] = subject % 2, np.linspace(-1, 1, items)[item]
    intercept_sd, slope_sd, correlation, item_sd = COMPONENTS
    first, second = rng.standard_normal((2, subjects))
    slopes = slope_sd * (correlation * first + np.sqrt(1 - correlation**2) * second)
    eta = table[COEFFICIENTS.index] @ COEFFICIENTS + rng.normal(0, item_sd, items)[item]
    eta += intercept_sd * first[subject] + slopes[subject] * x
    is_linear = family == "gaussian"
    return table.assign(y=rng.normal(eta) if is_linear else 1 * (rng.logistic(size=rows) < eta))


def coverage(family: str, runs: int, device: gs.Device | str) -> pd.Series:
    """Return the share of runs whose interval covers each coefficient and variance component."""
    rng, truth = np.random.default_rng(0), pd.concat([COEFFICIENTS, COMPONENTS])
    covered = np.zeros(len(truth))
    for _ in range(runs):
        model = gs.GLMM(FORMULA, draw_table(family, rng), family=family, device=device)
        with warnings.catch_warnings(action="error", category=gs.ConvergenceWarning):
            fit = model.fit(progress=False)
        components = fit.variance_components.loc[COMPONENTS.index, ["lower", "upper"]]
        lower, upper = np.vstack([fit.conf_int().loc[COEFFICIENTS.index], components]).T
        covered += (lower <= truth.to_numpy()) & (truth.to_numpy() <= upper)
    return pd.Series(covered / runs, truth.index)


def run(device: gs.Device) -> None:
    """Simulate a linear and a logistic model. Stop unless each coefficient's is 93% to 97%."""
    shares = []
    for family, (rows, subjects, items) in SIZES.items():
        print(f"coverage in {RUNS} {family} fits: {rows} rows, {subjects} subjects, {items} items")
        shares.append(coverage(family, RUNS, device))
        for name, share in shares[-1].items():
            measure.row(str(name), f"{share:.1%}")
    if not all(share[COEFFICIENTS.index].between(0.93, 0.97).all() for share in shares):
        raise SystemExit("a coefficient's intervals do not cover 93% to 97%")
