"""Marginal effects and means on Dask workers are those of one process."""

import pytest

import gpustat as gs
from tests.support.distributed import client, to_dask_array, to_dask_frame
from tests.support.marginal import assert_same, make_table

__all__ = ["client"]
pytestmark = pytest.mark.usefixtures("client")

# Sorted, so that the partitions have different levels and groups, and one may have no weight.
TABLE = make_table(600).sort_values(["zone", "year"], ignore_index=True)
TABLE["repeats"] *= TABLE.index < 400
TABLE.loc[TABLE.index % 50 == 0, "repeats"] = 1


def test_a_formula():
    arguments = "binary ~ poly(x, 2) * sex + zone + age", "binomial"
    local = gs.GLM.from_formula(arguments[0], TABLE, arguments[1], freq_weights="repeats").fit()
    frame = to_dask_frame(TABLE)
    with gs.distributed.GLM.from_formula(
        arguments[0], frame, arguments[1], freq_weights="repeats"
    ) as model:
        fit, expected = model.fit(), local.marginal_effects(["zone", "flag"])
        for new in None, frame, TABLE:
            actual = fit.marginal_effects(["zone", "flag"], new=new)
            assert actual.index.tolist() == expected.index.tolist()
            assert_same(actual, expected, 1e-6)
        weights = TABLE.years * (TABLE.index > 300)
        assert_same(
            *(f.marginal_means("age", weights=weights.to_numpy()) for f in (fit, local)), 1e-6
        )


@pytest.mark.filterwarnings("ignore::gpustat.ConvergenceWarning")
def test_a_posterior_of_arrays():
    X, y, groups = TABLE[["x", "size"]].to_numpy(), TABLE["count"].to_numpy(), TABLE.year.to_numpy()
    with gs.distributed.GLM(to_dask_array(X), to_dask_array(y), "poisson") as model:
        posterior = model.sample_prior(10, seed=1, prior={"coef": gs.priors.Normal(0, 0.1)})
        actual = posterior.marginal_effects(to_dask_array(groups))
        assert_same(actual, posterior.marginal_effects(groups, new=X))
