"""A mixed fit's summary and plots."""

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import gpustat as gs
from gpustat._glmm import plots
from tests.support.mixed_fits import HERDS, SLOPES, fit, shared_fit, table


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    pyplot.close("all")


def test_the_summary_has_the_fits_numbers():
    slopes = shared_fit(SLOPES)
    summary = slopes.summary(0.9)
    assert list(summary.table.columns) == ["coef", "std err", "df", "t", "P>|t|", "5%", "95%"]
    assert_allclose(summary.table[["5%", "95%"]], slopes.conf_int(0.9))
    assert_allclose(summary.other_tables["Variance components"], slopes.variance_intervals(0.9))
    assert summary.other_tables["Groups"].loc["Subject"].tolist() == [18, 10, 10, 10]
    for text in (summary.as_text(), summary.as_html()):
        for part in ("by REML", "-871.814", "cor(Intercept,Days|Subject)", "Satterthwaite"):
            assert part in text
    assert repr(slopes).startswith("<GLMMFit of 6 parameters and 36 random effects to 180 rows")


def test_the_summary_names_the_method():
    assert "(Laplace approximation)" in str(shared_fit(HERDS, "cbpp", "binomial").summary())
    summary = shared_fit(HERDS, "cbpp", "binomial", points=9).summary()
    assert "adaptive quadrature, 9 points" in str(summary)
    assert "df" not in summary.table


def test_the_summary_names_what_went_wrong():
    data = table("cbpp").assign(twice=lambda d: 2 * d["size"], half=0)
    data = pd.concat([data, data.assign(half=1)], ignore_index=True)
    data.loc[data.period == 4, "incidence"] = 0
    data.loc[0, "herd"] = np.nan
    data.loc[1, ["incidence", "size"]] = 0
    formula = HERDS + " + size + twice + (1 | half)"
    with pytest.warns(Warning) as caught:  # noqa: PT030
        troubled = fit(formula, data, "binomial", missing="drop")
    assert gs.SeparationWarning in [each.category for each in caught]
    text = str(troubled.summary())
    assert not troubled.converged
    for part in (
        "separated by 'C(period)[T.4]'",
        "already explain 'twice'",
        "dropped for missing values: 1.",
        "which do not count: 1.",
        "singular in (1 | half): its variance is 0",
    ):
        assert part in text
    assert np.isfinite(troubled.variance_components).all(axis=None)
    assert np.isfinite(troubled.cov_params().loc["size", "size"])


def test_users_text_stays_text():
    data = table("Dyestuff").assign(Batch=lambda d: "$\\" + d.Batch + "$")
    odd = fit("Yield ~ (1 | `<b>$_$`)", data.rename(columns={"Batch": "<b>$_$"}))
    assert "<b>" not in odd.summary().as_html()
    odd.plot_random_effects().canvas.draw()


def test_a_caterpillar_shows_the_sorted_effects():
    slopes = shared_fit(SLOPES)
    axes = slopes.plot().axes
    assert [each.get_title() for each in axes[3:]] == ["Intercept | Subject", "Days | Subject"]
    assert_allclose(axes[0].collections[0].get_offsets()[:, 1], slopes.resid_pearson)
    modes = slopes.random_effects["Subject"].Days.sort_values()
    assert [int(label.get_text()) for label in axes[4].get_yticklabels()] == list(modes.index)
    upper = modes + 1.96 * slopes.random_effects_sd["Subject"].Days[modes.index]
    assert_allclose(np.array(axes[4].collections[0].get_segments())[:, 1, 0], upper, 0, 1e-3)
    for groups in ("Days", [], 3):
        with pytest.raises((TypeError, ValueError), match="groups"):
            slopes.plot_random_effects(groups)


def test_a_caterpillar_of_many_levels_is_small_and_keeps_its_ends():
    modes, axes = np.random.default_rng(0).normal(size=100_000), Figure().subplots()
    effects = plots.Effects("g", pd.RangeIndex(len(modes)), modes, modes - 1, modes + 1, "bounds")
    plots._draw_caterpillar(axes, effects)
    shown = axes.lines[0].get_xdata()
    assert len(shown) < 400
    assert_allclose(shown[-10:], np.sort(modes)[-10:])
    assert f"Lowest: {modes.argmin()}" in [text.get_text() for text in axes.texts]


def test_an_ordinal_fit_is_reported():
    wine = shared_fit("rating ~ temp + contact + (1 | judge)", "wine", "ordinal")
    assert list(wine.summary().table.index[-2:]) == ["3|4", "4|5"]
    assert list(wine.variance_components.index) == ["sd(Intercept|judge)"]
    assert_allclose(wine.fittedvalues.sum(axis=1), 1)
    titles = [axes.get_title() for axes in wine.plot().axes]
    assert titles == ["Calibration", "Normal quantiles", "Surprising rows", "Intercept | judge"]


def test_pairs_that_would_share_a_label_are_quoted():
    data = {"p": ["a:b", "a", "a"] * 2, "q": ["c", "b:c", "c"] * 2, "y": [1, 5, 9, 2, 7, 8]}
    labels = gs.GLMM("y ~ (1 | p:q)", data, device="cpu").fit().random_effects["p:q"].index
    assert set(labels) == {"'a:b':'c'", "'a':'b:c'", "'a':'c'"}
