"""Each family's likelihood and derivatives, against SciPy and mpmath."""

import mpmath
import numpy as np
import pytest

import gpustat as gs
from tests.support.glm import ALL_ROW_DATA, DEFAULT_KINDS, KINDS, POWER, derivatives, simulate

# Fourth-order differences at a step of 1e-3 are good to about 1e-10 of the largest derivative.
DIFFERENCES = 1e-9


def assert_close(actual, expected, tolerance):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * np.abs(expected).max())


@pytest.mark.parametrize("kind", KINDS)
def test_values_and_derivatives_with_all_row_data(device, kind):
    problem = simulate(kind, row_data=ALL_ROW_DATA)
    model, params = problem.model(device), problem.params
    value, gradient = model.value_and_grad(params)
    assert value == pytest.approx(problem.pointwise(params).sum(), rel=1e-13)
    assert_close(gradient, derivatives(lambda p: problem.pointwise(p).sum(), params), DIFFERENCES)
    hessian = derivatives(lambda p: model.value_and_grad(p)[1], params)
    assert_close(model.hessian(params), hessian, DIFFERENCES)

    no_shift = np.zeros(problem.classes - 1 if problem.family == "multinomial" else 1)
    scores = derivatives(lambda shift: problem.pointwise(params, shift), no_shift)
    assert_close(model.row_score(params), scores.T.squeeze(), DIFFERENCES)
    if problem.family != "tweedie":
        assert_close(model.pointwise(params), problem.pointwise(params), 1e-13)


def assert_matches_the_cpu(problem, device, precision, counts=(1, 5)):
    """The CPU's double is checked above. A row's terms lose a few roundings of their own size."""
    scatter = np.random.default_rng(1).uniform(0.99, 1.01, (max(counts), len(problem.params)))
    batch, exact = problem.params * scatter, problem.model()
    model = problem.model(device, dtype=precision)
    tolerance = 64 * np.finfo("f8" if precision == "double" else "f4").eps
    hessian = exact.hessian(batch[0])
    for count in counts:
        values, gradients = model.value_and_grad(batch[:count])
        expected = [exact.value_and_grad(params) for params in batch[:count]]
        np.testing.assert_allclose(values, [value for value, _ in expected], rtol=tolerance)
        size = tolerance * np.abs(hessian).max()  # what the rounding of eta does to a gradient
        np.testing.assert_allclose(gradients, [g for _, g in expected], rtol=0, atol=size)
    return model, batch[0], hessian, tolerance


@pytest.mark.mark_cases(
    "no_float64", kind=["negative_binomial-log", "multinomial-logit", "ordinal-probit"]
)
@pytest.mark.parametrize("kind", KINDS)
def test_single_precision(device, kind):
    assert_matches_the_cpu(simulate(kind, row_data=ALL_ROW_DATA), device, "single")


@pytest.mark.parametrize(
    ("kind", "columns", "classes", "precision"),
    [
        ("negative_binomial-log", 49, 0, "double"),
        ("binomial-logit", 2049, 0, "single"),
        ("ordinal-logit", 49, 5, "half"),
        ("ordinal-probit", 3, 20, "double"),
        ("ordinal-logit", 2049, 3, "double"),
        ("multinomial-logit", 0, 2, "double"),
        ("multinomial-logit", 20, 5, "half"),
        ("multinomial-logit", 21, 5, "single"),
        ("multinomial-logit", 70, 9, "double"),
        ("multinomial-logit", 1100, 3, "double"),
        ("multinomial-logit", 3, 10, "double"),
        ("multinomial-logit", 3, 70, "single"),
    ],
)
def test_many_columns_or_classes(device, kind, columns, classes, precision):
    problem = simulate(kind, 333, columns, ALL_ROW_DATA, classes)
    value = problem.model().log_likelihood(problem.params)
    assert value == pytest.approx(problem.pointwise(problem.params).sum(), rel=1e-13)
    model, params, hessian, tolerance = assert_matches_the_cpu(problem, device, precision)
    if columns < 100:
        assert_close(model.hessian(params), hessian, tolerance)
        assert_close(model.row_score(params), problem.model().row_score(params), tolerance)


def mp_probabilities(link, eta):
    """Return the probabilities of a success and of a failure."""
    if link == "cloglog":
        return -mpmath.expm1(-mpmath.exp(eta)), mpmath.exp(-mpmath.exp(eta))
    if link == "log":
        return mpmath.exp(eta), -mpmath.expm1(eta)
    below = mpmath.ncdf if link == "probit" else mpmath.sigmoid
    return below(eta), below(-eta)


