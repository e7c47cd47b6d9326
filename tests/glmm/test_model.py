"""`GLMM` and the arguments of its `fit`: refusals, warnings, progress, pickling and Ctrl-C."""

import copy
import pickle
import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gpustat as gs
from gpustat._glmm import progress
from tests.support.common import run_python

ROWS = 120


@pytest.fixture
def data():
    rng, row = np.random.default_rng(1), np.arange(ROWS)
    g, x = row % 10, rng.normal(size=ROWS)
    eta = 0.5 * x + rng.normal(size=10)[g]
    columns = {"y": eta + rng.normal(size=ROWS), "count": rng.poisson(np.exp(eta))}
    return pd.DataFrame(columns | {"x": x, "g": g, "h": row // 30, "row": row})


def model_of(formula, data, *family, **options):
    return gs.GLMM(formula, data, *family, **{"device": "cpu"} | options)


@pytest.mark.parametrize(
    ("family", "options", "message"),
    [
        ("tweedie", {}, "tweedie family has only a quasi-likelihood"),
        ("tweedie", {"power": 1.5}, "needs a likelihood"),
        ("quasipoisson", {}, "quasi-likelihood.*negative_binomial"),
        ("multinomial", {}, "linear predictor for each class"),
        ("nbinom2", {}, "use family='negative_binomial'"),
        ("poisson", {"power": 1.5}, "power is for the tweedie"),
        ("poisson", {"weights": 0.0}, "no rows are left"),
        ("poisson", {"freq_weights": -1.0}, "freq_weights"),
        ("poisson", {"missing": "ignore"}, "missing must be one of"),
    ],
)
def test_a_bad_argument_is_refused(data, family, options, message):
    with pytest.raises(ValueError, match=message):
        model_of("count ~ x + (1|g)", data, family, **options)


@pytest.mark.parametrize(
    ("terms", "options", "error", "message"),
    [
        ("(1|g)", {"reml": True}, ValueError, r"linear model, not for poisson \(log\)"),
        ("(1|g)", {"reml": 0}, TypeError, "True or False"),
        ("(1|g)", {"quadrature_points": 101}, ValueError, "from 1 to 100"),
        ("(1|g)", {"quadrature_points": 2.0}, TypeError, "must be an integer"),
        ("(x|g)", {"quadrature_points": 5}, ValueError, r"the model has \(1 \+ x \| g\)"),
        ("(1|g) + (1|h)", {"quadrature_points": 5}, ValueError, "a single term"),
        ("(1|g)", {"tol": 0}, ValueError, "tol must be"),
        ("(1|g)", {"max_iter": 0}, ValueError, "max_iter must be"),
        ("(1|g)", {"progress": None}, TypeError, "progress must be"),
    ],
)
def test_a_bad_argument_of_fit_is_refused(data, terms, options, error, message):
    with pytest.raises(error, match=message):
        model_of(f"count ~ x + {terms}", data, "poisson").fit(**options)


@pytest.mark.parametrize(
    ("formula", "family", "message"),
    [
        ("y ~ (1|I(0 * g))", "gaussian", r"factor I\(0 \* g\) has only one level"),
        ("y ~ (1|g) + (x|I(9 - g))", "gaussian", r"g and I\(9 - g\) divide the rows into the same"),
        ("y ~ (1|h/I(2 * h))", "gaussian", "h and h:I"),
    ],
)
def test_a_term_that_cannot_be_identified_is_refused_by_name(data, formula, family, message):
    with pytest.raises(ValueError, match=message):
        model_of(formula, data, family)


@pytest.mark.parametrize(
    ("formula", "family", "message"),
    [
        ("y ~ (1|g) + (1|row)", "gaussian", "factor row has a level for each of the 120 rows"),
        ("exp(y) ~ (1|row)", "gamma", "gamma family's own shape.* prior on shape"),
        ("y ~ (x|I(row // 2))", "gaussian", "120 effects .* only 120 observations"),
        ("count ~ (x|row)", "poisson", r"\(1 \+ x \| row\) has 240 effects"),
    ],
)
def test_too_many_effects_for_the_rows_are_refused_only_by_fit(data, formula, family, message):
    model = model_of(formula, data, family)
    with pytest.raises(ValueError, match=message):
        model.fit()


def test_the_limits_on_groups_are_checked_before_any_fit(data):
    with pytest.raises(ValueError, match="33 grouping factors, and the limit is 32"):
        model_of("y ~ " + " + ".join(f"(1|I(row % {k}))" for k in range(2, 35)), data)
    with pytest.raises(ValueError, match="group h has 129 columns, and the limit is 128"):
        model_of("y ~ (C(row, levels=list(range(129)))||h)", data)


def test_a_huge_fixed_factor_is_pointed_to_a_random_term():
    row = np.arange(800_000)
    table = {"y": row % 7, "user": row % 3, "item": row // 2}
    with pytest.raises(MemoryError, match=r"C\(item\) has .* a random term, \(1 \| item\), or"):
        model_of("y ~ C(item) + (1 | user)", table).fit()


def test_a_factor_that_will_not_fit_names_the_groups(opencl_device):
    script = f"""
        rng = np.random.default_rng(0)
        data = {{name: rng.integers(3000, size=60_000) for name in ("y", "x", "item", "user")}}
        try:
            gs.GLMM("y ~ (1 | item) + (x | user)", data, device={opencl_device.spec!r}).fit()
        except MemoryError as error:
            print(error)
    """
    message = run_python(script, GPUSTAT_TEST_MEMORY=50_000_000)
    assert re.search(r"needs [\d.]+ MB.* 6,000 of user, 3,000 of item.* crossed with user", message)
    assert "device='cpu'" in message


def test_a_wide_term_is_named_briefly(data):
    with pytest.raises(ValueError, match=r"\[T.5\] \+ \.\.\. \+ C\(row\)\[T.99\] \| g\) has 1,000"):
        model_of("y ~ (C(row) | g)", data[:100]).fit()


def test_terms_just_within_those_limits_are_accepted(data):
    model_of("count ~ (1|row)", data, "poisson")
    model_of("y ~ (x||I(row // 2))", data)
    model_of("y ~ (1|g) + (0 + x|I(9 - g))", data)
    model_of("y ~ (1|g) + (1|I(row // 12))", data)
    model_of("count ~ (1|row)", data, "binomial", trials=100)


@pytest.mark.parametrize(
    ("formula", "family", "name"),
    [
        ("y > 0 ~ (1|g) + (1|row)", "binomial", "row"),
        ("g > 4 ~ x + (1|g)", "binomial", "g"),
        ("g % 3 ~ x + (1|g)", "ordinal", "g"),
        ("sin(h) ~ x + (1|g) + (x|h)", "gaussian", "h"),
    ],
)
def test_an_outcome_that_is_constant_within_levels_warns(data, formula, family, name):
    with pytest.warns(gs.DataWarning, match=f"never varies within a level of {name},"):
        model_of(formula, data, family)


def test_only_active_rows_count_for_identification(data):
    with pytest.raises(ValueError, match="only one level, 3"):
        model_of("y ~ (1|g)", data, weights=1.0 * (data.g == 3))
    with pytest.raises(ValueError, match="a level for each of the 10 rows"):
        model_of("y ~ (1|g)", data, weights=1.0 * (data.row < 10)).fit()


def test_collinear_random_columns_are_refused_by_name(data):
    with pytest.raises(ValueError, match=r"I\(2 \* x\)"):
        model_of("y ~ (x + I(2 * x)|g)", data).fit()


def test_a_covariance_that_the_data_do_not_determine_is_named(data):
    """With a slope of 0 or 1 that is constant in each level, two variances give three entries."""
    with pytest.warns(gs.DataWarning, match=r"covariance of \(1 \+ odd \| g\)"):
        model_of("y ~ x + (odd|g)", data.assign(odd=data.g % 2)).fit()


@pytest.mark.parametrize("outcome", ["I(0 * x + 3)", "I(0.1 * x + 7)"])
def test_an_outcome_with_no_noise_is_refused(data, outcome):
    with pytest.raises(ValueError, match="fit the outcome exactly"):
        model_of(f"{outcome} ~ x + (1|g)", data).fit()


def test_reml_is_the_default_for_a_linear_model(data):
    model = model_of("y ~ x + (1|g)", data)
    assert model.fit().llf == model.fit(reml=True).llf != model.fit(reml=False).llf
    assert model.fit(quadrature_points=9).llf == model.fit().llf


def test_an_aliased_column_is_left_out(data, device):
    with pytest.warns(gs.DataWarning, match=r"already explain 'I\(2 \* x\)'"):
        fit = model_of("y ~ x + I(2 * x) + h + (1|g)", data, device=device).fit()
    expected = model_of("y ~ x + h + (1|g)", data, device=device).fit()
    assert fit.params.isna().tolist() == fit.bse.isna().tolist() == [False, False, True, False]
    assert_allclose(fit.params.dropna(), expected.params, rtol=1e-6)
    assert_allclose(fit.bse.dropna(), expected.bse, rtol=1e-5)
    assert_allclose([fit.llf, fit.aic], [expected.llf, expected.aic], rtol=1e-10)


def test_a_fit_that_stops_early_warns(data):
    with pytest.warns(gs.ConvergenceWarning, match="after 1 iteration, .* raise max_iter"):
        fit = model_of("count ~ x + (x|g)", data, "poisson").fit(max_iter=1)
    assert not fit.converged


def test_a_shape_at_its_limit_gives_the_poisson_fit_and_one_warning(data):
    data["count"] = 3 * data.g + data.row // 10 % 2
    with pytest.warns(gs.ConvergenceWarning, match="once the random effects") as caught:
        fit = model_of("count ~ x + (1|g)", data, "negative_binomial").fit()
    assert len(caught) == 1
    expected = model_of("count ~ x + (1|g)", data, "poisson").fit()
    assert_allclose(fit.params, expected.params, atol=1e-5)
    assert_allclose(fit.llf, expected.llf, atol=1e-5)


def test_a_fractional_count_warns(data):
    with pytest.warns(gs.DataWarning, match="count in row 0 is not whole"):
        model_of("count + 0.5 ~ (1|g)", data, "poisson").fit()


@pytest.mark.parametrize("dtype", ["single", np.float16])
def test_a_lower_precision_is_not_used(data, dtype):
    with pytest.warns(UserWarning, match="always stored and fitted in double"):
        model = model_of("y ~ x + (1|g)", data, dtype=dtype)
    assert model.dtype == np.float64
    assert_array_equal(model.fit().params, model_of("y ~ x + (1|g)", data).fit().params)


def test_a_device_without_float64_leaves_the_fit_to_the_host(opencl_device):
    script = f"""
        data = {{"y": np.sin(np.arange(40)) + np.arange(40) % 4, "g": np.arange(40) % 4}}
        model = gs.GLMM("y ~ (1|g)", data, device={opencl_device.spec!r}, dtype="double")
        print(model.device.spec, model.fit().converged)
    """
    assert run_python(script, GPUSTAT_TEST_NO_FLOAT64=1) == "cpu True"


def test_a_pickle_keeps_the_model_and_no_other_column(data):
    data["secret"] = "private text"
    model = model_of("count ~ x + (scale(x)||g) + (1|h:g)", data, "poisson", exposure=data.h + 1)
    pickled, expected = pickle.dumps(model), model.fit()
    assert b"private text" not in pickled
    for other in (pickle.loads(pickled), copy.deepcopy(model)):
        assert repr(other) == repr(model)
        assert_allclose(other.fit().params, expected.params, atol=1e-7)


def test_the_repr_shows_the_formula_and_the_sizes(data):
    assert repr(model_of("y ~ x + (1 | h/g)", data)) == (
        "<GLMM gaussian (identity) 'y ~ x + (1 | h/g)': 120 rows, 4 levels of h, 40 levels of h:g, "
        "on cpu>"
    )


def test_only_a_slow_fit_shows_its_progress(data, capsys, monkeypatch):
    model = model_of("count ~ x + (1|g)", data, "poisson")
    monkeypatch.setattr(progress, "_SILENT_SECONDS", np.inf)
    model.fit()
    monkeypatch.setattr(progress, "_SILENT_SECONDS", 0)
    model.fit(progress=False)
    assert capsys.readouterr() == ("", "")
    fit = model.fit()
    shown = capsys.readouterr().err
    assert "Fitting on cpu" in shown
    assert f"log-likelihood {fit.llf:.2f}"[:-1] in shown


def test_an_interrupt_leaves_the_model_usable(data, device, monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    model = model_of("count ~ x + (1|g)", data, "poisson", device=device)
    expected = model.fit()
    with monkeypatch.context() as patch:
        patch.setattr(progress, "_SILENT_SECONDS", 0)
        patch.setattr(progress.progress, "bar", interrupt)
        with pytest.raises(KeyboardInterrupt):
            model.fit()
    assert_array_equal(model.fit().params, expected.params)
