"""The estimators give the numbers of glum, scikit-learn and statsmodels, on real data."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import linear_model
from sklearn.datasets import load_wine
from sklearn.preprocessing import scale

import gpustat as gs
from gpustat.sklearn import GLMClassifier, GLMRegressor

# The intercept and the coefficients from glum 3.4.1, with X as three categoricals:
# GeneralizedLinearRegressor(<the same parameters, with drop_first>, gradient_tol=1e-12)
#     .fit(X, Claims / Holders, sample_weight=Holders)
GLUM = [
    (
        GLMRegressor("poisson", alpha=0.002, l1_ratio=0.5),
        "-1.87710587 0 0 0.12366377 0.1786476 -0.12920569 0.27502449 -0.02760562 0.12606427 "
        "-0.2599774",
    ),
    (
        GLMRegressor("poisson", alpha=0.01, drop_first=False),
        "-1.81256927 -0.05114743 -0.02769973 -0.01948641 0.09833358 -0.08662951 0.10380423 "
        "-0.18032735 0.16315262 0.07640868 -0.0175404 0.14217536 -0.20104364",
    ),
    (
        GLMRegressor("tweedie", power=1.5, alpha=0.002, l1_ratio=1),
        "-1.86759193 0 0 0.15150748 0.19741062 -0.14444907 0.32043742 -0.06584304 0.15166447 "
        "-0.28724674",
    ),
    (
        GLMRegressor("binomial", alpha=0.001, l1_ratio=0.3),
        "-1.67924907 0 0.00642117 0.21502934 0.24452359 -0.17335258 0.40909663 -0.12246846 "
        "0.20348895 -0.36244986",
    ),
]
NEWTON = {"solver": "newton-cholesky", "tol": 1e-12}


@pytest.mark.parametrize(("estimator", "expected"), GLUM, ids=range(len(GLUM)))
def test_glums_coefficients(estimator, expected, insurance):
    X, holders = insurance[["District", "Group", "Age"]], insurance["Holders"]
    estimator.fit(X, insurance["Claims"] / holders, holders)
    expected = np.array(expected.split(), float)
    assert_allclose([estimator.intercept_, *estimator.coef_], expected, 0, 1e-8)
    assert ((estimator.coef_ == 0) == (expected[1:] == 0)).all()


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (GLMRegressor("poisson", alpha=0.3), linear_model.PoissonRegressor(alpha=0.3, **NEWTON)),
        (GLMRegressor("gamma", alpha=0.3), linear_model.GammaRegressor(alpha=0.3, **NEWTON)),
        (GLMRegressor(alpha=0.05, l1_ratio=0.5), linear_model.ElasticNet(0.05, tol=1e-14)),
    ],
    ids=["poisson", "gamma", "gaussian"],
)
def test_scikit_learns_regressors(ours, theirs, fit_intercept, births):
    X, y = scale(births[["age", "lwt", "smoke", "ui"]]), births["bwt"].to_numpy() / 1000
    weights = 1 + births["ftv"].to_numpy()
    theirs.set_params(fit_intercept=fit_intercept).fit(X[::2], y[::2], weights[::2])
    for form in (np.asarray, sparse.coo_array):
        ours.set_params(fit_intercept=fit_intercept).fit(form(X[::2]), y[::2], weights[::2])
        assert_allclose([ours.intercept_, *ours.coef_], [theirs.intercept_, *theirs.coef_], 0, 1e-7)
        scores = (each.score(X[1::2], y[1::2], weights[1::2]) for each in (ours, theirs))
        assert_allclose(*scores, 1e-6)


@pytest.mark.parametrize(("count", "l1_ratio"), [(2, 0), (3, 0), (2, 1), (3, 1), (3, 0.5)])
def test_logistic_regression(count, l1_ratio):
    X, y = load_wine(return_X_y=True)
    X, y, alpha = scale(X[:, :4]), np.array(["c", "a", "b"])[y % count], 0.05
    weights = 1 + np.arange(len(y)) % 3
    solver = {"solver": "saga", "tol": 1e-12, "max_iter": 10**4} if l1_ratio else NEWTON
    theirs = linear_model.LogisticRegression(
        C=1 / (alpha * weights.sum()), l1_ratio=l1_ratio, random_state=0, **solver
    ).fit(X, y, weights)
    ours = GLMClassifier(alpha=alpha, l1_ratio=l1_ratio).fit(X, y, weights)
    assert ours.classes_.tolist() == theirs.classes_.tolist()
    assert_allclose(ours.coef_, theirs.coef_, 0, 1e-7)
    assert_allclose(ours.intercept_, theirs.intercept_, 0, 1e-7)
    assert ((ours.coef_ == 0) == (theirs.coef_ == 0)).all()
    for method in ("decision_function", "predict_proba"):
        assert_allclose(getattr(ours, method)(X), getattr(theirs, method)(X), 0, 1e-6)
    assert ours.score(X, y, weights) == theirs.score(X, y, weights)


@pytest.mark.parametrize("class_weight", ["balanced", {1: 3}], ids=str)
def test_class_weights(class_weight, births):
    X, y = births[["age", "lwt"]], births["low"]
    theirs = linear_model.LogisticRegression(C=1e12, class_weight=class_weight, **NEWTON).fit(X, y)
    assert_allclose(GLMClassifier(class_weight=class_weight).fit(X, y).coef_, theirs.coef_, 1e-7)


def test_the_score_keeps_the_exposure_and_the_trials(insurance):
    X = sm.add_constant(np.eye(4)[insurance["District"].cat.codes, 1:])
    claims, holders = insurance["Claims"], insurance["Holders"]
    poisson = sm.GLM(claims, X, sm.families.Poisson(), exposure=holders).fit()
    binomial = sm.GLM(np.c_[claims, holders - claims], X, sm.families.Binomial()).fit()
    for family, formula, theirs in [
        ("poisson", "Claims ~ District + offset(log(Holders))", poisson),
        ("poisson", "Claims ~ offset(log(Holders)) | District", poisson),
        ("binomial", "cbind(Claims, Holders - Claims) ~ District", binomial),
    ]:
        score = GLMRegressor(family, formula=formula).fit(insurance).score(insurance)
        assert_allclose(score, 1 - theirs.deviance / theirs.null_deviance, 1e-7)


def test_a_negative_binomial_score_is_at_the_fitted_shape(births):
    fitted = GLMRegressor("negative_binomial", formula="ftv ~ age").fit(births)
    assert_allclose(fitted.score(births), 1 - fitted.fit_.deviance / fitted.fit_.null_deviance)


def test_the_default_classifier_is_penalised_only_under_separation(births):
    fitted = GLMClassifier(formula="low ~ age + race").fit(births)
    plain = gs.GLM.from_formula("low ~ age + race", births, "binomial").fit()
    assert fitted.alpha_ == 0
    assert_allclose(fitted.fit_.params, plain.params, 1e-12)

    data = births.assign(race=births["race"].mask(births.index < 3, "rare"))
    with pytest.warns(gs.SeparationWarning, match="weak ridge penalty"):
        fitted = GLMClassifier(formula="low ~ age + race").fit(data)
    with pytest.warns(gs.SeparationWarning):
        plain = GLMClassifier(formula="low ~ age + race", alpha=0).fit(data).fit_
    assert fitted.alpha_ == 0.01 / len(data)
    assert fitted.fit_.converged
    assert (abs(fitted.fit_.params - plain.params) < 0.01 * plain.bse).all()
