"""Every kind of term, against the model that has the same columns as a dense matrix."""

import functools
import pickle
from dataclasses import dataclass

import formulaic
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import gpustat as gs
from gpustat._glm import storage
from tests.support.common import run_python
from tests.support.glm import ALL_ROW_DATA, DEFAULT_KINDS, KINDS, fit_options, simulate

ROWS = 1003
# Each has the two dense columns a and b, so that all share their kernels.
FORMULAS = {
    "treatment": "a + f + b + g",
    "other base": "a + b + C(f, contr.treatment('f3'))",
    "sum": "a + b + C(f, contr.sum) + g",
    "helmert": "a + b + C(f, contr.helmert) + C(g, contr.diff)",
    "polynomial": "a + b + C(f, contr.poly)",
    "two factors": "a + b + f * g",
    "contrasts crossed": "a + b + C(f, contr.sum) * C(g, contr.helmert)",
    "factor by number": "a + b + f + f:x + g:year",
    "spline by factor": "a + b + g + g:bs(x, df=4)",
    "no intercept": "0 + a + b + f + g",
    "mixed": "a + C(g, contr.sum) + b + f + g:x",
}
TERMS = [*FORMULAS, "sparse"]


@functools.cache
def table(rows=ROWS):
    """The numbers are multiples of 1/16, which every precision stores exactly."""
    rng = np.random.default_rng(10)
    data = {name: np.round(16 * rng.uniform(-1.5, 1.5, rows)) / 16 for name in "abx"}
    data["year"] = rng.integers(-20, 21, rows)
    data["f"] = pd.Categorical(rng.choice([f"f{j}" for j in range(6)], rows))
    data["g"] = rng.choice(["low", "mid", "top"], rows, p=[0.2, 0.6, 0.2])
    return pd.DataFrame(data)


def sparse_matrix(rows):
    """Two full columns, among others of very different sizes. Some rows have no other entry."""
    rng = np.random.default_rng(1)
    thin = rng.integers(1, 30, (rows, 12)) * (rng.random((rows, 12)) < 0.08)
    thin = thin * 2.0 ** rng.integers(-12, 0, 12)
    return sparse.csr_array(np.c_[thin[:, :5], table(rows)[["a", "b"]], thin[:, 5:]])


@dataclass
class Pair:
    """Makes the two forms of one model."""

    term: str
    kind: str = "poisson-log"
    rows: int = ROWS
    classes: int = 4

    def __post_init__(self):
        self.problem = simulate(self.kind, self.rows, 0, ALL_ROW_DATA, self.classes)
        self.options = {"link": self.problem.link, **self.problem.row_data}
        if self.problem.family == "tweedie":
            self.options["power"] = 1.5
        if self.problem.classes:
            self.options["classes"] = range(self.classes)

    def with_terms(self, device, **options):
        options = {"family": self.problem.family, "device": device, **self.options, **options}
        if self.term == "sparse":
            model = gs.GLM(sparse_matrix(self.rows), self.problem.y, **options)
        else:
            data = table(self.rows).assign(y=self.problem.y)
            model = gs.GLM.from_formula(f"y ~ {FORMULAS[self.term]}", data, **options)
        assert model._core.terms()
        return model

    def new_rows(self):
        return sparse_matrix(self.rows) if self.term == "sparse" else table(self.rows)

    def dense_x(self):
        if self.term == "sparse":
            return sparse_matrix(self.rows).toarray()
        columns = formulaic.model_matrix(FORMULAS[self.term], table(self.rows))
        return pd.DataFrame(columns).drop(columns="Intercept", errors="ignore").astype(float)

    def dense(self):
        return self.problem.model(X=self.dense_x(), intercept=self.term != "no intercept")


def assert_close(actual, expected, tolerance=1e-9):
    scale = np.nanmax(np.abs(np.asarray(expected)))
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance * scale)


def nearby_points(fit, count):
    params = np.asarray(fit.all_params)
    steps = np.zeros((count, len(params)))
    steps[:, : len(fit.bse)] = np.random.default_rng(2).normal(
        size=(count, len(fit.bse))
    ) * np.asarray(fit.bse)
    return params + 0.05 * steps


