"""Robust errors and the lasso of a distributed model with many columns."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import gpustat as gs
from gpustat import _core
from gpustat._distributed import groups
from gpustat._glm import null_space
from tests.support.distributed import CHUNKS, client, to_dask_frame

__all__ = ["client"]
pytestmark = pytest.mark.usefixtures("client")

ROWS = np.arange(sum(CHUNKS))
DATA = pd.DataFrame({"firm": ROWS * 130 // len(ROWS), "year": ROWS % 11, "w": 1.0 + ROWS})
DATA["x"], DATA["y"] = np.sin(ROWS) + ROWS / 20, 1 + ROWS**2 % 7 % 3


def test_robust_errors(monkeypatch):
    monkeypatch.setattr(groups, "_BUCKET_NUMBERS", 400)
    monkeypatch.setattr(null_space, "_MAX_QR_WORK", 0)
    monkeypatch.delattr(null_space, "_by_qr")
    monkeypatch.delattr(groups, "_triangular_factor")
    data = DATA.assign(firm=np.where(ROWS == 7, 999, DATA.firm))
    local = gs.GLM.from_formula("y ~ x + C(firm)", data, "poisson", weights="w", device="cpu")
    frame = to_dask_frame(data)
    with gs.distributed.GLM.from_formula("y ~ x + C(firm)", frame, "poisson", weights="w") as model:
        for cov_type, name in [("CRV1", "firm"), ("cluster", "year"), ("HC1", None)]:
            with pytest.warns(gs.DataWarning, match="depend on one"):
                fits = [m.fit(cov_type=cov_type, groups=name) for m in (model, local)]
            assert_allclose(fits[0].bse, fits[1].bse, rtol=1e-8)
        for ways in (["firm", "year"], frame[["firm", "year"]]):
            with pytest.raises(ValueError, match="cannot cluster in several ways"):
                model.fit(cov_type="cluster", groups=ways)


@pytest.mark.mark_cases("thorough", family=["poisson"])
@pytest.mark.parametrize("family", ["poisson", "ordinal", "multinomial"])
def test_a_lasso_without_matrices(family, monkeypatch):
    formula, options = "y ~ x + C(firm // 26)", {"penalty": 0.003, "l1_ratio": 0.9, "tol": 1e-5}
    expected = gs.GLM.from_formula(formula, DATA, family, weights="w", device="cpu").fit(**options)
    monkeypatch.setattr(_core, "prefers_matrix_free", lambda core: True)
    with gs.distributed.GLM.from_formula(formula, to_dask_frame(DATA), family, weights="w") as m:
        fit = m.fit(**options)
        assert_allclose(fit.params, expected.params, atol=1e-6)
        assert_allclose(fit.df_resid, expected.df_resid)
        if family == "poisson":
            assert_allclose(fit.leverage.compute(), expected.leverage, rtol=1e-5)
