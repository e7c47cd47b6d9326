"""Effects and means are the averages of `predict` that define them, with delta-method errors."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import gpustat as gs
from tests.support.marginal import assert_same, by_differences, make_table

TABLE = make_table()
WEIGHTED = {"freq_weights": "repeats"}
MODELS = {
    "logit": ("binary ~ x + age + zone + flag", "binomial", {}, "x zone flag"),
    "probit": ("binary ~ x + C(code)", "binomial", {"link": "probit"}, "code"),
    "cloglog": (
        "binary ~ bs(age, df=4) + x * zone + log(size):sex + I(x * size)",
        "binomial",
        {"link": "cloglog"},
        "age x size sex",
    ),
    "offsets": (
        "count ~ poly(x, 2) * flag + C(zone, Sum) * sex + size + offset(log(size))",
        "poisson",
        {"exposure": "years"},
        "x zone size",
    ),
    "no intercept": ("count ~ x + zone - 1", "negative_binomial", WEIGHTED, "x zone"),
    "identity": ("normal ~ 2:x:age + age + zone", "gaussian", WEIGHTED, "x zone"),
    "inverse": ("amount ~ x + zone", "gamma", {"link": "inverse"}, "x zone"),
    "multinomial": ("grade ~ x * sex + age + size + years", "multinomial", {}, "x sex size"),
    "ordinal": ("grade ~ x * sex + age + zone", "ordinal", WEIGHTED, "x age zone"),
}


@pytest.mark.parametrize("name", MODELS)
def test_effects_and_means_are_averages_of_predictions(name):
    formula, family, options, variables = MODELS[name]
    fit = gs.GLM.from_formula(formula, TABLE, family, **options).fit()
    weights = TABLE.repeats if options is WEIGHTED else np.ones(len(TABLE))
    shares = np.array([weights * (TABLE.years > 1 if k else TABLE.years <= 1) for k in range(2)])
    shares, by = shares / shares.sum(axis=1, keepdims=True), TABLE.years > 1
    effects = fit.marginal_effects(by)

    def predict(fit, variable, value):
        return np.asarray(fit.predict(TABLE.assign(**{variable: value}))).reshape(len(TABLE), -1)

    for variable in variables.split():
        column = TABLE[variable]
        if variable in ("x", "age", "size"):
            step = 1e-5 * (column if variable == "size" else 1)
            low, high = (np.clip(column + s, column.min(), column.max()) for s in (-step, step))
            values, labels = [column.median(), column.max()], [variable]

            def effect(fit, v=variable, low=low, high=high):
                return (
                    shares / np.array(high - low) @ (predict(fit, v, high) - predict(fit, v, low))
                )
        else:
            values = sorted(set(column))[:2]
            labels = [variable if variable == "flag" else f"{variable}[T.{values[1]}]"]

            def effect(fit, v=variable, values=values):
                return shares @ (predict(fit, v, values[1]) - predict(fit, v, values[0]))

        def means(fit, v=variable, values=values):
            return [shares @ predict(fit, v, value) for value in values]

        assert_same(effects.loc[labels], by_differences(fit, effect), 1e-5)
        assert_same(fit.marginal_means({variable: values}, by), by_differences(fit, means), 1e-6)


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
def test_many_levels_are_interpolated_to_rounding_error(link):
    rng, levels = np.random.default_rng(0), np.arange(3000) % 150
    data = {"g": levels, "x": rng.normal(size=3000), "y": rng.binomial(4, 0.2 + levels / 250)}
    fit = gs.GLM.from_formula("y ~ x + C(g)", data, "binomial", link=link, trials=4).fit()
    few = [0, 70, 149]
    assert_same(fit.marginal_means("g").loc[few], fit.marginal_means({"g": few}), 1e-10)


@pytest.mark.parametrize(("family", "outcome"), [("binomial", "binary"), ("multinomial", "grade")])
def test_the_device_agrees_with_a_pass_over_new_rows(family, outcome, device):
    X = TABLE[["x", "size", "years"]].assign(years=1000 + TABLE.years)
    fit = gs.GLM(X, TABLE[outcome], family, freq_weights=TABLE.repeats, device=device).fit()
    assert_same(fit.marginal_effects(), fit.marginal_effects(new=X, weights=TABLE.repeats), 1e-7)


def test_sparse_columns_and_arrays_agree_with_a_matrix():
    X = sparse.random_array((len(TABLE), 20), density=0.05, rng=1).tocsr()
    fits = [gs.GLM(each, TABLE["count"], "poisson").fit() for each in (X, X.toarray())]
    expected = fits[1].marginal_effects(TABLE.zone)
    assert_same(fits[0].marginal_effects(TABLE.zone), expected)
    assert_same(fits[0].marginal_effects(TABLE.zone, new=gs.asarray(X.toarray())), expected)
    assert_same(fits[0].marginal_means("x3"), fits[1].marginal_means("x3"))


def test_many_chunks_and_ranges_of_rows_add_up():
    rng, copies = np.random.default_rng(0), 400
    fit = gs.GLM.from_formula("binary ~ x * zone + C(code)", TABLE, "binomial").fit()
    new = TABLE.take(rng.permutation(copies * len(TABLE)) % len(TABLE))
    assert_same(fit.marginal_effects("sex", new=new), fit.marginal_effects("sex"))


def test_a_linear_model_gives_back_its_coefficients():
    model = gs.GLM.from_formula("normal ~ x + zone + flag", TABLE)
    fit = model.fit(cov_type="cluster", groups="cluster")
    effects = fit.marginal_effects(level=0.8)
    assert effects.index.tolist() == fit.params.index[1:].tolist()
    expected = np.column_stack([fit.params, fit.bse, fit.conf_int(0.8), fit.pvalues])[1:]
    assert_allclose(effects, expected, 1e-9)


@pytest.mark.filterwarnings("ignore::gpustat.ConvergenceWarning")
@pytest.mark.parametrize(("family", "outcome"), [("poisson", "count"), ("ordinal", "grade")])
def test_a_posterior_summarises_the_averages_of_its_draws(family, outcome):
    model = gs.GLM.from_formula(f"{outcome} ~ x * sex + zone + age", TABLE, family)
    posterior = model.sample(140, tune=60, seed=1, progress=False)

    def draws(**values):
        means = posterior.predict(TABLE.assign(**values), thin=2).mean(axis=2)
        return means.reshape(4 * 70, -1)

    def summary(values):
        lower, upper = np.quantile(values, [0.1, 0.9], axis=0)
        return {
            "estimate": values.mean(0),
            "se": values.std(0, ddof=1),
            "lower": lower,
            "upper": upper,
        }

    effects = posterior.marginal_effects(thin=2, level=0.8)
    for label, values in {
        "zone[T.c]": draws(zone="c") - draws(zone="a"),
        "x": (draws(x=TABLE.x + 1e-5) - draws(x=TABLE.x - 1e-5)) / 2e-5,
        "age": (draws(age=TABLE.age + 1e-4) - draws(age=TABLE.age - 1e-4)) / 2e-4,
    }.items():
        assert_same(effects.loc[[label]], expected := summary(values), 1e-6, expected)
    means = posterior.marginal_means("sex", thin=2, level=0.8).loc[["m"]]
    assert_same(means, expected := summary(draws(sex="m")), 1e-9, expected)
