"""The values and gradients of to_jax and to_pytensor, against SciPy's and the model's own."""

import pickle

import jax
import numpy as np
import pandas as pd
import pytensor
import pytensor.tensor as pt
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pytensor.graph.replace import vectorize_graph

import gpustat as gs
from gpustat._glm import storage
from gpustat._glm.autodiff.likelihood import Likelihood
from tests.support import mixed_fits
from tests.support.common import run_python
from tests.support.glm import ALL_ROW_DATA, DEFAULT_KINDS, KINDS, derivatives, policies, simulate

LIKELIHOODS = [
    pytest.param(
        kind, marks=() if kind in [*DEFAULT_KINDS, "gamma-inverse"] else pytest.mark.thorough
    )
    for kind in KINDS
    if not kind.startswith("tweedie")
]
CLOSE = {"rtol": 1e-11, "atol": 1e-10}
PYTHON_MODE = pytensor.compile.Mode("py", "fast_compile")  # no C compiler


@pytest.fixture(autouse=True)
def _float64():
    with jax.enable_x64(True), pytensor.config.change_flags(cxx=""):
        yield


def in_jax(f, *values):
    value, gradients = jax.jit(jax.value_and_grad(f, tuple(range(len(values)))))(*values)
    return [np.asarray(result) for result in (value, *gradients)]


def in_pytensor(f, *values):
    inputs = [pt.tensor(dtype="float64", shape=[None] * np.ndim(value)) for value in values]
    value = f(*inputs)
    return pytensor.function(inputs, [value, *pt.grad(value, inputs)], PYTHON_MODE)(*values)


@pytest.fixture(params=["jax", "pytensor"])
def library(request):
    """The name of the method, and a function that gives a function's value and gradients."""
    return f"to_{request.param}", {"jax": in_jax, "pytensor": in_pytensor}[request.param]


@pytest.fixture
def batches(monkeypatch):
    """The number of vectors in each call of the core."""
    sizes, ask = [], Likelihood._ask_core

    def record(self, vectors, offsets):
        sizes.append(len(vectors))
        return ask(self, vectors, offsets)

    monkeypatch.setattr(Likelihood, "_ask_core", record)
    return sizes


def assert_all_close(actual, expected, **tolerances):
    for one, other in zip(actual, expected, strict=True):
        assert_allclose(one, other, **(tolerances or CLOSE))


def batch_of(problem, count):
    rng, shape = np.random.default_rng(0), problem.row_data["offset"].shape
    params = problem.params * rng.uniform(0.95, 1.05, (count, len(problem.params)))
    return params, rng.uniform(-0.1, 0.1, (count, *shape))


def one_at_a_time(model, params, offsets):
    results = [
        (*model.value_and_grad(vector, offset=offset), model.row_score(vector, offset=offset))
        for vector, offset in zip(params, offsets, strict=True)
    ]
    return [np.array(part) for part in zip(*results, strict=True)]


@pytest.mark.parametrize("kind", LIKELIHOODS)
def test_each_family_has_scipys_value_and_gradients(kind, library):
    method, differentiate = library
    problem = simulate(kind, 70, row_data=ALL_ROW_DATA)
    f, params, offset = (
        getattr(problem.model(), method)(),
        problem.params,
        problem.row_data["offset"],
    )
    value, by_params, by_offset = differentiate(f, params, offset)
    assert_allclose(value, problem.pointwise(params).sum(), **CLOSE)
    assert_allclose(by_params, derivatives(problem.pointwise, params).sum(axis=1), 1e-6, 1e-6)
    shift = np.zeros(offset[0].size)
    by_shift = derivatives(lambda shift: problem.pointwise(params, shift), shift).T
    assert_allclose(by_offset, by_shift.reshape(offset.shape), 1e-6, 1e-6)
    assert_all_close(problem.model().value_and_grad(params), [value, by_params])