def assert_same_passes(model, dense, points, tolerance=1e-9):
    for actual, expected in zip(
        model.value_and_grad(points), dense.value_and_grad(points), strict=True
    ):
        assert_close(actual, expected, tolerance)
    assert_close(model.value_and_grad(points[0])[1], dense.value_and_grad(points[0])[1], tolerance)
    assert_close(model.hessian(points[0]), dense.hessian(points[0]), tolerance)
    assert_close(model.row_score(points[0]), dense.row_score(points[0]), tolerance)


def assert_same_fits(fit, expected):
    assert (fit.names, fit.converged) == (expected.names, expected.converged)
    assert_close(fit.all_params, expected.all_params)
    np.testing.assert_allclose(fit.bse, expected.bse, rtol=1e-9)
    for name in ("llf", "deviance", "scale", "df_resid"):
        np.testing.assert_allclose(getattr(fit, name), getattr(expected, name), rtol=1e-9)


def check_model(pair, device, **options):
    model, dense = pair.with_terms(device, **options), pair.dense()
    fit, expected = model.fit(), dense.fit()
    assert_same_fits(fit, expected)
    assert_same_passes(model, dense, nearby_points(expected, 5))
    assert_close(fit.fittedvalues, expected.fittedvalues)
    return model, dense, fit, expected


@pytest.mark.narrow_simd
@pytest.mark.parametrize("term", TERMS)
def test_every_term_gives_the_dense_results(device, term, tmp_path):
    pair = Pair(term)
    model, dense, fit, expected = check_model(pair, device)
    assert_close(fit.leverage, expected.leverage)
    for options in fit_options(model, np.arange(ROWS) % 100):
        assert_same_fits(model.fit(tol=1e-10, **options), dense.fit(tol=1e-10, **options))
    assert_same_fits(model.fit(penalty=0.1), dense.fit(penalty=0.1))

    fit.save(tmp_path / "fit.gpustat")
    arguments = {"offset": 0, "exposure": 1, "interval": "confidence"}
    assert_close(
        gs.load(tmp_path / "fit.gpustat").predict(pair.new_rows(), **arguments),
        expected.predict(pair.dense_x(), **arguments),
    )
    unpickled = pickle.loads(pickle.dumps(model))
    assert unpickled._core.terms()
    np.testing.assert_array_equal(unpickled.fit().params, fit.params)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("term", TERMS)
def test_every_term_with_every_link(term, kind):
    if term == "no intercept" and kind.startswith("ordinal"):
        pytest.skip("cutpoints always act as an intercept")
    check_model(Pair(term, kind), "cpu")


@pytest.mark.parametrize("kind", DEFAULT_KINDS)
def test_every_family_on_opencl(opencl_device, kind):
    check_model(Pair("mixed", kind), opencl_device)


def test_more_classes_than_one_kernel_takes(device):
    check_model(Pair("treatment", "multinomial-logit", classes=10), device)


@pytest.mark.mark_cases("no_float64", precision=["single"])
@pytest.mark.parametrize("precision", ["single", "half"])
@pytest.mark.parametrize("term", ["mixed", "sparse"])
def test_lower_precisions(device, term, precision):
    pair = Pair(term)
    model, dense = pair.with_terms(device, dtype=precision), pair.dense()
    fit, expected = model.fit(), dense.fit()
    np.testing.assert_array_less(np.abs(fit.params - expected.params), 1e-3 * expected.bse)
    np.testing.assert_allclose(fit.bse, expected.bse, rtol=1e-4)
    assert_same_passes(model, dense, nearby_points(expected, 5), 1e-3)


@pytest.mark.parametrize("columns", [0, 49])
def test_terms_beside_no_dense_columns_and_beside_many(device, columns):
    rng = np.random.default_rng(3)
    X = pd.DataFrame(rng.normal(size=(ROWS, columns))).add_prefix("x").assign(f=table()["f"])
    y = rng.poisson(2, ROWS)
    model = gs.GLM(X, y, "poisson", device=device)
    dense = gs.GLM(pd.get_dummies(X, drop_first=True), y, "poisson", device="cpu")
    assert model._core.terms()
    assert_same_passes(model, dense, nearby_points(dense.fit(), 21))


@pytest.mark.narrow_simd
def test_leverage_with_many_columns(device):
    rng = np.random.default_rng(4)
    data = table().assign(y=rng.normal(size=ROWS), h=pd.Categorical(rng.integers(0, 45, ROWS)))
    formula = "a + b + h + h:x + g:bs(year, df=5)"
    X = formulaic.model_matrix(formula, data).to_numpy(float)
    fit = gs.GLM.from_formula(f"y ~ {formula}", data, device=device).fit()
    assert_close(fit.leverage, np.square(np.linalg.qr(X)[0]).sum(axis=1))


