"""The tables that the estimators read, and the folds that lack something."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.metrics import log_loss, make_scorer
from sklearn.model_selection import GridSearchCV, KFold

import gpustat as gs
from gpustat.sklearn import GLMClassifier, GLMRegressor

FOLDS = KFold(3, shuffle=True, random_state=0)
LIBRARIES = {
    "text": lambda data: data,
    "category": lambda data: data.astype(
        {"race": pd.CategoricalDtype(["", "black", "other", "rare", "white"])}
    ),
    "polars": lambda data: pl.DataFrame(data.to_dict("list")),
    "polars category": lambda data: pl.DataFrame(data.to_dict("list")).cast(
        {"race": pl.Categorical}
    ),
}


@pytest.fixture
def rare(births):
    """Three columns, with one row of a level of its own, under a shuffled index."""
    data = births.assign(race=births["race"].mask(births.index == 5, "rare"))
    return data[["age", "lwt", "race"]].set_axis(np.arange(len(data))[::-1])


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"drop_first": False},
        {"formula": "bs(lwt, df=4) + log(age) + C(race, Sum)"},
        {"formula": "y ~ age + race:lwt + I(race == 'white'):age", "drop_first": False},
    ],
    ids=range(4),
)
def test_a_search_survives_what_a_fold_lacks(library, options, rare, births):
    for estimator, y in [(GLMRegressor(**options), "bwt"), (GLMClassifier(**options), "low")]:
        search = GridSearchCV(estimator, {"alpha": [0.01]}, cv=FOLDS, error_score="raise")
        expected = search.fit(rare, births[y]).best_score_
        assert np.isfinite(expected)
        assert_allclose(search.fit(LIBRARIES[library](rare), births[y]).best_score_, expected)


def test_a_new_level_is_the_reference_or_has_no_effect(births):
    X, new = births[["race"]], pd.DataFrame({"race": ["unseen", "black"]})
    for formula in (None, "1 | race"):
        fitted = GLMRegressor(formula=formula).fit(X, births["bwt"])
        assert_allclose(fitted.predict(new), births["bwt"][X["race"] == "black"].mean())
        with pytest.raises(ValueError, match="unseen"):
            fitted.set_params(new_levels="raise").predict(new)
    fitted = GLMRegressor(alpha=0.1, drop_first=False).fit(X, births["bwt"])
    assert fitted.feature_names_.tolist() == ["race[T.black]", "race[T.other]", "race[T.white]"]
    assert_allclose(fitted.predict(new), fitted.intercept_ + np.array([0, fitted.coef_[0]]))

    codes = GLMRegressor(formula="C(ptl)", alpha=0.1, drop_first=False).fit(births, births["bwt"])
    assert_allclose(codes.predict(pd.DataFrame({"ptl": [9]})), codes.intercept_)


def test_text_in_a_matrix_of_objects_is_a_factor(births):
    X, y = births[["age", "race"]], births["bwt"]
    fitted, named = GLMRegressor().fit(X.to_numpy(), y), GLMRegressor().fit(X, y)
    assert_allclose(fitted.predict(X.to_numpy()), named.predict(X))
    with pytest.warns(UserWarning, match="does not have valid feature names"):
        assert_allclose(named.predict(X.to_numpy()), named.predict(X))


def test_a_factor_may_have_one_level_in_a_fold():
    X = pd.DataFrame({"g": list("aaaab"), "x": [0.0, 1, 2, 3, 4]})
    fitted = GLMRegressor().fit(X[:4], [1, 3, 5, 7])
    assert_allclose(fitted.predict(X), [1, 3, 5, 7, 9])


def test_a_spline_is_constant_past_its_range_unless_told_otherwise(births):
    new = pd.DataFrame({"age": [births["age"].max(), 99]})
    fitted = GLMRegressor(formula="bwt ~ bs(age, df=4)").fit(births)
    plain = gs.GLM.from_formula("bwt ~ bs(age, df=4)", births).fit()
    assert fitted.fit_.params.to_dict() == plain.params.to_dict()
    assert_allclose(fitted.predict(new), plain.predict(new[:1])[0])
    with pytest.raises(ValueError, match="extrapolation"):
        GLMRegressor(formula="bwt ~ bs(age, df=4, extrapolation='raise')").fit(births).predict(new)


@pytest.mark.parametrize("family", ["multinomial", "ordinal"])
def test_a_rare_class(family, births):
    X, y = births[["age", "lwt"]], births["ptl"]  # one mother had 3
    scoring = make_scorer(log_loss, response_method="predict_proba", labels=[0, 1, 2, 3])
    for classes, scorer in [(None, None), ([0, 1, 2, 3], scoring)]:
        estimator = GLMClassifier(family, classes=classes)
        search = GridSearchCV(estimator, {"alpha": [0.1]}, cv=FOLDS, scoring=scorer)
        assert np.isfinite(search.set_params(error_score="raise").fit(X, y).best_score_)
    fitted, smaller = (e.fit(X[y != 1], y[y != 1]) for e in (estimator, GLMClassifier(family)))
    probabilities = fitted.predict_proba(X)
    assert_allclose(probabilities, np.insert(smaller.predict_proba(X), 1, 0, axis=1))
    assert (fitted.decision_function(X).argmax(axis=1) == probabilities.argmax(axis=1)).all()


def test_an_ordinal_outcome_keeps_its_order(births):
    order, X = ["low", "middle", "high"], births[["lwt", "race"]]
    y = pd.qcut(births["bwt"], 3, order)
    expected = gs.GLM(X, y, "ordinal").fit().predict(X)[sorted(order)]
    for classes, outcome in [(None, y), (order, y.astype(str))]:
        fitted = GLMClassifier("ordinal", classes=classes).fit(X, outcome)
        assert_allclose(fitted.predict_proba(X), expected)
    with pytest.raises(ValueError, match="needs an order"):
        GLMClassifier("ordinal").fit(X, y.astype(str))


@pytest.mark.parametrize(
    "options",
    [{"link": "cloglog"}, {"family": "multinomial"}, {"family": "ordinal", "classes": [1, 0]}],
    ids=str,
)
def test_a_binary_decision_is_positive_where_the_second_class_wins(options, births):
    X = births[["lwt", "smoke", "ht", "ui"]]
    fitted = GLMClassifier(**options).fit(X, births["low"])
    assert 0 < fitted.predict(X).sum() < len(X)
    assert ((fitted.decision_function(X) > 0) == fitted.predict(X)).all()


def test_the_outcome_may_come_from_the_formula_or_from_y(births):
    data, y = births[["bwt", "age", "race"]], births["bwt"]
    expected = gs.GLM.from_formula("bwt ~ age + race", data).fit()
    X = data.drop(columns="bwt")
    for formula, arguments in [
        ("bwt ~ .", [data]),
        ("bwt ~ .", [data, y]),
        ("bwt ~ age + race", [X, y.to_numpy()]),
        ("~ age + race", [data, y]),
        (".", [X, y]),
        (None, [X, y]),
    ]:
        fitted = GLMRegressor(formula=formula).fit(*arguments)
        assert_allclose(fitted.predict(X), expected.fittedvalues)
        assert_allclose(fitted.score(X, y), 1 - expected.deviance / expected.null_deviance)
    fitted = GLMClassifier(formula="I(bwt < 2500) ~ age").fit(data)
    assert fitted.classes_.tolist() == [False, True]
    assert fitted.score(data) == (fitted.predict(X) == births["low"]).mean()


def test_a_formula_has_its_context_and_may_lack_an_intercept(births):
    estimator = GLMRegressor(formula="bwt ~ f(age, k) + race", context={"f": np.minimum, "k": 30})
    fitted = estimator.set_params(fit_intercept=False).fit(births)
    plain = gs.GLM.from_formula("bwt ~ np.minimum(age, 30) + race - 1", births).fit()
    assert fitted.intercept_ == 0
    assert_allclose(fitted.coef_, plain.params)


@pytest.mark.parametrize("form", [np.asarray, sparse.csc_matrix, pd.DataFrame])
def test_columns_with_roles_are_not_predictors(form, births):
    X, y = births[["age", "lwt", "smoke", "ui"]].assign(smoke=births["smoke"] + 1), births["ftv"]
    X = X.to_numpy(float)
    weights, rest = np.arange(len(y)) % 2 + 1, X[:, [0, 3]]
    plain = gs.GLM(rest, y, "poisson", exposure=X[:, 1], weights=X[:, 2] * weights).fit()
    fitted = GLMRegressor("poisson", exposure=1, weights=-2).fit(form(X), y, weights)
    assert_allclose(fitted.coef_, plain.params[1:])
    assert_allclose(fitted.predict(form(X)), plain.fittedvalues)
    assert_allclose(fitted.predict(X, exposure=1), plain.predict(rest, exposure=1))


def test_an_aliased_column_has_a_coefficient_of_zero(births):
    X = births[["age"]].assign(twice=2 * births["age"])
    with pytest.warns(gs.DataWarning, match="rank deficient"):
        fitted = GLMRegressor().fit(X, births["bwt"])
    assert_allclose(fitted.predict(X), X @ fitted.coef_ + fitted.intercept_)


def test_a_fold_that_an_intercept_fits_exactly_scores_zero():
    fitted = GLMRegressor("poisson").fit([[0], [1], [2]], [1, 0, 3], exposure=[1, 1, 2])
    assert fitted.score([[0], [1]], [0, 0], exposure=[1, 2]) == 0


@pytest.mark.parametrize(
    ("estimator", "arguments", "message"),
    [
        (GLMRegressor(alpha=-1), {}, "alpha must be 0 or more"),
        (GLMRegressor(l1_ratio=2), {}, "l1_ratio must be from 0 to 1"),
        (GLMRegressor("ordinal"), {}, "needs GLMClassifier"),
        (GLMClassifier("poisson"), {}, "needs GLMRegressor"),
        (GLMClassifier(classes=[0, 2]), {}, "y has 1, which is not among classes"),
        (GLMClassifier(formula="cbind(low, age) ~ 1"), {"y": None}, "one column of classes"),
        (GLMRegressor(formula="age"), {"y": None}, "requires y"),
        (GLMRegressor(formula="age ~ race"), {}, "y differs from the formula's outcome"),
        (GLMRegressor(formula="y + age"), {"y": [0] * 189}, "X has no column 'y'"),
        (GLMRegressor(formula="age | race", alpha=1), {}, "alpha must be 0 with absorbed"),
        (GLMRegressor(formula="age"), {"X": np.ones((189, 1))}, "needs a data frame"),
        (GLMRegressor(offset="age"), {"X": np.ones((189, 1))}, "X has no names"),
        (GLMRegressor(offset="years"), {}, "X has no column 'years'"),
        (GLMRegressor(offset=99), {}, "not the position"),
        (GLMRegressor(offset=[1.0]), {}, "pass values for the rows to fit"),
        (GLMRegressor(offset="age"), {"offset": 1}, "give it once"),
        (GLMRegressor(), {"offset": [1, 2]}, "offset has 2 rows, but X has 189"),
        (GLMClassifier(), {"sample_weight": -1}, "weight"),
        (GLMRegressor(new_levels="nan"), {}, "new_levels must be one of"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_named(estimator, arguments, message, births):
    with pytest.raises((TypeError, ValueError), match=message):
        estimator.fit(**{"X": births[["low", "age", "race"]], "y": births["low"]} | arguments)


def test_a_forgotten_offset_is_refused():
    fitted = GLMRegressor().fit([[0], [1], [2]], [1, 0, 3], offset=[1, 1, 2])
    with pytest.raises(ValueError, match=r"fitted with offset=.*metadata routing"):
        fitted.predict([[0]])
