"""Fits of every family, with their errors, penalties and tests."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import optimize, stats
from sklearn import linear_model

import gpustat as gs
from benchmarks.problem import POWER
from tests.support.common import with_ones
from tests.support.glm import ALL_ROW_DATA, DEFAULT_KINDS, KINDS, derivatives, simulate

NUMERIC_KINDS = [kind for kind in KINDS if not kind.startswith(("multinomial", "ordinal"))]
links = sm.families.links
LINKS = {
    "identity": links.Identity,
    "log": links.Log,
    "logit": links.Logit,
    "probit": links.Probit,
    "cloglog": links.CLogLog,
    "inverse": links.InversePower,
}


def peer(problem, fit):
    """statsmodels' fit, at the same negative binomial shape, with trials among the weights."""
    family, options = {
        "gaussian": (sm.families.Gaussian, {}),
        "poisson": (sm.families.Poisson, {}),
        "gamma": (sm.families.Gamma, {}),
        "tweedie": (sm.families.Tweedie, {"var_power": POWER}),
        "negative_binomial": (sm.families.NegativeBinomial, {"alpha": 1 / (fit.shape or 1)}),
    }.get(problem.family, (sm.families.Binomial, {}))
    row_data, trials = problem.row_data, problem.row_data.get("trials", 1)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("warnings.warn", lambda *_, **__: None)  # of links that it thinks unsafe
        return sm.GLM(
            problem.y / trials,
            with_ones(problem.X),
            family(LINKS[problem.link](), **options),
            offset=problem.eta(0 * problem.params),
            var_weights=row_data.get("weights", np.ones(len(problem.y))) * trials,
            freq_weights=row_data.get("freq_weights"),
        ).fit(problem.params[:4], tol=1e-14, tol_criterion="params", maxiter=300)


@pytest.mark.parametrize("kind", NUMERIC_KINDS)
def test_fits_match_statsmodels(device, kind):
    problem = simulate(kind, row_data=ALL_ROW_DATA)
    fit = problem.model(device).fit()
    expected = peer(problem, fit)
    assert fit.converged
    assert (fit.nobs, fit.df_resid) == (expected.model.wnobs, expected.df_resid)
    for name in ("params", "bse", "scale", "deviance", "pearson_chi2", "fittedvalues"):
        assert_allclose(getattr(fit, name), getattr(expected, name), rtol=1e-7, err_msg=name)
    assert_allclose(fit.cov_params(), expected.cov_params(), rtol=1e-6, atol=1e-12)
    assert_allclose(fit.resid_pearson, expected.resid_pearson, atol=1e-7)
    assert_allclose(fit.resid_deviance, expected.resid_deviance, atol=1e-7)
    assert_allclose(fit.resid_working, expected.resid_working, rtol=1e-7, atol=1e-7)


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "tweedie-log"])
def test_the_whole_vector_maximises_the_likelihood(device, kind):
    problem = simulate(kind, row_data=ALL_ROW_DATA)
    model = problem.model(device)
    fit = model.fit()
    assert_allclose(fit.llf, problem.pointwise(fit.all_params).sum(), rtol=1e-12)
    gradient = model.value_and_grad(fit.all_params)[1]
    assert gradient @ np.linalg.solve(-model.hessian(fit.all_params), gradient) < 1e-14
    assert_allclose(fit.aic, 2 * len(model.names) - 2 * fit.llf)
    assert_allclose(fit.bic, np.log(fit.nobs) * len(model.names) - 2 * fit.llf)
    assert fit.use_t == (problem.family in ("gaussian", "gamma"))


@pytest.mark.parametrize("kind", DEFAULT_KINDS)
@pytest.mark.parametrize("cov_type", ["nonrobust", "HC1", "HC3", "cluster"])
def test_frequencies_are_repeated_rows(kind, cov_type):
    problem = simulate(kind, row_data=ALL_ROW_DATA)
    cov_type = "HC0" if problem.classes and cov_type == "HC3" else cov_type
    rows = np.repeat(np.arange(300), problem.row_data["freq_weights"])
    repeated = {name: values[rows] for name, values in problem.row_data.items()} | {
        "freq_weights": None
    }
    groups = np.arange(300) % 17 if cov_type == "cluster" else None
    fit = problem.model().fit(cov_type=cov_type, groups=groups)
    expected = problem.model(X=problem.X[rows], y=problem.y[rows], **repeated).fit(
        cov_type=cov_type, groups=None if groups is None else groups[rows]
    )
    for name in ("all_params", "bse", "llf", "deviance", "null_deviance", "scale", "df_resid"):
        assert_allclose(getattr(fit, name), getattr(expected, name), rtol=1e-7, err_msg=name)