def mp_row(family, link, y, trials, eta, *aux):
    log, gamma = mpmath.log, mpmath.loggamma
    if family == "binomial":
        ways = gamma(trials + 1) - gamma(y + 1) - gamma(trials - y + 1)
        success, failure = mp_probabilities(link, eta)
        return ways + y * log(success) + (trials - y) * log(failure)
    if family == "ordinal":  # the middle of three classes, with eta as an offset
        (a, not_a), (b, not_b) = (mp_probabilities(link, cut - eta) for cut in aux)
        return log(b - a if eta > 0 else not_a - not_b)
    mean = {"log": mpmath.exp(eta), "identity": eta, "inverse": 1 / eta}[link]
    if family == "poisson":
        return y * log(mean) - mean - gamma(y + 1)
    if family == "tweedie":
        a, b = mpmath.mpf(1 - POWER), mpmath.mpf(2 - POWER)
        return y * mean**a / a - mean**b / b - y**b / (a * b)
    [shape] = aux
    if family == "gamma":
        return shape * (log(shape * y / mean) - y / mean) - log(y) - gamma(shape)
    ways = gamma(y + shape) - gamma(shape) - gamma(y + 1)
    return ways + y * log(mean / (mean + shape)) - shape * mpmath.log1p(mean / shape)