@pytest.mark.parametrize(
    ("kind", "classes", "dtype", "count"),
    [
        ("gaussian-identity", 0, "double", 35),
        ("gaussian-identity", 0, "single", 3),
        ("negative_binomial-log", 0, "double", 3),
        ("ordinal-probit", 5, "double", 3),
        ("multinomial-logit", 4, "double", 12),
        ("multinomial-logit", 40, "double", 2),
    ],
)
def test_a_batch_of_offsets_agrees_with_single_calls(
    kind, classes, dtype, count, device, monkeypatch
):
    problem = simulate(kind, 2100, row_data=ALL_ROW_DATA, classes=classes)
    params, offsets = batch_of(problem, count)
    expected = one_at_a_time(problem.model(), params, offsets)
    monkeypatch.setattr(storage, "_chunk_bytes", 30_000)
    model = problem.model(device, dtype=dtype)
    assert model._core.facts()["row_chunks"] > 1 or dtype == "single"
    actual = jax.vmap(jax.value_and_grad(model.to_jax(), (0, 1)))(params, offsets)
    for one, other in zip(jax.tree.leaves(actual), expected, strict=True):
        epsilon = np.finfo(model.dtype).eps
        assert_allclose(one, other, rtol=0, atol=500 * epsilon * np.abs(other).max())


@pytest.mark.parametrize("axes", [(0, 0), (0, None), (None, 0)])
def test_jax_evaluates_a_batch_in_one_call(axes, batches):
    problem = simulate("poisson-log", row_data=ALL_ROW_DATA)
    model, batch = problem.model(), batch_of(problem, 4)
    values = [part if axis == 0 else part[0] for part, axis in zip(batch, axes, strict=True)]
    repeated = [np.broadcast_to(v, part.shape) for v, part in zip(values, batch, strict=True)]
    actual = jax.jit(jax.vmap(jax.value_and_grad(model.to_jax(), (0, 1)), axes))(*values)
    assert_all_close(jax.tree.leaves(actual), one_at_a_time(model, *repeated))
    assert batches == [4]


def test_jax_nests_batches_and_differentiates_forwards(batches):
    problem = simulate("gamma-log", row_data=["offset"])
    model, (params, _) = problem.model(), batch_of(problem, 6)
    f, (values, gradients) = model.to_jax(), model.value_and_grad(params)
    assert_allclose(jax.vmap(jax.vmap(f))(params.reshape(2, 3, -1)).ravel(), values, **CLOSE)
    assert_allclose(jax.grad(lambda p: jax.vmap(f)(p).sum())(params), gradients, **CLOSE)
    assert batches == [6, 6]
    assert_allclose(jax.jacfwd(f)(params[0]), gradients[0], **CLOSE)
    assert f(params[:0]).shape == (0,)


def test_pytensor_evaluates_a_batch_in_one_call(batches):
    problem = simulate("poisson-log", row_data=ALL_ROW_DATA)
    model, (params, offsets) = problem.model(), batch_of(problem, 4)
    vector, offset, matrix = pt.dvector(), pt.dvector(), pt.dmatrix()
    value = model.to_pytensor()(vector, offset)
    outputs = vectorize_graph([value, *pt.grad(value, [vector, offset])], {vector: matrix})
    actual = pytensor.function([matrix, offset], outputs, PYTHON_MODE)(params, offsets[0])
    assert_all_close(actual, one_at_a_time(model, params, offsets[[0] * 4]))
    assert batches == [4]


def test_an_argument_that_a_batch_shares_gets_the_sum_of_its_gradients(library):
    method, differentiate = library
    problem = simulate("poisson-log", row_data=ALL_ROW_DATA)
    model, (params, offsets) = problem.model(), batch_of(problem, 4)
    f = getattr(model, method)()
    values, by_params, by_offset = one_at_a_time(model, params, offsets[[0] * 4])
    actual = differentiate(lambda *inputs: f(*inputs).sum(), params, offsets[0])
    assert_all_close(actual, [values.sum(), by_params, by_offset.sum(axis=0)])


@pytest.mark.parametrize("kind", LIKELIHOODS)
def test_impossible_values_give_minus_infinity_and_spare_the_rest_of_a_batch(kind):
    problem = simulate(kind, 70, row_data=["offset"])
    model, (params, offsets) = problem.model(), batch_of(problem, 7)
    expected = one_at_a_time(model, params[:1], offsets[:1])
    params[1, 0], params[2, -1], params[3], offsets[4, 5] = np.nan, np.inf, 1e308, np.nan
    family, is_impossible = model._predictor.family, [False, *[True] * 4, False, False]
    if family.has_scalar_aux or family.has_cutpoints:
        params[5:, -1], is_impossible[5:] = [params[5, -2] * family.has_cutpoints, -5], [True] * 2
    elif family.restricts_eta:
        params[5, 0], is_impossible[5] = -params[5, 0], True
    f = jax.vmap(jax.value_and_grad(model.to_jax(), (0, 1)))
    values, *gradients = map(np.asarray, jax.tree.leaves(f(params, offsets)))
    assert_array_equal(values == -np.inf, is_impossible)
    assert not any(gradient[is_impossible].any() for gradient in gradients)
    assert_all_close([part[:1] for part in (values, *gradients)], expected)
    is_impossible[4] = False
    assert_array_equal(model.to_jax()(params) == -np.inf, is_impossible)