@pytest.mark.parametrize("kind", DEFAULT_KINDS)
def test_robust_errors_are_the_sandwich(device, kind):
    problem = simulate(kind, row_data=ALL_ROW_DATA[:3])
    model = problem.model(device)
    plain = model.fit()
    size, best = len(plain.params), plain.all_params.copy()
    if problem.family in ("gaussian", "gamma"):
        best[-1] = 1
    scores = derivatives(problem.pointwise, best)[:size].T
    bread = plain.cov_params() / plain.scale
    groups = np.array([f"site {row % 23}" for row in range(300)])
    sums = np.array([scores[groups == group].sum(axis=0) for group in set(groups)])
    meats = {"HC0": scores, "HC1": scores * np.sqrt(300 / (300 - size))}
    meats["cluster"] = sums * np.sqrt(23 / 22)
    if not problem.classes:
        leverage = peer(problem, plain).get_hat_matrix_diag(observed=False)
        assert_allclose(plain.leverage, leverage, rtol=1e-6)
        one_minus_leverage = 1 - leverage[:, None]
        meats |= {"HC2": scores / np.sqrt(one_minus_leverage), "HC3": scores / one_minus_leverage}
    for cov_type, meat in meats.items():
        fit = model.fit(cov_type=cov_type, groups=groups if cov_type == "cluster" else None)
        assert_allclose(fit.cov_params(), bread @ meat.T @ meat @ bread, rtol=1e-6, atol=1e-11)


@pytest.mark.parametrize("kind", DEFAULT_KINDS)
def test_the_null_model_keeps_the_row_data(kind):
    problem = simulate(kind, row_data=ALL_ROW_DATA)
    fit, null = problem.model().fit(), problem.model(X=problem.X[:, :0])
    assert fit.df_model == (9 if problem.family == "multinomial" else 3)
    if problem.family != "negative_binomial":
        assert_allclose(fit.null_deviance, null.fit().deviance, rtol=1e-12)
        return
    levels = np.column_stack([np.linspace(0.8, 1.3, 2001), np.full(2001, fit.shape)])
    gain = fit.llf - null.log_likelihood(levels).max()  # the grid misses the top by 1e-4 at most
    assert_allclose(fit.null_deviance - fit.deviance, 2 * gain, atol=1e-4)


@pytest.mark.parametrize(
    ("slope", "options"),
    [
        (-0.1, {"family": "poisson", "link": "identity", "intercept": False}),
        (1000, {"family": "gamma"}),
    ],
    ids=["negative means", "means that overflow"],
)
def test_an_offset_that_only_the_columns_make_possible(slope, options):
    x, y = np.linspace(1, 3, 40), np.arange(40) % 5 + 1.0
    fit = gs.GLM(x, y, offset=slope * x, device="cpu", **options).fit()
    assert fit.converged
    assert fit.null_deviance == np.inf
    with pytest.raises(ValueError, match="no starting values"):
        gs.GLM(np.empty((40, 0)), y, offset=slope * x, device="cpu", **options).fit()


def test_quasi_fits_scale_the_errors_and_use_t():
    problem = simulate("negative_binomial-log")
    model = gs.GLM(problem.X, problem.y, "poisson")
    plain, quasi, known = model.fit(), model.fit(scale="pearson"), model.fit(scale=4)
    assert_allclose(quasi.scale, plain.pearson_chi2 / 296)
    assert_allclose(quasi.bse, plain.bse * np.sqrt(quasi.scale))
    assert_allclose(quasi.pvalues, 2 * stats.t.sf(np.abs(quasi.tvalues), 296))
    assert_allclose(quasi.conf_int(0.9).T, stats.t.interval(0.9, 296, quasi.params, quasi.bse))
    assert_allclose(known.conf_int().T, stats.norm.interval(0.95, plain.params, 2 * plain.bse))
    assert_allclose(model.fit(scale="deviance").scale, plain.deviance / 296)
    assert np.isnan([quasi.llf, quasi.aic]).all()


