"""A sparse X gives what the same X gives when it is dense."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import gpustat as gs
from gpustat._input import arrays

ROWS = 300
FILLS = [0.1, 1.0, 0.05, 0.6, 0.2]


def make_data():
    rng = np.random.default_rng(0)
    X = rng.integers(1, 9, (ROWS, len(FILLS))) * (rng.random((ROWS, len(FILLS))) < FILLS)
    return X.astype(float), rng.poisson(np.exp(X @ [0.1, -0.1, 0.2, 0.05, 0]))


def untidy(X):
    """Split each entry in two, reverse their order, and store the first column's zeros."""
    rows, columns = np.nonzero((X != 0) | (np.arange(X.shape[1]) == 0))
    rows, columns = np.repeat(rows, 2), np.repeat(columns, 2)
    order = np.lexsort((-columns, rows))
    starts = np.searchsorted(rows, np.arange(len(X) + 1))
    return sparse.csr_array((X[rows, columns][order] / 2, columns[order], starts), X.shape)


def sparse_frame(X, fill=0.0):
    return pd.DataFrame(X, columns=list("abcde")).astype(pd.SparseDtype(float, fill))


FORMS = {
    **{
        name: getattr(sparse, f"{name}_array")
        for name in ("csr", "csc", "coo", "lil", "dok", "bsr")
    },
    "matrix": sparse.csc_matrix,
    "int8": lambda X: sparse.csr_array(X.astype("i1")),
    "float32": lambda X: sparse.csr_array(X.astype("f4")),
    "long double": lambda X: sparse.csr_array(X.astype(np.longdouble)),
    "untidy": untidy,
    "frame": sparse_frame,
    "mixed frame": lambda X: sparse_frame(X).assign(
        b=X[:, 1], c=pd.arrays.SparseArray(X[:, 2].astype(int))
    ),
}


def assert_same(fit, expected):
    assert_allclose([fit.params, fit.bse], [expected.params, expected.bse], 1e-9)


@pytest.mark.parametrize("form", FORMS)
def test_every_form_fits_and_predicts_as_dense(form):
    X, y = make_data()
    given = FORMS[form](X)
    before = pickle.dumps(given)
    table = arrays.table(given)
    assert table.dense_positions.tolist() == [1, 3]
    assert len(table.terms[0].values) == np.count_nonzero(X[:, [0, 2, 4]])
    fit, expected = (gs.GLM(x, y, "poisson", device="cpu").fit() for x in (given, X))
    assert_same(fit, expected)
    assert_allclose(fit.predict(FORMS[form](X[:9])), expected.predict(X[:9]), 1e-9)
    assert_allclose(expected.predict(given), expected.fittedvalues, 1e-9)
    assert pickle.dumps(given) == before or "frame" in form


@pytest.mark.parametrize(
    "X",
    [
        sparse.csr_array(make_data()[0][:, [0, 2, 3]] > 0),
        sparse.coo_array(make_data()[0][:, 0]),
        sparse.csr_array((ROWS, 0)),
    ],
    ids=["booleans", "vector", "no columns"],
)
def test_other_types_and_shapes(X):
    y = make_data()[1]
    assert_same(*(gs.GLM(x, y, "poisson", device="cpu").fit() for x in (X, X.toarray())))


@pytest.mark.parametrize("form", ["csr", "frame"])
def test_nan_is_named_or_dropped(form):
    X, y = make_data()
    X[[0, 7, -1], [2, 1, 4]] = np.nan
    with pytest.raises(ValueError, match=r"NaN in row 0, column 2 \('(x3|c)'\)"):
        gs.GLM(FORMS[form](X), y, "poisson", device="cpu")
    with pytest.warns(gs.DataWarning, match=f"dropped 3 of {ROWS} rows .* row 0, 7, {ROWS - 1}"):
        model = gs.GLM(FORMS[form](X), y, "poisson", missing="drop", device="cpu")
    is_complete = ~np.isnan(X).any(axis=1)
    expected = gs.GLM(X[is_complete], y[is_complete], "poisson", device="cpu").fit()
    assert_same(model.fit(), expected)
    assert_same(pickle.loads(pickle.dumps(model)).fit(), expected)
    weighted = gs.GLM(FORMS[form](X), y, "poisson", freq_weights=is_complete, device="cpu")
    assert_same(weighted.fit(), expected)


@pytest.mark.parametrize("fill", [0.0, 1.0, np.nan])
def test_a_formula_reads_sparse_columns(fill):
    X, y = make_data()
    table = sparse_frame(X, fill).assign(y=y, g=np.resize(list("uvw"), ROWS))
    dense, formula = table.astype(dict.fromkeys("abcde", float)), "y ~ . + a:g + log(1 + c)"
    dense[list("abcde")] = X
    fit, expected = (
        gs.GLM.from_formula(formula, t, "poisson", device="cpu").fit() for t in (table, dense)
    )
    assert_same(fit, expected)
    assert_allclose(fit.predict(table[:5]), expected.predict(dense[:5]), 1e-9)


def test_a_broken_matrix_is_refused():
    X = sparse.csr_array(([1.0, 1.0], [0, 7], [0, 1, 2]), (2, 3))
    with pytest.raises(ValueError, match="X is not a valid sparse matrix"):
        gs.GLM(X, [0, 1], device="cpu")


def test_a_wide_matrix_stays_sparse_in_a_model_and_its_pickle():
    X = sparse.eye_array(50_000, format="csr")
    model = gs.GLM(X, np.arange(50_000) % 2, "binomial", intercept=False, device="cpu")
    assert len(pickled := pickle.dumps(model)) < 4e6
    assert pickle.loads(pickled).log_likelihood(np.zeros(50_000)) == pytest.approx(
        50_000 * np.log(0.5)
    )
