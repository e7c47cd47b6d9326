"""Factors and sparse columns on Dask, where most partitions lack some levels."""

import pickle

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import gpustat as gs
from tests.support import rating
from tests.support.distributed import CHUNKS, client, to_dask_frame
from tests.support.glm import policies

__all__ = ["client"]
pytestmark = pytest.mark.usefixtures("client")


def sorted_policies():
    return policies(sum(CHUNKS)).sort_values(["zone", "agent"], ignore_index=True)


def assert_same(model, local, **options):
    fit, expected = model.fit(**options), local.fit(**options)
    assert model.names == local.names
    assert_allclose([fit.params, fit.bse], [expected.params, expected.bse], 1e-8, 1e-11)
    assert_allclose(fit.fittedvalues.compute(), expected.fittedvalues, 1e-9)
    assert_allclose(
        model._fingerprint()["X"].weighted, local._fingerprint()["X"].weighted, 1e-9, 1e-9
    )


@pytest.mark.parametrize("terms", ["agent + zone * age", "C(agent, Sum) + zone * C(band, Helmert)"])
def test_a_formulas_factors(terms):
    data, formula = sorted_policies(), f"claims ~ {terms}"
    data["agent"] = data.agent.astype(pd.CategoricalDtype(list("zponmlkjihgfedcba")))
    with gs.distributed.GLM.from_formula(formula, to_dask_frame(data), "poisson") as model:
        local = gs.GLM.from_formula(formula, data, "poisson", device="cpu")
        assert_same(model, local, cov_type="HC3")


def test_a_frame_with_factors():
    data = sorted_policies()
    data.loc[3, ["claims", "zone"]] = np.nan, "dropped with its row"
    columns, frame = ["age", "zone", "agent"], to_dask_frame(data)
    options = {"family": "poisson", "missing": "drop"}
    with pytest.warns(gs.DataWarning, match="dropped 1 of"):
        local = gs.GLM(data[columns], data.claims, exposure=data.years, device="cpu", **options)
    with pytest.warns(gs.DataWarning, match="dropped 1 of"):
        model = gs.distributed.GLM(frame[columns], frame.claims, exposure=frame.years, **options)
    with pytest.warns(gs.DataWarning, match="dropped 1 of"):
        copy = pickle.loads(pickle.dumps(model))
    with model, copy:
        assert_same(model, local, cov_type="cluster", groups=np.arange(len(data)) % 50)
        assert_same(copy, local)


def test_sparse_chunks():
    data = sorted_policies()
    # A zone's column is full in some partitions, and empty in others.
    X = pd.get_dummies(data[["age", "zone", "agent"]], drop_first=True).to_numpy(float)
    chunks = da.from_array(sparse.csr_array(X), (CHUNKS, X.shape[1]), asarray=False)
    y = data.claims.to_numpy()
    with (
        gs.distributed.GLM(chunks, y, "poisson") as model,
        pickle.loads(pickle.dumps(model)) as copy,
    ):
        local = gs.GLM(X, y, "poisson", device="cpu")
        assert_same(model, local, cov_type="HC3")
        assert_same(copy, local)


def test_many_levels_with_aliases_and_no_events():
    """The last zone has no dummy of its own, and `close` all but repeats a column."""
    data = rating.table().sort_values("zone", ignore_index=True)
    data.loc[data.zone.isin([9, 259]), "y"] = 0
    data["close"] = data.a + 1e-4 * data.b
    formula = "y ~ a + close + C(region) + C(zone)"
    local = rating.quiet_fit(gs.GLM.from_formula(formula, data, "poisson", device="cpu"))
    frame = to_dask_frame(data, (1000, 2500, 500))
    with gs.distributed.GLM.from_formula(formula, frame, "poisson") as model:
        fit = rating.quiet_fit(model)
        assert_allclose(fit.leverage.compute(), local.leverage, 1e-7, 1e-12)
    assert fit._result.warnings == local._result.warnings
    assert fit.iterations <= local.iterations + 2 < 15
    assert_allclose([fit.params, fit.bse], [local.params, local.bse], 1e-7)