@pytest.mark.parametrize("kind", [kind for kind in DEFAULT_KINDS if kind != "multinomial-logit"])
@pytest.mark.parametrize("l1_ratio", [0, 0.4, 1])
def test_penalised_fits_meet_their_optimality_conditions(device, kind, l1_ratio):
    problem = simulate(kind, row_data=ALL_ROW_DATA)
    model, penalty = problem.model(device), 0.06
    fit = model.fit(penalty=penalty, l1_ratio=l1_ratio)
    point = fit.all_params.copy()
    if problem.family in ("gaussian", "gamma"):
        point[-1] = 1
    weights = problem.row_data["weights"] * problem.row_data["freq_weights"]
    total = (weights * problem.row_data.get("trials", 1)).sum()
    derivative = model.value_and_grad(point)[1][: len(fit.params)] / total
    is_free = np.array(["x" not in name for name in model.names[: len(derivative)]])
    penalty_gradient = (
        penalty * ((1 - l1_ratio) * fit.params + l1_ratio * np.sign(fit.params)) * ~is_free
    )
    is_zero = fit.params == 0
    assert fit.converged
    assert_allclose(derivative[~is_zero], penalty_gradient[~is_zero], atol=1e-8)
    assert (np.abs(derivative[is_zero]) <= penalty * l1_ratio).all()
    assert np.isnan(fit.bse).all() == (l1_ratio > 0)


@pytest.mark.parametrize("l1_ratio", [0, 0.4, 1])
def test_a_penalised_multinomial_meets_its_optimality_conditions(device, l1_ratio):
    problem = simulate("multinomial-logit", row_data=ALL_ROW_DATA)
    model, penalty = problem.model(device), 0.03
    fit = model.fit(penalty=penalty, l1_ratio=l1_ratio)
    total = (problem.row_data["weights"] * problem.row_data["freq_weights"]).sum()
    gradient = model.value_and_grad(fit.params)[1].reshape(3, 4) / total
    gradient = np.vstack([-gradient.sum(axis=0), gradient])
    contrasts = np.vstack([np.zeros(4), fit.params.reshape(3, 4)])
    assert fit.converged
    assert_allclose(gradient[:, 0], 0, atol=1e-8)
    assert np.isnan(fit.bse).all() == (l1_ratio > 0)

    def penalty_gradient(beta):
        return penalty * ((1 - l1_ratio) * beta + l1_ratio * np.sign(beta))

    for derivative, column in zip(gradient.T[1:], contrasts.T[1:], strict=True):
        # A column's coefficients lie where their penalty is least.
        centre = optimize.bisect(
            lambda shift, beta=column: penalty_gradient(beta - shift).sum(), -9, 9.1, xtol=1e-14
        )
        is_zero = np.abs(column - centre) < 1e-9
        assert_allclose(
            derivative[~is_zero], penalty_gradient(column - centre)[~is_zero], atol=1e-8
        )
        assert (np.abs(derivative[is_zero]) <= penalty * l1_ratio + 1e-8).all()


@pytest.mark.parametrize("classes", [2, 3, 4])
@pytest.mark.parametrize("l1_ratio", [0, 0.4, 1])
@pytest.mark.parametrize("standardize", [False, True])
def test_a_penalised_multinomial_has_no_special_class(classes, l1_ratio, standardize):
    problem = simulate("multinomial-logit", classes=classes, row_data=["weights"])
    problem.X = problem.X * [1, 10, 0.1] + [0, 3, 1]
    options = {"penalty": 0.02, "l1_ratio": l1_ratio, "standardize": standardize}
    expected = problem.model().fit(**options)
    for shift in range(1, classes):
        order = np.roll(np.arange(classes), shift)
        fit = problem.model(classes=order).fit(**options)
        assert_allclose(fit.predict(), expected.predict()[:, order], atol=1e-8)
        assert_allclose(fit.aic, expected.aic)


