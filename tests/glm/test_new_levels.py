"""predict's new_levels, for factors that have columns in X."""

import numpy as np
import pandas as pd
import pytest

import gpustat as gs
from tests.support.panels import panel


@pytest.mark.parametrize(
    ("term", "reference"),
    [
        ("kind", "a"),
        ("kind * x - 1", "a"),
        ("C(kind, contr.treatment('b')):z + z", "b"),
        ("C(kind, levels=['c', 'b', 'a'])", "c"),
        ("C(kind, contr.sum)", "a"),
    ],
)
@pytest.mark.parametrize("dtype", [str, "category"])
def test_a_new_level_is_refused_replaced_or_nan(term, reference, dtype):
    data = panel().astype({"kind": dtype})
    fit = gs.GLM.from_formula(f"y ~ {term}", data, device="cpu").fit()
    new = data[:3].assign(kind=["c", "new", "b"]).astype({"kind": dtype})
    with pytest.raises(ValueError, match="unknown level 'new'"):
        fit.predict(new)
    expected = fit.predict(new.assign(kind=["c", reference, "b"]), interval=True)
    pd.testing.assert_frame_equal(fit.predict(new, new_levels="reference", interval=True), expected)
    expected.iloc[1] = np.nan
    pd.testing.assert_frame_equal(fit.predict(new, new_levels="nan", interval=True), expected)


@pytest.mark.parametrize("offset", [None, np.zeros((400, 2))])
def test_a_new_level_has_no_class(offset):
    data = panel()
    model = gs.GLM.from_formula("kind ~ C(year)", data, "multinomial", offset=offset, device="cpu")
    new = data.assign(year=data.year + 1)
    for which in ("mean", "linear", "class"):
        values = model.fit().predict(new, which=which, offset=offset, new_levels="nan")
        assert pd.DataFrame(values).isna().all(axis=1).equals(new.year == 2006)


@pytest.mark.filterwarnings("ignore::gpustat.ConvergenceWarning")
@pytest.mark.parametrize(("y", "family"), [("I(y > 0)", "binomial"), ("kind", "multinomial")])
@pytest.mark.parametrize("which", ["mean", "linear", "response"])
def test_a_posterior_takes_new_levels(y, family, which):
    model = gs.GLM.from_formula(f"{y} ~ C(year)", panel(), family, device="cpu")
    posterior = model.sample(10, tune=20, chains=1, seed=1, progress=False)
    options = {"which": which, "seed": 2 if which == "response" else None}
    new, first = {"year": [2003, 1900, 2002]}, panel().year.min()
    with pytest.raises(ValueError, match="unknown level"):
        posterior.predict(new, **options)
    expected = posterior.predict({"year": [2003, first, 2002]}, **options)
    assert np.array_equal(posterior.predict(new, new_levels="reference", **options), expected)
    values = posterior.predict(new, new_levels="nan", **options)
    assert pd.isna(values[:, :, 1]).all()
    assert not pd.isna(values[:, :, ::2]).any()
    if which != "response":
        assert np.array_equal(values[:, :, ::2], expected[:, :, ::2])


def test_missing_values_and_unknown_choices_are_still_refused():
    fit = gs.GLM.from_formula("y ~ kind", panel(), device="cpu").fit()
    with pytest.raises(ValueError, match="missing value"):
        fit.predict({"kind": ["new", None]}, new_levels="nan")
    with pytest.raises(ValueError, match="new_levels must be"):
        fit.predict(new_levels="zero")