BIG = 10**8
# family, link, y, trials, eta, auxiliary parameters, and the accuracy lost by rounding eta
EXTREMES = [
    *[
        ("binomial", link, y, trials, eta, (), 1)
        for link in ("logit", "probit")
        for y, trials in [(0, 1), (1, 1), (3, 7)]
        for eta in (-800, -30, 8.5, 800)
    ],
    *[("binomial", "cloglog", y, 7, eta, (), 1) for y in (3, 7) for eta in (-800, -20, -1, 2, 5)],
    *[("binomial", "log", 3, 7, eta, (), 1) for eta in (-800, -1e-9)],
    ("binomial", "logit", BIG // 2, BIG, 3e-4, (), 1e4),
    ("binomial", "probit", 3, BIG, -5, (), 10),
    ("poisson", "log", 3, None, -800, (), 1),
    ("poisson", "log", BIG, None, np.log(BIG + 30_000), (), 1e5),
    ("poisson", "identity", BIG, None, BIG + 30_000, (), 1e4),
    *[("negative_binomial", "log", 3, None, eta, (0.5,), 1) for eta in (-800, 800)],
    *[("negative_binomial", "log", y, None, 1.5, (1e8,), 1) for y in (0, 9)],
    ("negative_binomial", "log", BIG, None, np.log(BIG + 30_000), (1e8,), 1e5),
    ("negative_binomial", "log", BIG, None, 18, (1e-3,), 100),
    ("gamma", "log", 2, None, 800, (3,), 1),
    ("gamma", "log", 2, None, np.log(2.0005), (1e8,), 1e4),
    ("gamma", "inverse", 1e-200, None, 3e199, (1e-3,), 1),
    *[("tweedie", "log", y, None, eta, (), 10) for y in (0, 2) for eta in (-800, 800)],
    *[
        ("ordinal", link, 1, None, eta, (0.5, 0.5 + gap), 1)
        for link in ("logit", "probit")
        for eta in (-800, -3, 0.25, 9, 800)
        for gap in (2**-40, 2**-9, 2**-8, 2)
    ],
]


@pytest.mark.parametrize("family", sorted({case[0] for case in EXTREMES}))
def test_extreme_rows_keep_their_relative_accuracy(device, family):
    for case in EXTREMES:
        case_family, link, y, trials, eta, aux, loss = case
        if case_family != family:
            continue
        options = {"ordinal": {"classes": [0, 1, 2]}, "tweedie": {"power": POWER}}.get(family, {})
        options |= {"link": link, "trials": None if trials == 1 else trials, "device": device}
        model = gs.GLM(np.empty((1, 0)), [y], family, intercept=False, offset=[eta], **options)
        value, gradient = model.value_and_grad(aux)
        with mpmath.workdps(400):
            point = [mpmath.mpf(float(v)) for v in (eta, *aux)]

            def row(*arguments, case=case):
                return mp_row(*case[:2], mpmath.mpf(case[2]), case[3], *arguments)

            steps = [v * mpmath.mpf("1e-40") for v in point]
            exact = [row(*point)] + [
                (row(*(point + step)) - row(*(point - step))) / (2 * sum(step))
                for step in np.diag(steps)
            ]
        actual = [value, model.row_score(aux)[0], *gradient]
        expected = [float(v) for v in exact]
        # A lower cutpoint's derivative is what the other two leave, so it has their rounding.
        floor = np.finfo(float).eps * 4 * max(map(abs, expected[1:])) * (family == "ordinal")
        np.testing.assert_allclose(actual, expected, 1e-12 * loss, floor, err_msg=str(case))


@pytest.mark.parametrize("kind", ["bernoulli-log", "poisson-identity", "gamma-inverse"])
def test_an_impossible_mean_has_no_likelihood(device, kind):
    problem = simulate(kind)
    params = problem.params * np.r_[-1, np.ones(len(problem.params) - 1)]
    assert problem.model(device).log_likelihood(params) == -np.inf


@pytest.mark.parametrize("kind", DEFAULT_KINDS)
def test_an_offset_argument_keeps_the_exposure(kind):
    problem = simulate(kind, row_data=ALL_ROW_DATA)
    other = problem.model(offset=-problem.row_data["offset"])
    actual = other.value_and_grad(problem.params, offset=problem.row_data["offset"])
    np.testing.assert_array_equal(
        np.hstack(actual), np.hstack(problem.model().value_and_grad(problem.params))
    )


def test_names_of_parameters():
    def names(family, y=(1, 2, 1), X=None, **options):
        return gs.GLM([1, 2, 4] if X is None else X, y, family, **options).names

    assert names("gaussian") == ["Intercept", "x1", "sigma"]
    assert names("gamma") == names("negative_binomial") == ["Intercept", "x1", "shape"]
    assert names("tweedie", power=1.5) == names("poisson") == ["Intercept", "x1"]
    assert names("multinomial", ["c", "a", "b"]) == ["b:Intercept", "b:x1", "c:Intercept", "c:x1"]
    assert names("ordinal", [10, 9, 2]) == ["x1", "2|9", "9|10"]
    assert names("ordinal", classes=[2, 1, 0]) == ["x1", "2|1", "1|0"]


@pytest.mark.parametrize(
    ("kind", "last", "message"),
    [
        ("gaussian-identity", 0, "a sigma above 0"),
        ("gamma-log", -1, "a shape above 0"),
        ("ordinal-logit", -5, "cutpoints that rise"),
    ],
)
def test_impossible_parameters_are_refused(kind, last, message):
    problem = simulate(kind)
    for method in ("log_likelihood", "hessian", "pointwise", "row_score"):
        with pytest.raises(ValueError, match=message):
            getattr(problem.model(), method)(np.r_[problem.params[:-1], last])


def test_tweedie_has_no_likelihood():
    problem = simulate("tweedie-log")
    model = problem.model()
    for method in (model.log_likelihood, model.pointwise):
        with pytest.raises(ValueError, match="only a quasi-likelihood"):
            method(problem.params)
    with pytest.raises(ValueError, match="no posterior"):
        model.sample()


@pytest.mark.parametrize("kind", ["gamma-log", "negative_binomial-log"])
@pytest.mark.parametrize("shape", [1e-3, 2.5, 1e8])
def test_many_distinct_weights_or_counts_lose_no_digits(kind, shape):
    """The whole model condenses their terms, while its small subsets sum them directly."""
    rng = np.random.default_rng(0)
    spread = np.exp(rng.uniform(-2, 12, 6000))
    mild = rng.gamma(2, size=6000)
    y, weights = (mild, spread / 100) if kind == "gamma-log" else (spread // 1, mild)

    def totals(rows):
        row_data = {"weights": weights[rows], "offset": np.log(y[rows] + 1e-6), "device": "cpu"}
        model = gs.GLM(np.empty((6000, 0))[rows], y[rows], kind.split("-")[0], **row_data)
        value, gradient = model.value_and_grad([0, shape])
        return value, gradient[1], model.hessian([0, shape])[1, 1]

    parts = np.array([totals(rows) for rows in np.arange(6000).reshape(20, -1)])
    gaps = np.abs(totals(slice(None)) - parts.sum(axis=0))
    np.testing.assert_array_less(gaps, 1e-12 * np.abs(parts).sum(axis=0))
