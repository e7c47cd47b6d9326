"""Summaries, plots and ArviZ."""

import html.parser
import pickle
import warnings

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import gpustat as gs
from tests.support.common import run_python
from tests.support.glm import ALL_ROW_DATA, DEFAULT_KINDS, policies, simulate

HOSTILE = "<img src=x onerror='1'> & $\\frac$"


@pytest.fixture(autouse=True)
def _close_figures():
    plt.switch_backend("agg")
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def arviz():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of its next version
        import arviz
    return arviz


def read_html(text):
    """Give the tags that a browser would see, and the text."""
    tags, words, parser = set(), [], html.parser.HTMLParser()
    parser.handle_starttag = lambda tag, _: tags.add(tag)
    parser.handle_data = words.append
    parser.feed(text)
    return tags, "".join(words)


def hostile_model():
    data = policies()
    X = data[["age", "band"]].set_axis([HOSTILE, "a/b"], axis=1)
    return gs.GLM(X, data.zone.replace("east", "<script>"), "multinomial")


def test_a_summary_has_the_fits_figures():
    fit = gs.GLM.from_formula("claims ~ age + zone", policies(), "poisson").fit()
    summary = fit.summary(level=0.9)
    columns = [fit.params, fit.bse, fit.tvalues, fit.pvalues, fit.conf_int(0.9)]
    assert np.array_equal(summary.table, np.column_stack(columns))
    for text in (str(summary), read_html(summary._repr_html_())[1]):
        for part in ("poisson (log)", "zone[T.south]", f"{fit.params['age']:.5g}", "95%"):
            assert part in text
        assert f"{fit.aic:.6g}" in text


def test_names_stay_text_in_html():
    model = hostile_model()
    for table in (model.fit().summary(), model.sample(seed=0, progress=False).summary()):
        tags, text = read_html(table._repr_html_())
        assert not tags & {"img", "script"}
        assert HOSTILE in text


def test_a_posteriors_summary_is_rounded_only_where_it_is_shown():
    data = policies().assign(age=lambda frame: 1e9 * frame.age).rename(columns={"age": "$a$"})
    model = gs.GLM(data[["$a$", "band"]], data.claims, "poisson")
    table = model.sample(seed=0, progress=False).summary()
    tiny = table.loc["$a$"]
    for text in (str(table), read_html(table._repr_html_())[1]):
        shown = {f"{tiny['mean']:.5g}", f"{tiny.ess_bulk:.0f}", f"{tiny.r_hat:.3f}", "$a$"}
        assert shown | set(table.columns) <= set(text.split())
    assert "$a$" not in table._repr_html_()
    assert tiny.ess_bulk != round(tiny.ess_bulk)

    copied = pickle.loads(pickle.dumps(table))
    assert type(copied) is type(table.round(2)) is pd.DataFrame
    assert copied.equals(table)
    table["note"], table[0] = "text", np.nan
    assert "text" in str(table)


def test_a_summary_repeats_the_warnings():
    with pytest.warns(gs.SeparationWarning):
        fit = gs.GLM([1, 2, 3, 4], [0, 0, 1, 1], "binomial").fit()
    assert "separated by 'x1'" in str(fit.summary())


@pytest.mark.parametrize("kind", DEFAULT_KINDS)
def test_every_family_has_a_summary_and_plots(kind):
    problem = simulate(kind, row_data=ALL_ROW_DATA)
    fit = problem.model().fit()
    assert len(fit.summary().table) == len(fit.params)
    figure, counts = fit.plot(), problem.row_data["freq_weights"] > 0
    figure.canvas.draw()
    points = figure.axes[-1 if problem.classes else 0].collections[0].get_offsets()
    assert_allclose(
        points[:, 1], (fit.resid_deviance if problem.classes else fit.resid_pearson)[counts]
    )


def test_plots_of_many_rows_keep_the_extremes():
    fit = simulate("poisson-log", rows=50_000).model().fit()
    points = fit.plot().axes[0].collections[0].get_offsets()
    assert len(points) < 5000
    assert points[:, 1].max() == fit.resid_pearson.max()


def test_plots_take_any_name():
    model = hostile_model()
    model.fit().plot().canvas.draw()
    posterior = model.sample(seed=0, progress=False)
    figure = posterior.plot()
    figure.canvas.draw()
    assert len(figure.axes) == 2 * len(posterior.names)
    trace = posterior.plot(posterior.names[2]).axes[0].lines[1]
    assert np.array_equal(trace.get_ydata(), posterior.draws[1, :, 2])
    with pytest.raises(ValueError, match="names must be among"):
        posterior.plot("age")


def test_arviz_gets_the_draws_and_the_statistics(arviz):
    posterior = hostile_model().sample(seed=0, progress=False)
    data = posterior.to_arviz()
    assert np.array_equal(data.posterior["south:a÷b"], posterior.draws[..., -1])
    assert np.array_equal(data.sample_stats["energy"], posterior.stats["energy"])
    assert not hasattr(data, "log_likelihood")
    assert_allclose(arviz.summary(data, round_to=8)["r_hat"], posterior.summary()["r_hat"], 1e-6)


def test_loo_is_near_the_exact_leave_one_out_density(arviz, device):
    problem = simulate("gaussian-identity", rows=100)
    posterior = problem.model(device).sample(seed=0, prior=gs.priors.Flat(), progress=False)
    data = posterior.to_arviz(log_likelihood=True)
    assert_allclose(data.log_likelihood["y"][1, 7], problem.pointwise(posterior.draws[1, 7]))
    loo = arviz.loo(data)
    # With flat priors, a row left out has a t distribution about the fit of the others.
    fit = problem.model().fit()
    one_minus_leverage, residuals = 1 - fit.leverage, fit.resid_response
    spread = np.sqrt((fit.deviance - residuals**2 / one_minus_leverage) / 95 / one_minus_leverage)
    exact = stats.t(95, 0, spread).logpdf(residuals / one_minus_leverage).sum()
    assert abs((loo.elpd_loo if hasattr(loo, "elpd_loo") else loo.elpd) - exact) < 0.3


def test_a_missing_extra_says_what_to_install():
    script = """
        import sys
        sys.modules["matplotlib"] = None
        try:
            gs.GLM([1, 2, 4], [1, 3, 2], device="cpu").fit().plot()
        except ImportError as error:
            print(error)
    """
    assert "gpustat-cl[plot]" in run_python(script)
