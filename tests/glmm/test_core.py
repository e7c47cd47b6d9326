"""The mixed fit, against the dense likelihoods of tests/support/mixed.py and against R."""

import json
from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_less
from scipy import stats

import gpustat as gs
from benchmarks import mixed_coverage
from tests.support.glm import ALL_ROW_DATA
from tests.support.mixed import gradient_and_hessian
from tests.support.mixed_cases import MIXED_KINDS, OTHER_LINKS, TERMS, Case

LINEAR = "gaussian-identity"

# Standard errors here are 0.01 to 0.3, so differences at this step err by under 1e-4 of one.
STEP = 2e-4


def assert_effects(fit, dense, vector):
    """The conditional modes and their sds are those of the dense precision matrix."""
    z, _, precision = dense.mode(vector)
    inverse, first = np.linalg.inv(precision), 0
    for name, group, root in zip(
        fit.random_effects, dense.groups, dense.unpack(vector)[2], strict=True
    ):
        loading = np.kron(np.eye(group.levels), root)
        own = slice(first, first := first + len(loading))
        assert_allclose(np.ravel(fit.random_effects[name]), loading @ z[own], atol=1e-6)
        sds = np.sqrt(np.diag(loading @ inverse[own, own] @ loading.T))
        assert_allclose(np.ravel(fit.random_effects_sd[name]), sds, atol=1e-6)


def check(case, device, **options):
    """The fit is at a maximum of the dense likelihood, whose curvature gives the errors."""
    fit, dense = case.model(device).fit(progress=False, **options), case.dense()
    assert fit.converged
    vector = dense.pack(fit.all_params, map(np.asarray, fit.group_covariances.values()))
    start, count = dense.mode(vector)[0], len(fit.params)
    if fit.quadrature_points > 1:
        llf = partial(dense.quadrature, points=fit.quadrature_points, start=start)
    else:
        llf = dense.reml if fit.reml else partial(dense.laplace, start=start)
    assert fit.llf == pytest.approx(llf(vector), abs=1e-7)
    assert_effects(fit, dense, vector)

    gradient, hessian = gradient_and_hessian(llf, vector, STEP * np.eye(len(vector)))
    assert np.linalg.eigvalsh(hessian).max() < 0
    inverse = np.linalg.inv(-hessian)
    assert np.sqrt(gradient @ inverse @ gradient) < 1e-3  # a Newton step, in standard errors
    expected = STEP**2 * inverse[:count, :count]
    if case.kind == LINEAR:  # as in lme4, t tests allow for the variances through their df instead
        assert dense.laplace(vector) == pytest.approx(dense.ml(vector), abs=1e-9)
        expected = dense.least_squares(vector)[1]
    errors = np.sqrt(np.diag(expected))
    assert_array_less(np.abs(fit.cov_params() - expected), 1e-3 * np.outer(errors, errors))
    return fit


@pytest.mark.mark_cases("thorough", kind=OTHER_LINKS)
@pytest.mark.parametrize("kind", MIXED_KINDS)
def test_every_family_with_all_row_data(device, kind):
    # With a slope, a few heavy events would take some row's probability to 1.
    terms = "crossed" if kind == "bernoulli-log" else "crossed slope"
    check(Case(kind, terms, row_data=ALL_ROW_DATA), device)


@pytest.mark.mark_cases("thorough", kind=OTHER_LINKS)
@pytest.mark.parametrize("kind", MIXED_KINDS[1:])
def test_quadrature(device, kind):
    points = 4 + MIXED_KINDS.index(kind) % 2  # only an odd number has a point at the mode
    check(Case(kind, "intercept", row_data=ALL_ROW_DATA), device, quadrature_points=points)


def test_quadrature_of_a_slope(device):
    check(Case("bernoulli-logit", "slope alone", spread=1.5), device, quadrature_points=25)


@pytest.mark.parametrize("terms", TERMS)
@pytest.mark.parametrize("kind", [LINEAR, "poisson-log"])
def test_every_arrangement_of_terms(device, kind, terms):
    check(Case(kind, terms), device, reml=False)