def test_a_multinomial_ridge_matches_scikit_learn():
    problem = simulate("multinomial-logit")
    expected = linear_model.LogisticRegression(C=1 / (0.1 * 300), solver="newton-cg", tol=1e-12)
    probabilities = expected.fit(problem.X, problem.y).predict_proba(problem.X)
    assert_allclose(problem.model().fit(penalty=0.1).predict(), probabilities, atol=1e-8)


@pytest.mark.parametrize("rows", [200, 25])
@pytest.mark.parametrize("standardize", [False, True])
def test_the_elastic_net_matches_scikit_learn(rows, standardize):
    rng = np.random.default_rng(0)
    X = (rng.normal(size=(rows, 40)) + rng.normal(size=(rows, 1))) * rng.uniform(0.2, 5, 40) + 3
    y = X[:, :4] @ [1, -1, 0.5, 2] + rng.normal(size=rows)
    units = X.std(axis=0) if standardize else 1
    expected = linear_model.ElasticNet(0.3, l1_ratio=0.9, tol=1e-14, max_iter=10**6)
    expected.fit(X / units, y)
    fit = gs.GLM(X, y).fit(penalty=0.3, l1_ratio=0.9, standardize=standardize)
    assert_allclose(fit.params, np.r_[expected.intercept_, expected.coef_ / units], atol=1e-7)
    assert np.array_equal(fit.params[1:] == 0, expected.coef_ == 0)


@pytest.mark.parametrize("kind", ["bernoulli-logit", "binomial-logit", "poisson-log"])
def test_firth_maximises_the_likelihood_with_jeffreys_prior(device, kind):
    problem = simulate(kind, rows=25, row_data=ALL_ROW_DATA)
    model = problem.model(device)

    def penalised(params):
        return model.log_likelihood(params) + np.linalg.slogdet(-model.hessian(params))[1] / 2

    fit = model.fit(firth=True)
    assert_allclose(derivatives(penalised, fit.params), 0, atol=1e-6)
    assert_allclose(fit.cov_params(), np.linalg.inv(-model.hessian(fit.params)), rtol=1e-8)
    assert_allclose(fit.llf, model.log_likelihood(fit.params))


@pytest.mark.parametrize("kind", ["gaussian-identity", "poisson-log"])
def test_wald_tests(kind):
    problem = simulate(kind)
    fit = problem.model().fit()
    expected = peer(problem, fit)
    matrix, values = np.array([[0, 1, 0, 0], [0, 0, 1, -2.0]]), [0.1, 0]
    for ours, theirs in [
        ((matrix, values), (matrix, values)),
        ("x1 = 0.1, x2 = 2 * x3", (matrix, values)),
        ("-x1 == -1e-1, (x2 - x3) / 2 = x3 * .5", (matrix, values)),
        (matrix, matrix),
        (["x1", "x2 - 2*x3"], matrix),
        ("x1", matrix[:1]),
    ]:
        actual, wanted = (
            fit.wald_test(ours),
            expected.wald_test(theirs, use_f=fit.use_t, scalar=True),
        )
        assert_allclose([actual.statistic, actual.pvalue], [wanted.statistic, wanted.pvalue], 1e-6)
    assert_allclose(fit.wald_test("x2").pvalue, fit.pvalues[2])
    for bad, message in [("x9", "not a name"), (["x1", "x1"], "not independent"), ([1], "4 col")]:
        with pytest.raises(ValueError, match=message):
            fit.wald_test(bad)


