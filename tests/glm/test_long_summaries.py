"""Summaries, plots and tests of a factor with many levels."""

import pickle

import numpy as np
import pandas as pd
import pytest

import gpustat as gs

LEVELS = 400


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    zone = rng.permutation(np.arange(10 * LEVELS) % LEVELS)
    age, kind = rng.normal(size=len(zone)), rng.choice(list("abc"), len(zone))
    y = 0.3 * age + 0.1 * (zone % 3) + rng.normal(size=len(zone))
    names = [f"z{number:03}" for number in zone]
    return pd.DataFrame({"y": y, "zone": names, "age": age, "kind": kind, "region": zone // 20})


def fit(formula, data, *arguments, **options):
    return gs.GLM.from_formula(formula, data, *arguments, device="cpu").fit(**options)


def test_a_long_term_is_shortened_and_the_others_are_not(data):
    result = fit("y ~ zone + age + kind", data)
    summary = pickle.loads(pickle.dumps(result.summary()))
    assert list(summary.table.index) == list(result.params.index)
    for show, method in [(summary.as_text, "as_text"), (summary.as_html, "as_html")]:
        text = show()
        assert "... 392 more of zone" in text
        assert "z200" not in text
        assert "392 of the 403 rows are not shown" in text
        assert f"{method}(full=True)" in text
        assert all(name in text for name in ["z005", "z399", "age", "kind[T.b]", "kind[T.c]"])
        assert "z200" in show(full=True)
        assert "not shown" not in show(full=True)
    assert len(str(summary).splitlines()) < 30
    assert repr(summary) == summary.as_text()


def test_a_table_of_moderate_length_is_whole(data):
    assert "..." not in str(fit("y ~ zone", data[data.region < 5]).summary())


def test_each_class_has_its_own_terms(data):
    text = str(fit("kind ~ zone + age", data, "multinomial", penalty=0.01).summary())
    assert all(f"392 more of {kind}:zone" in text and f"{kind}:age" in text for kind in "bc")


def test_many_short_terms_lose_the_middle():
    table = pd.DataFrame({"coef": np.arange(1e5)}, [f"x{j}" for j in range(100_000)])
    terms = {f"x{j}": "first" for j in range(1000)}
    text = gs.Summary("Title", {"Rows": "1"}, table, [], terms).as_text()
    assert "... 993 more of first" in text
    assert "... 98,888 more\n" in text
    assert "99,881 of the 100,000 rows" in text
    assert "x99999" in text


@pytest.mark.filterwarnings("ignore::gpustat.ConvergenceWarning")
def test_a_posterior_shows_the_terms_after_a_long_one(data):
    model = gs.GLM.from_formula("y ~ zone + age + kind", data[data.region < 4], device="cpu")
    posterior = model.sample(20, tune=20, chains=1, seed=0, progress=False)
    table = posterior.summary()
    assert list(table.index) == posterior.names
    for text in (str(table), table._repr_html_()):
        assert "... 72 more of zone" in text
        assert "kind[T.b]" in text
        assert "to_string()" in text
    assert "z040" in table.to_string()
    pytest.importorskip("matplotlib")
    figure = posterior.plot()
    assert figure.get_suptitle() == "12 of 84 parameters"
    assert "age" in [axes.get_title("left") for axes in figure.axes]


def test_a_wald_test_of_a_long_term_is_the_f_test(data):
    large, small = fit("y ~ zone + age", data), fit("y ~ age", data)
    test = large.wald_test("zone")
    expected = (small.deviance - large.deviance) / (LEVELS - 1) / large.scale
    assert (test.statistic, test.df) == (pytest.approx(expected, rel=1e-10), LEVELS - 1)


@pytest.mark.parametrize("large", ["y ~ zone + age + kind", "y ~ zone * I(age + 1e4) + kind"])
def test_nesting_is_checked_without_dummies(data, large):
    large = fit(large, data)
    for nested in ["y ~ age", "y ~ C(region) + kind", "y ~ region + age"]:
        assert large.lr_test(fit(nested, data)).df > 300
    with pytest.warns(gs.DataWarning, match="not nested"):
        large.lr_test(fit("y ~ I(age ** 2)", data))
