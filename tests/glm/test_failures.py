"""Data that is awkward to fit: each kind gets the right answer, or a warning that names it."""

import json
import warnings
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import gpustat as gs
from tests.support.glm import ALL_ROW_DATA, DEFAULT_KINDS, KINDS, assert_same_fit, simulate

CASES = json.loads(Path(__file__).with_name("awkward_inputs.json").read_text())


def case(name, device, **options):
    inputs = {**CASES[name]["input"], **options}
    X, y = np.array(inputs.pop("x"), float), inputs.pop("y")
    inputs.pop("cluster", None)
    return gs.GLM(X, y, device=device, **inputs), CASES[name]["expected"]


def assert_expected(fit, expected):
    known = ~np.isnan(fit.params)
    assert_allclose(np.asarray(fit.params)[known], expected["coef"], rtol=1e-8)
    assert_allclose(np.asarray(fit.bse)[known], expected["se"], rtol=1e-7)
    assert_allclose([fit.llf, fit.df_resid], [expected["loglik"], expected["df_resid"]], rtol=1e-9)


@pytest.mark.parametrize("name", ["complete_separation", "quasi_separation"])
def test_separation_names_the_column_and_firth_is_finite(device, name):
    model, expected = case(name, device)
    with pytest.warns(gs.SeparationWarning, match="by 'x1', so"):
        fit = model.fit()
    assert not fit.converged
    if "intercept_limit" in expected:
        assert_allclose(fit.params[0], expected["intercept_limit"], rtol=1e-8)
    firth = model.fit(firth=True)
    assert firth.converged
    assert_allclose(firth.params, expected["firth_coef"], rtol=1e-8)


def test_the_dummy_trap(device):
    model, expected = case("dummy_trap", device)
    with pytest.warns(gs.DataWarning, match="'x2'"):
        fit = model.fit()
    assert np.flatnonzero(np.isnan(fit.params)).tolist() == expected["aliased"]
    assert_expected(fit, expected)
    assert_allclose(fit.predict([[1, 0], [0, 1]]), [2, 6])


def test_a_nan_row_with_clusters(device):
    with pytest.raises(ValueError, match=r"NaN in row 2, column 0 \('x1'\)"):
        case("nan_row_with_clusters", device)
    with pytest.warns(gs.DataWarning, match="dropped 1 of 9 rows .* row 2"):
        model, expected = case("nan_row_with_clusters", device, missing="drop")
    assert_expected(model.fit(), expected)
    groups = CASES["nan_row_with_clusters"]["input"]["cluster"]
    fit = model.fit(cov_type="cluster", groups=groups)
    assert fit.nobs == expected["nobs"]
    assert_allclose(fit.bse, expected["se_cluster"], rtol=1e-8)


def test_an_unseen_level(device):
    inputs = CASES["unseen_level"]["input"]
    fit = gs.GLM.from_formula(inputs["formula"], inputs["data"], "poisson", device=device).fit()
    assert_allclose(fit.predict({"zone": ["south"]}), [7])
    with pytest.raises(ValueError, match="zone has the unknown level 'west'"):
        fit.predict(inputs["new"])


def test_a_timestamp_column(device):
    model, expected = case("timestamp_column", device)
    assert_expected(model.fit(), expected)


def test_a_boolean_response(device):
    inputs, expected = CASES["boolean_response"].values()
    data = {"x": inputs["x"], "y": inputs["y"]}
    assert_expected(gs.GLM.from_formula("y ~ x", data, "binomial", device=device).fit(), expected)


def test_a_log_binomial_on_its_boundary(device):
    model, expected = case("log_binomial_boundary", device)
    with pytest.warns(gs.ConvergenceWarning, match="on the boundary"):
        fit = model.fit()
    assert_allclose([*fit.params, fit.llf], [*expected["coef"], expected["loglik"]], rtol=1e-8)
    assert 1 - 1e-9 < fit.fittedvalues.max() <= 1


def test_predictions_keep_the_exposure(device):
    model, expected = case("predict_with_exposure", device)
    fit, inputs = model.fit(), CASES["predict_with_exposure"]["input"]
    assert_allclose(fit.predict(), expected["prediction"])
    assert_allclose(fit.predict(inputs["x"], exposure=inputs["exposure"]), expected["prediction"])
    with pytest.raises(ValueError, match="pass exposure="):
        fit.predict(inputs["x"])


SEPARABLE = [
    kind
    for kind in KINDS
    if not kind.startswith(("gaussian", "gamma")) and not kind.endswith("identity")
]