@pytest.mark.parametrize(
    "fixed",
    ["1", "0 + x1", "x1 + f", "0 + f + x1", "x1 + C(f, contr.sum) + h", "C(f, contr.helmert) * x1"],
)
@pytest.mark.parametrize("kind", [LINEAR, "poisson-log"])
def test_fixed_factors_and_no_intercept(device, kind, fixed):
    check(Case(kind, "crossed", fixed, ("weights",), rows=120), device)


def test_an_ordinal_outcome_with_a_fixed_factor(device):
    check(Case("ordinal-logit", "crossed", "x1 + f"), device)


@pytest.mark.parametrize(("kind", "seed"), [(LINEAR, 0), (LINEAR, 1), ("poisson-log", 0)])
def test_a_maximum_on_the_boundary(device, kind, seed):
    assert check(Case(kind, "crossed slope", spread=0, rows=120, seed=seed), device).is_singular


@pytest.mark.parametrize(
    ("kind", "terms", "rows", "seed"),
    [
        ("negative_binomial-log", "slope alone", 80, 1141),
        ("gaussian-log", "two blocks", 240, 1068),
        ("ordinal-probit", "two blocks", 80, 289),
    ],
)
@pytest.mark.filterwarnings("ignore:Laplace.s approximation breaks down")
def test_large_effects_for_which_the_approximate_curvature_misleads(kind, terms, rows, seed):
    check(Case(kind, terms, "x1 + f", spread=1.5, rows=rows, seed=seed), "cpu")


REFERENCE_CASES = [
    *("cbpp_laplace", "cbpp_quadrature", "dyestuff2_boundary", "grouseticks_poisson"),
    *("pastes_nested", "penicillin_crossed", "salamanders_negbin", "scotssec_partly_crossed"),
    *("sleepstudy_gamma", "sleepstudy_ml", "sleepstudy_reml", "verbagg_crossed"),
]


def test_every_reference_case_is_listed(reference):
    assert sorted(path.stem for path in (reference / "mixed").glob("*.json")) == REFERENCE_CASES


@pytest.mark.parametrize("name", REFERENCE_CASES)
def test_the_answers_of_lme4_and_glmmtmb(device, reference, name):
    case = json.loads((reference / "mixed" / f"{name}.json").read_text())
    table = pd.read_csv(reference / "mixed" / f"{name}.csv")
    model = gs.GLMM(case["formula"], table, case["family"], device=device)
    fit = model.fit(**case["fit"], progress=False)
    assert fit.converged
    assert fit.is_singular == (name == "dyestuff2_boundary")

    # "check" is how far apart the two R packages are.
    gaps = {"params_in_errors": 0, "llf": 0, **case.get("check", {})}
    params, bse = pd.Series(case["params"]), pd.Series(case["bse"])
    assert set(fit.params.index) == set(params.index)
    limit = max(0.002, 2 * gaps["params_in_errors"])
    assert_array_less(np.abs(fit.params[params.index] - params), limit * bse)
    assert_allclose(fit.bse[bse.index], bse, rtol=0.005)
    if "llf" in case:
        assert fit.llf == pytest.approx(case["llf"], abs=max(1e-4, 2 * gaps["llf"]))
    if "df" in case:
        assert fit.df.to_dict() == pytest.approx(case["df"], rel=0.01)
    estimates = fit.variance_components.estimate
    assert set(estimates.index) == set(case["variance_components"])
    for key, value in case["variance_components"].items():
        tolerance = {"abs": 0.002} if key.startswith("cor(") else {"rel": 0.005}
        assert estimates[key] == pytest.approx(value, **tolerance), key
    if "modes" in case:
        group, modes = case["modes"]["group"], pd.Series(case["modes"]["Intercept"])
        effects, sds = fit.random_effects[group], fit.random_effects_sd[group]
        gap = np.abs(effects.Intercept[modes.index] - modes)
        assert (gap <= 0.002 * sds.Intercept[modes.index]).all()


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
@pytest.mark.no_asan
def test_intervals_cover_the_coefficients(family):
    """A short run of benchmarks/mixed_coverage.py. Errors that ignored the groups would fail it."""
    runs = 60
    shares = mixed_coverage.coverage(family, runs, "cpu")[mixed_coverage.COEFFICIENTS.index]
    assert shares.min() >= stats.binom.ppf(1e-3, runs, 0.95) / runs
    assert shares.mean() < 1