def test_an_untidy_table(library):
    """The offset may cover the dropped rows, and is not read in those or in weightless ones."""
    method, differentiate = library
    data = policies(100).assign(w=lambda d: np.arange(len(d)) % 5)
    data["age"] = data.age.where(np.arange(len(data)) % 7 > 0)
    with pytest.warns(gs.DataWarning, match="dropped 15"):
        model = gs.GLM.from_formula(
            "claims ~ age + zone", data, "poisson", exposure="years", weights="w", missing="drop"
        )
    f, params, is_kept = getattr(model, method)(), model.fit().params, data.age.notna().to_numpy()
    offset = np.where(is_kept & (data.w > 0), np.linspace(-1, 1, len(data)), np.nan)
    expected = [part[0] for part in one_at_a_time(model, [params], [offset])]
    assert_all_close(differentiate(f, params.to_numpy(), offset[is_kept]), expected)
    *_, scores = differentiate(f, params.to_numpy(), offset)
    assert_allclose(scores[is_kept], expected[-1], **CLOSE)
    assert not scores[~is_kept].any()

    labelled = pd.Series(offset, data.index)
    value, _ = differentiate(lambda x: x + f(params[::-1], labelled), 0.0)
    assert_allclose(value, expected[0], **CLOSE)
    with pytest.raises(ValueError, match="offset has a different pandas index"):
        f(params, labelled.sort_index())
    _, by_scalar = differentiate(lambda x: f(params, x), 0.1)
    assert_allclose(by_scalar, model.row_score(params, offset=0.1).sum(), **CLOSE)


def test_a_pickled_function_gives_the_same_answers(library):
    method, differentiate = library
    problem = simulate("ordinal-logit")
    f = getattr(problem.model(), method)()
    copy = pickle.loads(pickle.dumps(f))
    assert_all_close(differentiate(copy, problem.params), differentiate(f, problem.params))
    assert copy.names == problem.model().names


def test_bad_arguments_are_refused_by_name(library):
    method, _ = library
    f = getattr(gs.GLM([0, 1, 2, 3], [2, 3, 6, 7], "poisson"), method)()
    for params in (1.0, np.ones(3)):
        with pytest.raises(ValueError, match=r"params must have shape \(2,\)"):
            f(params)
    for offset in (np.ones(3), np.ones((4, 1))):
        with pytest.raises(ValueError, match=r"offset must have shape \(4,\)"):
            f(np.ones(2), offset)
    with pytest.raises(TypeError, match="not a column's name"):
        f(np.ones(2), "years")
    with pytest.raises(TypeError, match="complex"):
        f(np.ones(2, complex))
    with pytest.raises(ValueError, match="only a quasi-likelihood"):
        getattr(simulate("tweedie-log").model(), method)()
    with pytest.raises(ValueError, match=f"{method} is not available with absorbed effects"):
        getattr(gs.GLM.from_formula("claims ~ age | agent", policies()), method)()


def test_second_derivatives_are_refused():
    model, params = gs.GLM([0, 1, 2, 3], [2, 3, 6, 7], "poisson"), pt.dvector()
    with pytest.raises(TypeError, match=r"GLM\.hessian has the second"):
        jax.hessian(model.to_jax())(np.ones(2))
    with pytest.raises(TypeError, match=r"GLM\.hessian has the second"):
        pt.grad(pt.grad(model.to_pytensor()(params), params)[0], params)


def test_float32_rounds_only_the_results_and_warns_when_that_matters():
    problem = simulate("bernoulli-logit")
    params = problem.params.astype(np.float32)
    with jax.enable_x64(False):
        actual = in_jax(problem.model().to_jax(), params)
        for one, other in zip(actual, problem.model().value_and_grad(params), strict=True):
            assert_array_equal(one, np.float32(other), strict=True)
        f = problem.model(freq_weights=1000).to_jax()
        with pytest.warns(UserWarning, match="float32.*300,000 observations.*enable_x64"):
            f(params)
    assert f(params).dtype == np.float64