@pytest.mark.no_asan
@pytest.mark.parametrize("term", ["mixed", "sparse"])
def test_levels_of_many_rows_are_summed_in_pieces(device, term):
    check_model(Pair(term, rows=70_001), device)


@pytest.mark.parametrize("term", ["mixed", "sparse"])
def test_chunks_and_streaming(device, term, monkeypatch):
    monkeypatch.setattr(storage, "_chunk_bytes", 16_000)
    pair = Pair(term)
    model, dense, fit, _ = check_model(pair, device)
    assert model._core.facts()["row_chunks"] > 3
    options = {"cov_type": "cluster", "groups": np.arange(ROWS) % 100}
    assert_same_fits(model.fit(**options), dense.fit(**options))
    if device.spec != "cpu":
        with pytest.warns(gs.StreamingWarning):
            streaming = pair.with_terms(device, memory_limit=0)
        np.testing.assert_array_equal(streaming.fit().params, fit.params)


@pytest.mark.parametrize("term", TERMS)
def test_the_default_priors_are_the_dense_model_s(term):
    pair = Pair(term)
    actual, expected = (
        m._core.default_priors(False) for m in (pair.with_terms("cpu"), pair.dense())
    )
    np.testing.assert_allclose(actual, expected, rtol=1e-12)


@pytest.mark.parametrize("term", ["mixed", "sparse"])
def test_sampling_finds_the_dense_posterior(device, term):
    pair = Pair(term)
    actual, expected = (
        model.sample(500, seed=1, progress=False).draws.reshape(2000, -1)
        for model in (pair.with_terms(device), pair.dense())
    )
    sd = expected.std(axis=0)
    # Four Monte Carlo errors of a difference, if each run has 1,000 effective draws.
    np.testing.assert_array_less(np.abs(actual.mean(axis=0) - expected.mean(axis=0)), 0.18 * sd)
    np.testing.assert_allclose(actual.std(axis=0), sd, rtol=0.18)


def misaligned_copy(obj):
    """Copy an object as Dask may, with each array at an odd address."""
    buffers = []
    pickled = pickle.dumps(obj, 5, buffer_callback=buffers.append)
    shifted = (memoryview(bytearray(b"0" + buffer.raw()))[1:] for buffer in buffers)
    return pickle.loads(pickled, buffers=shifted)


@pytest.mark.parametrize("formula", ["a + C(g, contr.sum) + f:x", "a + g | f", None])
def test_arrays_need_not_be_aligned(formula):
    data = table().assign(y=np.random.default_rng(5).poisson(2, ROWS))
    new = data if formula else sparse_matrix(ROWS)
    if formula:
        model = gs.GLM.from_formula(f"y ~ {formula}", data, "poisson", device="cpu")
    else:
        model = gs.GLM(new, data.y, "poisson", device="cpu")
    options = {"cov_type": "CRV1", "groups": data.year.to_numpy()}
    fit = model.fit(**options)
    copy, interval = misaligned_copy(fit), None if "|" in str(formula) else "confidence"
    assert_close(
        copy.predict(misaligned_copy(new), interval=interval), fit.predict(new, interval=interval)
    )
    assert_close(copy.resid_pearson, fit.resid_pearson)
    assert_close(copy.cov_params(), fit.cov_params())
    assert_close(copy.model.fit(**misaligned_copy(options)).bse, fit.bse)


def all_bits(device):
    results = []
    for term in ("mixed", "sparse"):
        model = Pair(term, rows=70_001).with_terms(device)
        fit = model.fit(cov_type="cluster", groups=np.arange(70_001) % 100)
        points = nearby_points(fit, 3)
        results += [fit.params, fit.bse, *model.value_and_grad(points), model.hessian(points[0])]
    return b"".join(np.asarray(result).tobytes() for result in results).hex()


@pytest.mark.no_asan
def test_the_same_bits_on_each_run(device):
    assert all_bits(device) == all_bits(device)


@pytest.mark.no_asan
def test_the_same_bits_at_any_thread_count():
    script = "from tests.glm.test_terms import all_bits; print(all_bits('cpu'))"
    assert run_python(script, GPUSTAT_NUM_THREADS="7").strip() == all_bits("cpu")
