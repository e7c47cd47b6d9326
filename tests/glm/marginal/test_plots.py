"""`plot_effect` draws the numbers of `marginal_means`, on axes that can be read."""

import numpy as np
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose

import gpustat as gs
from tests.support.marginal import make_table

TABLE = make_table()


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    pyplot.close("all")


def test_a_number_has_a_curve_for_each_group():
    data = TABLE.assign(sex=TABLE.sex.map({"f": "_$f$", "m": r"$\bad$"}))
    fit = gs.GLM.from_formula("binary ~ bs(x, df=4) + sex", data, "binomial").fit()
    figure = fit.plot_effect("x", by="sex")
    x, y = figure.axes[0].lines[1].get_data()
    assert_allclose(y, fit.marginal_means({"x": x}, "sex").estimate[1::2])
    assert [text.get_text() for text in figure.legends[0].texts] == [r"\$\bad\$", r"_\$f\$"]
    figure.draw_without_rendering()


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_a_separated_level_does_not_ruin_the_axis(family):
    rare = TABLE.binary * (TABLE.zone != "c") * (TABLE.age < 35)
    with pytest.warns(gs.SeparationWarning):
        fit = gs.GLM.from_formula("rare ~ zone", TABLE.assign(rare=rare), family).fit()
    axes, means = fit.plot_effect("zone").axes[0], fit.marginal_means("zone").drop("c")
    assert [label.get_text() for label in axes.get_xticklabels()] == list("abcd")
    assert means.upper.max() < axes.get_ylim()[1] < 1.1 * means.upper.max()


def test_many_levels_are_sorted_with_their_ends_named():
    fit = gs.GLM.from_formula("normal ~ C(code) + x", TABLE).fit()
    axes, means = fit.plot_effect("code").axes[0], fit.marginal_means("code").estimate
    assert_allclose(axes.lines[0].get_ydata(), np.sort(means))
    assert [text.get_text().split()[1] for text in axes.texts] == [
        str(means.idxmin()),
        str(means.idxmax()),
    ]


def test_classes_have_panels_and_colours_have_a_limit():
    fit = gs.GLM.from_formula("grade ~ age + x + zone", TABLE, "ordinal").fit()
    figure = fit.plot_effect(["zone", "x"])
    assert [(axes.get_title(), len(axes.lines)) for axes in figure.axes] == [
        (f"Class {c}", 3) for c in "012"
    ]
    with pytest.raises(ValueError, match="40 colours"):
        fit.plot_effect("age", by="code")
    with pytest.raises(ValueError, match="needs a variable"):
        fit.plot_effect([])