def test_likelihood_ratio_tests():
    problem = simulate("negative_binomial-log")
    X, y = problem.X, problem.y
    small, large = (gs.GLM(X[:, :k], y, "poisson").fit() for k in (1, 3))
    chi2 = small.deviance - large.deviance
    for test in (large.lr_test(small), small.lr_test(large)):
        assert_allclose(tuple(test), [chi2, stats.chi2.sf(chi2, 2), 2])
    for unrelated in (
        gs.GLM(X[:, 0] ** 2, y, "poisson"),
        problem.model(X=X[:, 0], offset=X[:, 1] ** 2),
    ):
        with pytest.warns(gs.DataWarning, match="not nested"):
            gs.GLM(X, y, unrelated.family).fit().lr_test(unrelated.fit())
    quasi = [gs.GLM(X[:, :k], y, "poisson").fit(scale="pearson") for k in (1, 3)]
    ratio = chi2 / 2 / quasi[1].scale
    assert_allclose(tuple(quasi[0].lr_test(quasi[1])), [ratio, stats.f.sf(ratio, 2, 296), 2])
    spread = problem.model().fit()
    assert_allclose(
        spread.lr_test(large).pvalue, stats.chi2.sf(2 * (spread.llf - large.llf), 1) / 2
    )
    for other, message in [
        (gs.GLM(X[1:, :1], y[1:], "poisson").fit(), "different data"),
        (gs.GLM(X[:, :1], y).fit(), "not nested"),
        (large, "not nested"),
        (quasi[0], "only one"),
        (gs.GLM(X, y, "poisson").fit(firth=True), "plain fits"),
        (small.model.fit(cov_type="HC1"), "robust"),
    ]:
        with pytest.raises(ValueError, match=message):
            large.lr_test(other)


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("poisson-log", {"cov_type": "HC4"}, "cov_type must be"),
        ("poisson-log", {"cov_type": "cluster"}, "needs groups"),
        ("poisson-log", {"groups": np.arange(300)}, "only with cov_type='cluster'"),
        ("poisson-log", {"cov_type": "cluster", "groups": np.ones(300)}, "at least 2"),
        ("poisson-log", {"cov_type": "cluster", "groups": np.arange(9)}, "groups has 9 rows"),
        ("poisson-log", {"cov_type": "cluster", "groups": [1, None] * 150}, "in row 1"),
        ("poisson-log", {"l1_ratio": 1}, "needs a penalty"),
        ("poisson-log", {"penalty": -1}, "penalty must be"),
        ("poisson-log", {"penalty": 1, "l1_ratio": 2}, "from 0 to 1"),
        ("poisson-log", {"penalty": 1, "firth": True}, "cannot go with"),
        ("poisson-log", {"penalty": 1, "cov_type": "HC0"}, "no robust"),
        ("poisson-log", {"scale": 0}, "scale must be"),
        ("gamma-log", {"firth": True}, "not for gamma"),
        ("ordinal-logit", {"scale": "pearson"}, "no dispersion"),
        ("multinomial-logit", {"cov_type": "HC3"}, "needs leverage"),
    ],
)
def test_options_that_have_no_meaning_raise(kind, options, message):
    with pytest.raises(ValueError, match=message):
        simulate(kind).model().fit(**options)


@pytest.mark.parametrize("mean", [0.3, 5, 1e4])
@pytest.mark.parametrize("shape", [0.02, 0.2, 3, 60])
def test_the_negative_binomials_shape_is_found_from_afar(device, mean, shape):
    problem = simulate("negative_binomial-log", rows=20_000 if shape > mean else 1000)
    problem.params[[0, -1]] = np.log(mean), shape
    problem.y = problem.draw(np.random.default_rng(1))
    fit = problem.model(device).fit()

    def on_log_scale(point):
        return problem.pointwise(np.r_[point[:-1], np.exp(point[-1])]).sum()

    gradient = derivatives(on_log_scale, np.r_[fit.params, np.log(fit.shape)], 0.003)
    assert fit.converged
    assert_allclose(gradient * np.r_[fit.bse, fit.shape_se / fit.shape], 0, atol=1e-5)


@pytest.mark.parametrize("power", [1, 1.1, 1.9, 2, 3])
def test_tweedie_powers(power):
    problem = simulate("gamma-log" if power >= 2 else "tweedie-log")
    family = sm.families.Tweedie(var_power=power)
    with np.errstate(all="ignore"):  # statsmodels takes the log of each y
        other = sm.GLM(problem.y, with_ones(problem.X), family)
        expected = other.fit(tol=1e-14, tol_criterion="params")
        deviance = expected.deviance
    fit = gs.GLM(problem.X, problem.y, "tweedie", power=power).fit()
    assert_allclose([fit.params, fit.bse], [expected.params, expected.bse], rtol=1e-7)
    assert_allclose(fit.deviance, deviance, rtol=1e-7)