@pytest.mark.parametrize("kind", SEPARABLE)
def test_a_group_with_only_the_lowest_outcome_is_separated(device, kind):
    problem = simulate(kind, row_data=ALL_ROW_DATA)
    problem.X[:, 1] = np.arange(300) < 7
    problem.y[:7] = 0
    with pytest.warns(gs.SeparationWarning, match=r"by ('(\d:)?x2', )+so"):
        fit = problem.model(device).fit()
    assert not fit.converged
    rest = {name: values[7:] for name, values in problem.row_data.items()}
    limit = problem.model(X=problem.X[7:, ::2], y=problem.y[7:], **rest).fit()
    others = [not name.endswith("x2") for name in fit.names[: len(fit.params)]]
    assert_allclose(fit.params[others], limit.params, atol=1e-6)
    assert problem.model(device).fit(penalty=0.01).converged


@pytest.mark.parametrize(
    ("family", "link", "extreme"),
    [
        *(("binomial", link, 1) for link in ("logit", "probit", "cloglog")),
        *(("binomial", link, 0) for link in ("cloglog", "log")),
        *((family, "log", 0) for family in ("poisson", "negative_binomial", "gaussian")),
    ],
)
@pytest.mark.parametrize("precision", ["double", "single"])
@pytest.mark.parametrize("is_reference", [False, True])
def test_separation_is_found_and_named_wherever_it_starts(
    family, link, extreme, precision, is_reference
):
    for seed in range(30):
        rng = np.random.default_rng(seed)
        group = np.arange(400) < rng.choice([2, 10, 100])
        y = np.where(group, extreme, rng.random(400) < rng.choice([0.03, 0.1, 0.3]))
        X = np.column_stack([rng.normal(size=400), group != is_reference])
        with pytest.warns(gs.SeparationWarning, match="by 'x2', so"):
            assert not gs.GLM(X, y, family, link=link, dtype=precision).fit().converged


@pytest.mark.parametrize("kind", ["poisson-log", "negative_binomial-log", "tweedie-log"])
@pytest.mark.filterwarnings("ignore:every row is separated or fitted exactly")
def test_outcomes_that_are_all_zero(kind):
    with pytest.warns(gs.SeparationWarning, match="by 'Intercept', so"):
        simulate(kind).model(y=np.zeros(300)).fit()


def test_a_class_that_no_row_shows():
    problem = simulate("multinomial-logit")
    with pytest.warns(gs.SeparationWarning, match="'4:"):
        assert not problem.model(classes=range(5)).fit().converged
    with pytest.raises(ValueError, match="no row is in the class 4"):
        simulate("ordinal-logit").model(classes=range(5)).fit()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("precision", ["double", "single"])
def test_sound_fits_give_no_alarm(kind, precision):
    for seed in range(20):
        problem = simulate(kind, rows=600, row_data=ALL_ROW_DATA[: seed % 5], seed=seed)
        assert problem.model(dtype=precision).fit().converged


def test_counts_with_no_extra_spread_have_no_finite_shape(device):
    problem = simulate("binomial-logit")
    y = np.random.default_rng(0).binomial(6, 0.5, 300)
    with pytest.warns(gs.ConvergenceWarning, match="no finite estimate"):
        fit = gs.GLM(problem.X, y, "negative_binomial", device=device).fit()
    poisson = gs.GLM(problem.X, y, "poisson").fit()
    assert_same_fit(fit.params, fit.bse, poisson, 1e-5)
    assert_allclose(fit.llf, poisson.llf, rtol=1e-8)


@pytest.mark.parametrize("kind", DEFAULT_KINDS)
def test_an_aliased_column_in_any_family(device, kind):
    problem = simulate(kind, row_data=ALL_ROW_DATA)
    problem.X[:, 1] = 3 - 2 * problem.X[:, 0]
    with pytest.warns(gs.DataWarning, match="already explain '(1:)?x2'"):
        fit = problem.model(device).fit()
    expected = problem.model(X=problem.X[:, ::2]).fit()
    known = np.array([not name.endswith("x2") for name in fit.names[: len(fit.params)]])
    assert np.isnan([fit.params[~known], fit.bse[~known]]).all()
    assert_same_fit(fit.params[known], fit.bse[known], expected, 1e-7)
    assert_allclose([fit.df_resid, fit.aic], [expected.df_resid, expected.aic])


@pytest.mark.parametrize("kind", DEFAULT_KINDS)
@pytest.mark.parametrize(("precision", "errors"), [("double", 1e-6), ("single", 1e-3)])
@pytest.mark.parametrize("size", [1e-60, 1e60])
def test_weights_offsets_and_columns_of_any_size(kind, precision, errors, size):
    problem = simulate(kind, row_data=ALL_ROW_DATA)
    expected = problem.model().fit(cov_type="HC0")
    row_data, shift = problem.row_data, np.log(size)
    fit = problem.model(
        X=problem.X * [size, 1, 1 / size],
        weights=row_data["weights"] * size,
        offset=row_data["offset"] + shift,
        dtype=precision,
    ).fit(cov_type="HC0")
    names = [name.rpartition(":")[2] for name in fit.names[: len(fit.params)]]
    units = np.array([{"x1": size, "x3": 1 / size}.get(name, 1) for name in names])
    moves = np.array([shift * ((name == "Intercept") - ("|" in name)) for name in names])
    assert fit.converged
    assert_same_fit(fit.params * units + moves, fit.bse * units, expected, errors)