def test_a_missing_library_names_its_extra():
    script = """
        import sys
        sys.modules.update(jax=None, pytensor=None)
        model = gs.GLM([0, 1, 2, 3], [2, 3, 6, 7])
        for method in (model.to_jax, model.to_pytensor):
            try:
                method()
            except ImportError as error:
                print(error)
    """
    printed = run_python(script)
    assert "pip install 'gpustat-cl[jax]'" in printed
    assert "pip install 'gpustat-cl[pytensor]'" in printed


# Mixed models.


def by_rows(model, data, params, effects, offset):
    """Give a mixed model's value and gradients from its fixed part, with effects as an offset."""
    levels = {name: frame.index.get_indexer(data[name]) for name, frame in effects.items()}
    columns = {name: data.assign(Intercept=1.0)[frame.columns] for name, frame in effects.items()}
    for name, frame in effects.items():
        offset = offset + (frame.to_numpy()[levels[name]] * columns[name].to_numpy()).sum(axis=1)
    scores = model.row_score(params, offset=offset)
    by_effects = [
        columns[name].mul(scores, axis=0).groupby(levels[name]).sum().drop(-1, errors="ignore")
        for name in effects
    ]
    return [*model.value_and_grad(params, offset=offset), *by_effects, scores]


@pytest.mark.parametrize("family", ["gaussian", "negative_binomial", "ordinal"])
@pytest.mark.mark_cases("thorough", family=["negative_binomial", "ordinal"])
def test_a_mixed_model_is_conditional_on_its_effects(family, library, device):
    method, differentiate = library
    rng, data = np.random.default_rng(0), policies(200).assign(claims=lambda d: d.claims.clip(0, 3))
    data["w"] = 1.0 * (data.agent != "c")  # so that the model lacks this level
    data["years"] = data.years.where(data.w > 0)
    options = {"family": family, "weights": "w"}
    formula = "claims ~ age + zone"
    model = gs.GLMM(f"{formula} + (years | agent) + (1 | band)", data, **options, device=device)
    fixed = gs.GLM.from_formula(formula, data, **options, device="cpu")
    f = pickle.loads(pickle.dumps(getattr(model, method)()))
    assert f.columns == {"agent": ["Intercept", "years"], "band": ["Intercept"]}
    effects = {
        name: pd.DataFrame(
            rng.normal(0, 0.1, (len(levels), len(f.columns[name]))), levels, f.columns[name]
        )
        for name, levels in f.levels.items()
    }
    params, offset = np.linspace(0.01, 0.6, len(f.names)), rng.normal(0, 0.1, len(data))
    matrices = [frame.to_numpy() for frame in effects.values()]

    def function(params, agent, band, offset=None):
        return f(params, {"band": band[:, 0], "agent": agent}, offset)

    expected = by_rows(fixed, data, params, effects, offset)
    assert_all_close(differentiate(function, params, *matrices, offset), expected)
    expected = by_rows(fixed, data, params, effects, 0)
    assert_all_close(differentiate(function, params, *matrices), expected[:-1])


def test_a_mixed_model_takes_a_fits_effects_and_checks_their_labels(batches):
    fit = mixed_fits.shared_fit(mixed_fits.SLOPES)
    f = gs.GLMM(mixed_fits.SLOPES, mixed_fits.table("sleepstudy")).to_jax()
    sigma, effects = fit.variance_components.estimate["sigma"], fit.random_effects["Subject"]
    params = np.r_[fit.params, sigma]
    expected = -90 * np.log(2 * np.pi * sigma**2) - np.sum(fit.resid_response**2) / (2 * sigma**2)
    assert_allclose(f(params, {"Subject": effects.iloc[:, ::-1]}), expected, **CLOSE)
    values = jax.vmap(f, (None, 0))(params, {"Subject": np.stack([effects, effects * np.nan])})
    assert_allclose(values, [expected, -np.inf], **CLOSE)
    assert batches == [1, 2]
    for bad, error, message in [
        ({"Subject": effects[::-1]}, ValueError, "is not the model's levels"),
        ({"Subject": np.zeros(18)}, ValueError, r"\['Subject'\] must have shape \(18, 2\)"),
        ({"subject": effects}, ValueError, "has 'subject', but the model's groups are 'Subject'"),
        (effects.to_numpy(), TypeError, "must be a dict"),
    ]:
        with pytest.raises(error, match=message):
            f(params, bad)
