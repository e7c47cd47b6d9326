"""``GLM(X, y)`` for a frame that has factors, and what a model with factors keeps and resumes."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import gpustat as gs
from gpustat._glm import storage
from gpustat._glm.sampling import _version_1_target
from tests.support.glm import policies

pl = pytest.importorskip("polars")

COLUMNS = ["age", "zone", "urban", "agent"]
FORMS = {
    "text": lambda X: X,
    "objects": lambda X: X.astype(object),
    "categorical": lambda X: X.astype({"zone": "category", "agent": "category"}),
    "arrow": lambda X: X.convert_dtypes(dtype_backend="pyarrow"),
    "polars": lambda X: pl.from_pandas(X).cast({"agent": pl.Categorical}),
}


@pytest.fixture(autouse=True)
def _on_the_cpu():
    with gs.use_device("cpu"):
        yield


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("form", FORMS)
def test_a_frame_is_coded_as_a_formula_codes_it(form, intercept, tmp_path):
    data = policies()
    formula = f"claims ~ {int(intercept)} + {' + '.join(COLUMNS)}"
    expected = gs.GLM.from_formula(formula, data, "poisson", exposure="years").fit()
    X = FORMS[form](data[COLUMNS])
    model = gs.GLM(X, data.claims, "poisson", intercept=intercept, exposure=data.years)
    fit = pickle.loads(pickle.dumps(model)).fit()
    pd.testing.assert_series_equal(fit.params, expected.params, rtol=1e-10)
    assert fit.fittedvalues.index.equals(data.index)
    fit.save(tmp_path / "fit")
    new = data[:3]
    predicted = gs.load(tmp_path / "fit").predict(
        FORMS[form](new[COLUMNS[::-1]]), exposure=new.years.to_numpy()
    )
    assert_allclose(predicted, expected.fittedvalues[:3], 1e-10)
    with pytest.raises(ValueError, match="zone has the unknown level 'west'"):
        fit.predict(new.assign(zone="west"), exposure=1)


def test_any_names_and_any_outcome_will_do():
    data = policies()
    X = data[COLUMNS].set_axis(["y", "a `b` + 'c'", 7, "C"], axis=1)
    classes = pd.cut(data.claims, [-1, 1, 3, 99], labels=["few", "some", "many"])
    fit = gs.GLM(X, classes, "ordinal").fit()
    expected = gs.GLM.from_formula(f"classes ~ {' + '.join(COLUMNS)}", data, "ordinal").fit()
    assert list(fit.params.index[:5]) == [
        "y",
        "a `b` + 'c'[T.north]",
        "a `b` + 'c'[T.south]",
        "7",
        "C[T.b]",
    ]
    assert_allclose(fit.params, expected.params, 1e-10)
    assert_allclose(fit.predict(X[:2]), expected.predict(data[:2]), 1e-10)
    assert gs.GLM(data.zone, data.claims).names[:3] == [
        "Intercept",
        "zone[T.north]",
        "zone[T.south]",
    ]


def test_bad_rows_are_named():
    data = policies()
    X, y = data[COLUMNS], data.claims
    for column in ("age", "zone"):
        holed = X.assign(**{column: X[column].mask(np.arange(400) == 5)})
        with pytest.raises(ValueError, match=f"has a missing value .* row 5, column '{column}'"):
            gs.GLM(holed, y)
        with pytest.warns(gs.DataWarning, match=f"dropped 1 of 400 rows .* '{column}': row 5"):
            assert gs.GLM(holed, y, missing="drop").nobs == 399
    with pytest.raises(ValueError, match="weight"):
        gs.GLM(X, y, weights=0)
    with pytest.raises(ValueError, match="y has 399 rows, but X has 400"):
        gs.GLM(X, y[1:])
    with pytest.raises(ValueError, match="y has a different pandas index"):
        gs.GLM(X, y.sort_index())
    with pytest.raises(TypeError, match="groups can be a column's name only"):
        gs.GLM(X, y).fit(cov_type="cluster", groups="zone")


FORMULA = "claims ~ age + C(agent, Sum) + zone:age + C(band, Helmert):zone"


def test_the_fingerprint_of_terms_is_that_of_their_dummies(monkeypatch):
    monkeypatch.setattr("gpustat._glm.fingerprint._CHUNK_NUMBERS", 2000)
    data = policies()
    model = gs.GLM.from_formula(FORMULA, data)
    X = model._unpacked_data().table.to_dense()
    expected = gs.GLM(X, data.claims)._fingerprint(5)["X"]
    for other in (model, gs.GLM(sparse.csr_array(X), data.claims)):
        actual = other._fingerprint(5)["X"]
        assert_allclose(actual.weighted, expected.weighted, 1e-12, 1e-10)
        assert_allclose([actual.minimum, actual.maximum], [expected.minimum, expected.maximum])


@pytest.mark.parametrize("min_age", [0, 30])
def test_a_checkpoint_of_version_1_gets_the_dummies_that_it_had(min_age):
    data = policies()
    weights = data.age > min_age
    model = gs.GLM.from_formula("claims ~ age + zone", data, weights=weights)
    dummies = gs.GLM(
        pd.get_dummies(data[["age", "zone"]], drop_first=True), data.claims, weights=weights
    )
    actual, expected = (_version_1_target(m._packed(), "f8").core for m in (model, dummies))
    assert not actual.facts()["has_terms"]
    assert_allclose(actual.standardization(), expected.standardization(), 1e-12)


@pytest.mark.filterwarnings("ignore::gpustat.ConvergenceWarning")
def test_a_checkpoint_tells_one_changed_level(tmp_path):
    data = policies()
    options = {"tune": 5, "chains": 1, "seed": 1, "progress": False, "checkpoint": tmp_path / "run"}
    first, second = (gs.GLM.from_formula("claims ~ agent", data).sample(4, **options) for _ in "ab")
    assert np.array_equal(first.draws, second.draws)
    data.loc[data.index[data.agent == "b"][0], "agent"] = "c"
    with pytest.raises(ValueError, match="X"):
        gs.GLM.from_formula("claims ~ agent", data).sample(4, **options)


def test_dense_columns_stream_from_a_file_beside_factors(tmp_path, monkeypatch):
    monkeypatch.setattr(storage, "_chunk_bytes", 1)
    data = policies()
    np.save(tmp_path / "years.npy", data.years.to_numpy())
    columns = dict(data) | {"years": np.load(tmp_path / "years.npy", "r")}
    expected = gs.GLM.from_formula("claims ~ years + agent", data, "poisson").fit()
    with pytest.warns(gs.StreamingWarning, match=r"X takes 4\.8e-06 GB"):
        model = gs.GLM.from_formula("claims ~ years + agent", columns, "poisson", memory_limit=0)
    assert_allclose(model.fit().params, expected.params, 1e-10)
    assert_allclose(pickle.loads(pickle.dumps(model)).log_likelihood(expected.params), expected.llf)