@pytest.mark.parametrize(
    "kind", ["gaussian-identity", "gaussian-log", "gamma-log", "gamma-inverse"]
)
@pytest.mark.parametrize(("precision", "errors"), [("double", 1e-6), ("single", 1e-3)])
@pytest.mark.parametrize("unit", [1e-12, 1e12])
def test_the_units_of_y_change_no_test(kind, precision, errors, unit):
    problem = simulate(kind)
    fit = problem.model(y=problem.y * unit, dtype=precision).fit()
    assert fit.converged
    assert_allclose(fit.tvalues[1:], problem.model().fit().tvalues[1:], rtol=errors, atol=errors)


@pytest.mark.parametrize("kind", DEFAULT_KINDS)
def test_dropping_rows_keeps_the_row_data_aligned(kind):
    problem = simulate(kind, row_data=ALL_ROW_DATA)
    problem.row_data["freq_weights"][:30:5] = 1  # a row of weight 0 is not checked
    arrays = {"X": problem.X, "y": problem.y, **problem.row_data}
    holed = {name: values.astype(float) for name, values in arrays.items()}
    for i, (name, values) in enumerate(holed.items()):
        values[5 * i] = np.nan
        with pytest.raises(ValueError, match=rf"{name} has .*NaN.* in row {5 * i}\b"):
            problem.model(**{name: values})
    kept = np.delete(np.arange(300), 5 * np.arange(len(holed)))
    with pytest.warns(gs.DataWarning, match=f"dropped {len(holed)} of 300 rows"):
        model = problem.model(**holed, missing="drop")
    groups = np.arange(300) // 7
    fit = model.fit(cov_type="cluster", groups=groups)
    clean = problem.model(**{name: values[kept] for name, values in arrays.items()})
    expected = clean.fit(cov_type="cluster", groups=groups[kept])
    assert np.array_equal([fit.params, fit.bse], [expected.params, expected.bse])
    assert np.array_equal(fit.predict(), expected.predict())


@pytest.mark.parametrize(
    ("kind", "name", "value"),
    [
        ("poisson-log", "y", -1),
        ("gamma-log", "y", 0),
        ("tweedie-log", "y", -1),
        ("binomial-logit", "y", 99),
        ("gaussian-identity", "y", np.inf),
        ("ordinal-logit", "y", 7),
        ("poisson-log", "exposure", 0),
        ("poisson-log", "offset", np.inf),
        ("poisson-log", "weights", -1),
        ("poisson-log", "freq_weights", -1),
        ("binomial-logit", "trials", -1),
    ],
)
def test_an_impossible_value_names_its_row(kind, name, value):
    problem = simulate(kind, row_data=ALL_ROW_DATA)
    problem.row_data["freq_weights"][41] = 1  # a row of weight 0 is not checked
    values = {"y": problem.y, **problem.row_data}[name].astype(float)
    values[[0, 41]] = np.nan, value
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", gs.DataWarning)
        with pytest.raises(ValueError, match=rf"{name}\b.* row 41\b"):
            problem.model(**{name: values}, missing="drop")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"family": "logistic"}, "family must be one of"),
        ({"family": "poisson", "link": "logit"}, "link must be one of 'log', 'identity'"),
        ({"family": "poisson", "trials": 3}, "trials is for the binomial"),
        ({"family": "poisson", "power": 1.5}, "power is for the tweedie"),
        ({"family": "poisson", "classes": [0, 1]}, "classes is not for"),
        ({"family": "tweedie"}, "needs power="),
        ({"family": "tweedie", "power": 0.5}, "1 or more"),
        ({"family": "gaussian", "exposure": 2}, "needs a log"),
        ({"family": "gaussian", "missing": "skip"}, "missing must be"),
        ({"family": "gaussian", "weights": 0}, "weight"),
        ({"family": "multinomial", "classes": range(300)}, "256"),
    ],
)
def test_models_that_have_no_meaning_raise(options, message):
    with pytest.raises(ValueError, match=message):
        gs.GLM(np.arange(4), [0, 1, 0, 1], **options)


def test_counts_that_are_not_whole():
    problem = simulate("poisson-log")
    model = problem.model(y=problem.y / 2)
    with pytest.warns(gs.DataWarning, match="not whole"):
        model.fit()
    assert_allclose(model.fit(scale="pearson").params[1:], problem.model().fit().params[1:])
    with pytest.raises(ValueError, match="not whole"):
        model.sample()
