"""Cross-validation with an unpenalised level whose events are all in one fold."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import gpustat as gs
from tests.support.path import with_rare_level

NEEDED = "unpenalised .* would have no finite estimate without one of the folds"


@pytest.mark.parametrize(
    ("outcome", "options", "term"),
    [
        ("claims", {"family": "tweedie", "power": 1.5}, "kind"),
        ("claims", {"family": "poisson"}, "C(kind, Treatment('rare'))"),
        ("claims == 0", {"family": "binomial"}, "I(kind == 'rare')"),
        ("claims > 0", {"family": "multinomial"}, "I(kind != 'rare')"),
        ("np.minimum(claims, 2)", {"family": "ordinal"}, "kind"),
    ],
)
def test_the_rows_that_a_level_needs_are_never_held_out(outcome, options, term):
    data, chosen = with_rare_level(), {"l1_ratio": 1, "penalty_weights": {term: 0}}

    def model_of(rows):
        formula = f"{outcome} ~ age + {term} + urban"
        return gs.GLM.from_formula(formula, rows, **options, device="cpu")

    with pytest.warns(gs.DataWarning, match=NEEDED):
        path = model_of(data).fit_path(penalties=[0.01], folds="fold", **chosen)
    folds = data.fold.mask((data.kind == "rare") & (data.fold == 0), -1)
    assert_array_equal(path.folds, folds)
    fits = [model_of(data[folds != k]).fit(penalty=0.01, **chosen) for k in range(3)]
    total = sum(fit.evaluate(data[folds == k]).deviance for k, fit in enumerate(fits))
    assert_allclose(path.cv_deviance, total / (folds >= 0).sum(), rtol=1e-6)


@pytest.mark.parametrize(("kind", "dtype"), [(np.array, "half"), (sparse.csr_array, "double")])
def test_dummies_in_a_matrix_and_a_fold_with_nothing_to_score(kind, dtype):
    data = with_rare_level()
    X = kind(pd.get_dummies(data[["age", "years", "kind"]], drop_first=True).to_numpy(float))
    model = gs.GLM(X, data.claims.to_numpy(), "poisson", dtype=dtype, device="cpu")
    folds = np.r_[3, data.fold[1:]]
    with pytest.warns(gs.DataWarning, match=NEEDED):
        path = model.fit_path(penalties=[0.01], folds=folds, penalty_weights=[1, 0, 0, 0, 0])
    assert_array_equal(path.folds, np.r_[-1, folds[1:]])
    assert np.isnan(path.fold_deviance[0]).tolist() == [False, False, False, True]
    assert np.isfinite([path.cv_deviance, path.cv_se]).all()


def test_a_penalised_level_and_one_inside_a_fold_are_scored():
    data = with_rare_level()
    model = gs.GLM.from_formula("claims ~ age + kind", data, "poisson", device="cpu")
    for folds, weights in [
        (data.fold, {"age": 0}),
        (data.fold * (data.kind != "rare"), {"kind": 0}),
    ]:
        path = model.fit_path(penalties=3, folds=folds, penalty_weights=weights)
        assert_array_equal(path.folds, folds)
