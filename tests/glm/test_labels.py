"""Labels of rows, levels and classes."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import gpustat as gs
from tests.support.glm import policies

xr = pytest.importorskip("xarray")


@pytest.mark.parametrize("slip", ["south ", "South", "south\u00a0", "sou\u200bth"])
@pytest.mark.parametrize("dtype", [object, "str", "category"])
def test_near_equal_labels_are_reported(slip, dtype):
    data = policies()
    data["zone"] = data.zone.replace("east", slip).astype(dtype)
    with pytest.warns(gs.DataWarning, match="the column 'zone' has the levels.*differ only"):
        gs.GLM.from_formula("claims ~ zone", data)
    with pytest.warns(gs.DataWarning, match="y has the classes.*differ only"):
        gs.GLM(data.age, data.zone, "multinomial")


def test_short_labels_are_reported_but_not_genotypes():
    x, y = np.arange(6.0), [0, 1, 2, 1, 2, 0]
    with pytest.warns(gs.DataWarning, match="'No', 'no'"):
        gs.GLM(x, np.take(["No", "no", "yes"], y), "multinomial")
    assert len(gs.GLM(x, np.take(["AA", "Aa", "aa"], y), "multinomial").classes) == 3


@pytest.fixture
def labelled():
    data = policies().set_axis(np.arange(400) * 3)
    X = xr.DataArray(data[["age", "band"]], dims=["policy", "term"])
    return data, X, *(xr.DataArray(data[name], dims="policy") for name in ("claims", "years"))


def by_id(array):
    """Give the rows' labels as a coordinate that is no index."""
    return array.assign_coords(id=("policy", array.policy.values)).drop_vars("policy")


def test_xarray_objects_give_what_pandas_objects_do(labelled):
    data, X, y, years = labelled
    expected = gs.GLM(data[["age", "band"]], data.claims, "poisson", exposure=data.years).fit()
    fit = gs.GLM(X, y, "poisson", exposure=years).fit()
    pd.testing.assert_series_equal(fit.params, expected.params)
    assert_allclose(fit.predict(X[:, ::-1], exposure=years), expected.fittedvalues)
    params = xr.DataArray(fit.params)[::-1]
    assert_allclose(fit.model.value_and_grad(params)[0], fit.llf)


def test_xarray_objects_in_another_order_are_refused(labelled):
    data, X, y, years = labelled
    fit = gs.GLM(X, y, "poisson", exposure=years).fit()
    for use in [
        lambda: gs.GLM(X, y[::-1]),
        lambda: gs.GLM(X, data.claims[::-1]),
        lambda: gs.GLM(data.age, y[::-1], "multinomial"),
        lambda: gs.GLM(by_id(X), by_id(y)[::-1]),
        lambda: gs.GLM(X, y, weights=years[::-1]),
        lambda: gs.GLM(X[:2].T, y[:2]),
        lambda: gs.GLM(X, y.rename(policy="claim")),
        lambda: gs.GLM.from_formula("y ~ x", {"y": y, "x": years[::-1]}),
        lambda: gs.GLM.from_formula("claims ~ age", data, offset=years[::-1]),
        lambda: fit.model.fit(cov_type="cluster", groups=y[::-1]),
        lambda: fit.predict(X, exposure=years[::-1]),
    ]:
        with pytest.raises(ValueError, match="rows may not match"):
            use()
    backwards = years[::-1]  # noqa: F841
    with pytest.raises(ValueError, match="rows may not match"):
        gs.GLM.from_formula("claims ~ log(backwards)", data)
