"""The checks of distributed results, against the same rows in memory."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import gpustat as gs
from tests.support.distributed import CHUNKS, client, distributed_model, to_dask_array
from tests.support.glm import ALL_ROW_DATA, policies, simulate

__all__ = ["client"]
pytestmark = pytest.mark.usefixtures("client")


def test_tables():
    data = policies().reset_index(drop=True)
    table = dd.from_pandas(data, 4)
    fit, expected = (
        glm.from_formula("claims ~ bs(age, 4) + zone", rows, "poisson", exposure="years").fit()
        for glm, rows in [(gs.distributed.GLM, table), (gs.GLM, data)]
    )
    for new in (None, table, data):
        assert_allclose(fit.evaluate(new), expected.evaluate(), rtol=1e-9)
        pd.testing.assert_frame_equal(fit.lift_table(new), expected.lift_table(), rtol=1e-7)
    assert_allclose(fit.resid_quantile(5).compute(), expected.resid_quantile(5), atol=1e-7)
    gaps = data.assign(age=data.age.where(data.index >= 110))  # the first partition has no row left
    with pytest.raises(ValueError, match="in partition 0: "):
        fit.evaluate(dd.from_pandas(gaps[:200], 2).partitions[:1])
    with pytest.warns(gs.DataWarning, match="in partition 1: dropped 10 of 100"):
        scores = fit.evaluate(dd.from_pandas(gaps, 4), missing="drop")
    assert_allclose(scores, expected.evaluate(data[110:]), rtol=1e-9)


@pytest.mark.filterwarnings("ignore::gpustat.ConvergenceWarning")
def test_arrays_and_posteriors():
    problem = simulate("gamma-log", sum(CHUNKS), row_data=ALL_ROW_DATA)
    model = distributed_model(problem)
    for result in (model.fit(), model.sample(5, tune=5, chains=1, seed=1, progress=False)):
        expected = result.evaluate(problem.X, problem.y, **problem.row_data)
        lazy = map(to_dask_array, (problem.X, problem.y))
        for scores in (result.evaluate(), result.evaluate(*lazy, **problem.row_data)):
            assert_allclose(scores, expected, rtol=1e-10)
        is_nan = np.isnan(result.resid_quantile().compute())
        assert (is_nan == (problem.row_data["freq_weights"] == 0)).all()


def test_shares_in_only_some_partitions():
    problem = simulate("binomial-logit", sum(CHUNKS))
    shares = np.where(np.arange(sum(CHUNKS)) < 250, 0, problem.y / problem.row_data["trials"])
    model = gs.distributed.GLM(to_dask_array(problem.X), to_dask_array(shares), "binomial")
    with pytest.raises(ValueError, match="y holds shares"):
        model.fit()
    expected = gs.GLM(problem.X, shares, "binomial").fit(cov_type="HC0")
    assert_allclose(model.fit(cov_type="HC0").bse, expected.bse, rtol=1e-9)
