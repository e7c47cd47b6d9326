"""The core's absorbed effects: the screening of groups, the rank, the solver and the fit."""

import itertools
from dataclasses import dataclass
from functools import partial

import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.linalg import splu

import gpustat as gs
from gpustat import _core
from gpustat._glm import storage
from gpustat._glm.r_families import find_family
from tests.support.common import run_python
from tests.support.glm import ALL_ROW_DATA, KINDS, simulate

MODULUS = 2**31 - 1
COUNTED, SINGLETON, SET_ASIDE, INACTIVE = range(4)
ONE_PREDICTOR = [kind for kind in KINDS if not kind.startswith("multinomial")]

close = partial(np.testing.assert_allclose, rtol=1e-9, atol=1e-11)


def as_codes(factors):
    codes = tuple(np.ascontiguousarray(factor, np.int32) for factor in factors)
    return codes, tuple(int(factor.max()) + 1 for factor in codes)


def dummies(*factors):
    codes, levels = as_codes(factors)
    return np.hstack([np.eye(count)[factor] for factor, count in zip(codes, levels, strict=True)])


def absorb(X, y, factors, family="gaussian", device="cpu", **options):
    return absorb_model(gs.GLM(X, y, family, intercept=False, device=device, **options), factors)


def absorb_model(model, factors):
    return _core.fit_absorbed(model._core, *as_codes(factors), tol=1e-8, max_iter=100)


def by_row(tables, factors):
    return sum(table[factor] for table, factor in zip(tables, factors, strict=True))


def covariance(root, count):
    return (root @ root.T)[:count, :count]


def sandwich(estimate, count, *groups):
    return covariance(_core.absorbed_sandwich(estimate["scores"], *groups), count)


def crossed(rows, *levels, seed=1):
    rng = np.random.default_rng(seed)
    return [rng.integers(0, count, rows) for count in levels]


def assert_equals_dummies(problem, factors, device):
    """Compare with the dense fit on a full-rank set of dummies."""
    Z = np.hstack([dummies(factor)[:, 1:] for factor in factors])
    dense = problem.model(X=np.hstack([problem.X, Z]))
    first, count = int(not problem.classes), problem.X.shape[1]
    slopes = slice(first, first + count)
    fit = dense.fit(scale=1) if dense._predictor.family.has_dispersion else dense.fit()
    e = absorb_model(problem.model(device, intercept=False), factors)

    assert (e["outcome"], e["edf"]) == (_core.CONVERGED, fit.nobs - fit.df_resid)
    close(e["params"][:count], np.asarray(fit.params)[slopes])
    close(covariance(e["root"], count), np.asarray(fit.cov_params())[slopes, slopes])
    close(e["deviance"], fit.deviance)
    all_params = np.asarray(fit.all_params)
    eta = problem.X @ e["params"][:count] + by_row(e["effects"], factors)
    expected = np.hstack([problem.X, Z]) @ all_params[first : first + count + Z.shape[1]]
    if problem.classes:
        cutpoints = all_params[count + Z.shape[1] :]
        close(eta, expected - cutpoints[0], atol=1e-9)
        close(e["params"][count:], cutpoints - cutpoints[0])
    else:
        close(eta, expected + all_params[0], atol=1e-9)
        close(e["params"][count:], all_params[1 + count + Z.shape[1] :])
        close(e["pearson"], dense._core.pearson(all_params))
    plain = dense._core.fit(tol=1e-8, max_iter=100)
    close(e["llf"], plain["llf"])

    others = crossed(len(eta), 40, seed=2)[0].astype(np.int32)
    absorbed = [(factor, [k]) for k, factor in enumerate(factors[:2])]
    for groups, arguments in [(None, [None]), (others, [others, 45]), *absorbed]:
        if groups is None:
            root = dense._core.fit(tol=1e-8, max_iter=100, is_robust=True)["root"]
        else:
            root, _ = _core.cluster_sandwich(
                dense._core, plain["params"], plain["root"], groups.astype(np.int64)
            )
        close(sandwich(e, count, *arguments), (root @ root.T)[slopes, slopes])


@pytest.mark.parametrize("row_data", [(), ALL_ROW_DATA], ids=["plain", "row data"])
@pytest.mark.parametrize("kind", ONE_PREDICTOR)
def test_every_family_equals_dummies(kind, row_data):
    problem = simulate(kind, rows=1501, row_data=row_data)
    assert_equals_dummies(problem, crossed(1501, 5, 11, 3), "cpu")


@pytest.mark.parametrize("kind", ["gaussian-identity", "binomial-probit", "ordinal-logit"])
def test_opencl_equals_dummies(opencl_device, kind):
    problem = simulate(kind, rows=1501, columns=17, row_data=ALL_ROW_DATA)
    assert_equals_dummies(problem, crossed(1501, 5, 11, 3), opencl_device)


@pytest.mark.parametrize("columns", [0, 2])
@pytest.mark.parametrize("kind", ["gaussian-identity", "negative_binomial-log", "ordinal-probit"])
def test_one_factor_and_no_columns(kind, columns):
    assert_equals_dummies(simulate(kind, rows=600, columns=columns), crossed(600, 7), "cpu")


@pytest.mark.no_float64
@pytest.mark.parametrize("dtype", ["single", "half"])
@pytest.mark.parametrize("kind", ["gaussian-identity", "ordinal-logit"])
def test_lower_precisions(device, kind, dtype):
    problem, factors = simulate(kind, rows=2000, row_data=ALL_ROW_DATA), crossed(2000, 30, 8)
    if not problem.classes:
        problem.y = 1000 + 50 * problem.y
    problem.X = np.column_stack([problem.X, problem.X[:, 0] + factors[1] / 8])
    exact = absorb_model(problem.model(intercept=False), factors)
    e = absorb_model(problem.model(device, intercept=False, dtype=dtype), factors)
    assert e["outcome"] == _core.CONVERGED
    np.testing.assert_array_equal(e["coef_status"], exact["coef_status"])
    assert e["coef_status"][3] == _core.COEF_ALIASED
    near = partial(np.testing.assert_allclose, rtol=1e-4, atol=1e-5)
    for name in ("params", "errors", "llf", "deviance"):
        near(e[name], exact[name], err_msg=name)
    near(by_row(e["effects"], factors), by_row(exact["effects"], factors), atol=1e-4)
    near(sandwich(e, 3, 0), sandwich(exact, 3, 0), rtol=1e-3)


def test_terms_chunks_and_streaming(device, monkeypatch, tmp_path):
    problem, factors = simulate("binomial-probit", rows=3001), crossed(3001, 40, 6)
    zone = crossed(3001, 20, seed=3)[0]
    X = np.hstack([problem.X[:, :1], dummies(zone)[:, 1:], problem.X[:, 1:]])
    expected = absorb_model(problem.model(X=X, intercept=False), factors)
    monkeypatch.setattr(storage, "_chunk_bytes", 8000)
    np.save(tmp_path / "x.npy", X)
    with pytest.warns(gs.StreamingWarning):
        streamed = problem.model(
            device,
            X=np.load(tmp_path / "x.npy", mmap_mode="r"),
            intercept=False,
            memory_limit=device.memory_stats()["in_use"] + 40_000,
        )
    for model in (problem.model(device, X=sparse.csr_array(X), intercept=False), streamed):
        assert model._core.facts()["row_chunks"] > 3
        e = absorb_model(model, factors)
        close(e["params"], expected["params"])
        close(sandwich(e, 22, 1), sandwich(expected, 22, 1))


def chain(firms, stayers=2, years=0):
    """Firms in a row. Each has workers who stay for two rows, and one who moves to the next."""
    staying = np.repeat(np.arange(firms), 2 * stayers)
    firm = np.r_[staying, np.column_stack([np.arange(firms - 1), np.arange(1, firms)]).ravel()]
    worker = np.arange(len(firm)) // 2
    return [worker, firm, *crossed(len(firm), years)] if years else [worker, firm]


def grid(edge):
    """Firms on a square, with a worker between each pair of neighbours."""
    firms = np.arange(edge * edge).reshape(edge, edge)
    pairs = [(firms[:-1], firms[1:]), (firms[:, :-1], firms[:, 1:])]
    firm = np.concatenate([np.stack(pair, axis=-1).ravel() for pair in pairs])
    return [np.arange(len(firm)) // 2, firm]


def two_markets():
    """Two well connected markets, joined by one worker."""
    worker, firm = np.arange(20_000) // 5, crossed(20_000, 100)[0]
    firm[10_001:] += 100
    return [worker, firm]


def sparse_market():
    """Few workers move, so the graph has a well connected core and many hanging trees."""
    rng, later = np.random.default_rng(4), np.arange(1, 2500)
    tree = np.column_stack([later, (rng.random(len(later)) * later).astype(int)])
    firm = np.vstack([tree, rng.integers(0, 2500, (3000, 2))]).ravel()
    return [np.arange(len(firm)) // 2, firm]


def residualise(columns, factors, weights):
    """Project out one connected set of factors by sparse LU, with iterative refinement."""
    blocks = [sparse.eye_array(f.max() + 1, format="csr")[f] for f in factors]
    Z = sparse.hstack([blocks[0], *(block[:, 1:] for block in blocks[1:])], format="csc")
    solver = splu(
        (Z.T @ (Z * weights[:, None])).tocsc(), permc_spec="MMD_AT_PLUS_A", diag_pivot_thresh=0
    )
    for _ in range(3):
        columns = columns - Z @ solver.solve(Z.T @ (weights[:, None] * columns))
    return columns


WEAK_PANELS = {
    "chain": partial(chain, 2000),
    "chain with years": partial(chain, 2000, years=5),
    "long chain": partial(chain, 30_000, stayers=1),
    "grid": partial(grid, 130),
    "two markets": two_markets,
    "sparse market": sparse_market,
}


def assert_solves_weak_panel(name, family, device):
    factors, rng = WEAK_PANELS[name](), np.random.default_rng(0)
    rows, firm = len(factors[0]), factors[1]
    X = rng.normal(size=(rows, 2)) + np.column_stack([firm / 100, np.sin(firm)])
    y = 1.0 + rng.poisson(np.exp(2 + 0.2 * X[:, 1] + np.cos(firm / 50)))
    e = absorb(X, y, factors, family, device)
    assert (e["outcome"], e["is_rank_exact"], e["components"]) == (_core.CONVERGED, True, 1)
    assert e["rank"] == sum(factor.max() for factor in factors) + 1

    # One exact Newton step from the fit must go nowhere.
    eta = X @ e["params"][:2] + by_row(e["effects"], factors)
    mean, weights = (eta, np.ones(rows)) if family == "gaussian" else (np.exp(eta), np.exp(eta))
    working = (y - mean) / weights
    columns = residualise(np.column_stack([X, working]), factors, weights)
    within = columns[:, :2]
    bread = np.linalg.inv(within.T @ (weights[:, None] * within))
    step = bread @ within.T @ (y - mean)
    close(step, 0)
    close(working - columns[:, 2] + within @ step, 0, atol=1e-9)
    close(covariance(e["root"], 2), bread, atol=1e-16)
    scores = within * (y - mean)[:, None] @ bread
    close(sandwich(e, 2, None), scores.T @ scores, atol=1e-16)
    return e["solver_iterations"]


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
@pytest.mark.parametrize("name", WEAK_PANELS)
def test_weakly_connected_panels(name, family):
    iterations = assert_solves_weak_panel(name, family, "cpu")
    assert iterations < (250 if family == "gaussian" else 700)


def test_extra_null_vectors_do_not_slow_the_solver():
    rng = np.random.default_rng(0)
    exporter, importer, year = np.indices((40, 40, 30)).reshape(3, -1)[:, rng.random(48_000) < 0.7]
    factors = [40 * exporter + importer, 30 * exporter + year, 30 * importer + year]
    e = absorb(rng.normal(size=(len(year), 1)), rng.normal(size=len(year)), factors)
    assert e["rank"] == 40 * 40 + 2 * 40 * 30 - (2 * 40 + 30 - 1)
    assert e["solver_iterations"] < 45


def test_a_rank_that_is_only_a_bound():
    factors, rng = crossed(30_000, 9000, 8000, 7000), np.random.default_rng(0)
    y = rng.normal(size=30_000)
    e = absorb(np.empty((30_000, 0)), y, factors)
    assert (e["outcome"], e["is_rank_exact"]) == (_core.CONVERGED, False)
    for factor in factors:
        close(np.bincount(factor, y - by_row(e["effects"], factors)), 0, atol=1e-9)


def test_weakly_connected_panel_on_opencl(opencl_device):
    assert_solves_weak_panel("chain with years", "gaussian", opencl_device)


def structures():
    rng = np.random.default_rng(5)
    firm, year, age, other = crossed(400, 12, 6, 9, 7)
    exporter, importer, time = np.indices((6, 7, 4)).reshape(3, -1)[:, rng.random(168) < 0.8]
    yield [firm, year, 6 * firm + year]
    yield [firm // 4, firm, year, firm]
    yield [age, year, year - age + 8]
    yield [age, year, year - age + 8, firm, age + other]
    yield [7 * exporter + importer, 4 * exporter + time, 4 * importer + time]
    yield [firm + 12 * (year > 2), year, 2 * age]
    for count, rows in itertools.product([2, 3, 4, 5], [20, 45, 70, 150]):
        yield crossed(rows, *rng.integers(8, 25, count), seed=rows + count)


@pytest.mark.parametrize("factors", list(structures()))
def test_rank_and_estimable_combinations(factors):
    rng, Z = np.random.default_rng(0), dummies(*factors)
    y = rng.normal(size=len(Z))
    e = absorb(np.empty((len(Z), 0)), y, factors)
    assert (e["rank"], e["is_rank_exact"]) == (np.linalg.matrix_rank(Z), True)
    close(by_row(e["effects"], factors), Z @ np.linalg.lstsq(Z, y)[0], atol=1e-9)
    is_used = Z.any(axis=0)
    np.testing.assert_array_equal(np.isnan(np.concatenate(e["effects"])), ~is_used)
    graph = Z[:, is_used].T @ Z[:, is_used]
    assert e["components"] == sparse.csgraph.connected_components(graph)[0]

    # Rows of the data with one level swapped are often estimable, and often not.
    new = [np.tile(factor, len(factors)) for factor in factors]
    for k, factor in enumerate(new):
        factor[k * len(Z) : (k + 1) * len(Z)] = rng.integers(0, factor.max() + 1, len(Z))
    rows = dummies(*new)
    is_estimable = np.abs(rows - rows @ np.linalg.pinv(Z, 1e-10) @ Z).max(axis=1) < 1e-8
    np.testing.assert_array_equal(by_row(e["signatures"], new) % MODULUS == 0, is_estimable)


def test_effects_are_normalised_by_component():
    firm, year = crossed(300, 20, 3)
    year += 3 * (firm >= 10)
    e = absorb(np.empty((300, 0)), firm + np.sqrt(year + 1.0), [year, firm, firm // 5])
    close(e["effects"][0], np.sqrt([1, 2, 3, 4, 5, 6]) - np.repeat([1, 2], 3))
    close(e["effects"][1], np.arange(20) + np.repeat([1, 2], 10))
    np.testing.assert_array_equal(e["effects"][2], 0)


def test_absorbed_and_aliased_columns(device):
    rng, factors = np.random.default_rng(0), chain(60, stayers=5, years=4)
    worker, firm, year = factors
    a, b, y = rng.normal(size=(3, len(firm)))
    age = 1.7e9 + 31.3 * year - rng.normal(size=worker.max() + 1)[worker]
    X = np.column_stack([age, 1e9 + a, np.full_like(a, 5), a / 3 + np.sin(firm), b, a + 1e-5 * b])
    e, expected = absorb(X, y, factors, device=device), absorb(X[:, [1, 4]], y, factors)
    np.testing.assert_array_equal(e["coef_status"][:6] == _core.COEF_ALIASED, [1, 0, 1, 1, 0, 1])
    np.testing.assert_array_equal(e["is_absorbed"][:6], [1, 0, 1, 0, 0, 0])
    assert e["edf"] == expected["edf"]
    assert expected["null_effects"] is None
    for name in ("params", "errors"):
        close(e[name][[1, 4, 6]], expected[name])
        np.testing.assert_array_equal(e[name][[0, 2, 3, 5]], 0)


def test_null_vector_tests_new_rows():
    rng, factors = np.random.default_rng(0), crossed(500, 30, 5)
    a, y = rng.normal(size=(2, 500))
    X = np.column_stack([a, 2 * a + factors[0], 2000 + factors[1]])
    e = absorb(X, y, factors)
    rest = e["null_vector"][0] + by_row(e["null_effects"], factors)
    assert np.abs(X @ e["null_vector"][1:] + rest).max() < 1
    for change in 1e-3 * np.eye(3):
        assert np.abs((X + change) @ e["null_vector"][1:] + rest).min() > 1


def test_ill_conditioned_columns_keep_their_digits():
    rng, factors = np.random.default_rng(0), crossed(2000, 50, 4)
    t, y = rng.integers(0, 20, 2000), rng.normal(size=2000)
    powers = np.arange(1, 4)
    raw, centred = (absorb((t[:, None] + shift) ** powers, y, factors) for shift in (2000.0, -10.0))
    assert not raw["coef_status"].any()
    for e in (raw, centred):
        e["robust"] = np.linalg.norm(_core.absorbed_sandwich(e["scores"], 0), axis=1)
    for name in ("params", "errors", "robust"):
        np.testing.assert_allclose(raw[name][2], centred[name][2], rtol=1e-8)


@dataclass
class Separated:
    X: np.ndarray
    y: np.ndarray
    factors: list
    is_running_off: list
    finite_rows: np.ndarray


def separated(cause, family):
    rng = np.random.default_rng(0)
    firm, year = crossed(6000, 40, 6)
    X = rng.normal(size=(6000, 2))
    y = rng.integers(0, 2, 6000) if family == "binomial" else rng.negative_binomial(3, 0.6, 6000)
    is_off = np.arange(6000) < 30
    if cause == "groups":  # two markets, joined only by zeros that all point one way
        year += 6 * ((firm >= 20) & ~is_off)
        firm[is_off] = firm[is_off] % 20 + 20
    else:
        X[:, 1] = is_off + (cause == "slope and groups") * (np.sqrt(firm) + year)
    return Separated(X, y * ~is_off, [firm, year], [False, cause != "groups"], ~is_off)


@pytest.mark.parametrize("cause", ["slope", "groups", "slope and groups"])
@pytest.mark.parametrize(
    ("family", "link"),
    [
        ("poisson", "log"),
        ("negative_binomial", "log"),
        ("binomial", "logit"),
        ("binomial", "probit"),
    ],
)
def test_separation_is_reported(cause, family, link):
    s = separated(cause, family)
    e = absorb(s.X, s.y, s.factors, family, link=link)
    assert e["outcome"] == _core.SEPARATED
    np.testing.assert_array_equal(e["coef_status"][:2] == _core.COEF_SEPARATED, s.is_running_off)
    rest = absorb(s.X, s.y, s.factors, family, link=link, weights=s.finite_rows * 1.0)
    for name in ("params", "errors"):
        np.testing.assert_allclose(e[name][0], rest[name][0], rtol=1e-6)


def test_separation_that_the_start_hides(device):
    s = separated("groups", "poisson")
    e = absorb(s.X, s.y, s.factors, "poisson", device, offset=-60.0 * ~s.finite_rows)
    assert e["outcome"] == _core.SEPARATED
    assert not e["coef_status"].any()


def test_a_level_on_the_boundary_is_reported():
    s = separated("slope", "binomial")
    e = absorb(s.X[:, :1], s.y | (s.factors[0] == 0), s.factors, "binomial", link="log")
    assert e["outcome"] == _core.ON_BOUNDARY


def test_outliers_and_huge_ranges_are_not_separation():
    rng, factors = np.random.default_rng(0), crossed(5000, 60, 60)
    x = rng.normal(size=(5000, 1))
    sizes = [rng.normal(0, 4, 60) for _ in factors]
    y = rng.gamma(2, np.exp(10 + by_row(sizes, factors) - 0.3 * x[:, 0]))
    x[0], y[0] = 1e8, 0
    e = absorb(x, y, factors, "poisson")
    assert e["outcome"] == _core.CONVERGED
    close(e["params"], absorb(x[1:], y[1:], [f[1:] for f in factors], "poisson")["params"])


def peel_slowly(is_low, is_high, factors, frequencies):
    is_left = frequencies > 0
    while True:
        before = is_left.sum()
        for factor in factors:
            sizes, lows, highs = (
                np.bincount(factor, frequencies * is_left * kind) for kind in (1, is_low, is_high)
            )
            is_left &= ((sizes > 1) & (lows < sizes) & (highs < sizes))[factor]
        if is_left.sum() == before:
            peeled = np.where(is_low | is_high, SET_ASIDE, SINGLETON)
            return np.where(frequencies > 0, np.where(is_left, COUNTED, peeled), INACTIVE)


def screen(family, link, y, factors, frequencies=None):
    index = storage.model_spec(find_family(family, link, None), False, True, "f8")["family"]
    return _core.screen_groups(index, 3, y * 1.0, None, None, frequencies, *as_codes(factors))


@pytest.mark.parametrize(
    ("family", "link", "low", "high"),
    [
        ("gaussian", "identity", None, None),
        ("poisson", "identity", None, None),
        ("poisson", "log", 0, None),
        ("binomial", "log", 0, None),
        ("binomial", "logit", 0, 1),
        ("ordinal", "logit", 0, 2),
    ],
)
def test_screening(family, link, low, high):
    rng, factors = np.random.default_rng(0), crossed(3000, 700, 500, 5)
    y = rng.integers(0, 2 if family == "binomial" else 3, 3000)
    frequencies = rng.choice([0.0, 1, 2], 3000, p=[0.05, 0.85, 0.1])
    roles = peel_slowly(y == low, y == high, factors, frequencies)
    result = screen(family, link, y, factors, frequencies)
    np.testing.assert_array_equal(result["roles"], roles)
    assert result["role_counts"] == tuple(np.bincount(roles, minlength=4))
    assert result["counted_observations"] == frequencies[roles == COUNTED].sum() > 0
    for k, (codes, levels) in enumerate(zip(*as_codes(factors), strict=True)):
        counted = len(set(codes[roles == COUNTED]))
        assert result["counted_levels"][k] == counted
        assert _core.count_levels(codes, levels, result["roles"]) == counted
        aside = set(codes[roles == SET_ASIDE]) - set(codes[roles < SET_ASIDE])
        assert result["set_aside_levels"][k] == len(aside)


def test_screening_peels_a_long_chain():
    factors = chain(100_000, stayers=0)
    result = screen("gaussian", None, np.ones(len(factors[0])), factors)
    assert result["role_counts"] == (0, len(factors[0]), 0, 0)


def test_nesting_ignores_rows_that_are_not_counted():
    codes, clusters = np.int32([[0, 0, 2, 2, 2], [5, 5, 1, 1, 5]])
    assert not _core.is_nested(codes, 3, clusters, None)
    assert _core.is_nested(codes, 3, clusters, np.uint8([0, 0, 0, 0, SINGLETON]))


def test_same_bits_at_any_thread_count():
    script = """
        import hashlib
        from gpustat import _core
        rng = np.random.default_rng(0)
        levels = (9000, 4000, 7)
        codes = tuple(rng.integers(0, count, 70_000, dtype=np.int32) for count in levels)
        X, y = rng.normal(size=(70_000, 9)), 1 + rng.poisson(2, 70_000)
        core = gs.GLM(X, y, "poisson", intercept=False, device="cpu")._core
        e = _core.fit_absorbed(core, codes, levels, tol=1e-8, max_iter=100)
        roots = [_core.absorbed_sandwich(e["scores"], groups) for groups in (None, 0, 1)]
        arrays = [e["params"], e["root"], *e["effects"], *roots]
        print(hashlib.sha256(b"".join(map(bytes, arrays))).hexdigest(), e["llf"].hex())
    """
    assert len({run_python(script, GPUSTAT_NUM_THREADS=count) for count in (1, 3)}) == 1


def test_bad_arguments():
    X, y, codes = np.arange(6.0)[:, None] ** 2, np.arange(6.0) % 3, np.int32([0, 0, 0, 1, 1, 1])
    core = gs.GLM(X, y, intercept=False, device="cpu")._core
    fit = partial(_core.fit_absorbed, tol=1e-8, max_iter=10)
    scores = fit(core, (codes,), (2,))["scores"]
    multinomial = gs.GLM(X, y, "multinomial", intercept=False, device="cpu")._core
    for call, message in [
        (lambda: fit(core, (codes,), (1,)), "each code must be"),
        (lambda: fit(core, (codes - 1,), (2,)), "each code must be"),
        (lambda: fit(core, (codes[1:],), (2,)), "codes"),
        (lambda: fit(core, (codes,), (0,)), "levels"),
        (lambda: fit(core, (), ()), "1 to 64 factors"),
        (lambda: fit(gs.GLM(X, y, device="cpu")._core, (codes,), (2,)), "no intercept"),
        (lambda: fit(multinomial, (codes,), (2,)), "one linear predictor"),
        (lambda: _core.screen_groups(0, 0, y, None, None, None, (codes,), (1,)), "each code"),
        (lambda: _core.count_levels(codes, 1, None), "each code"),
        (lambda: _core.is_nested(codes, 1, codes, None), "each code"),
        (lambda: _core.absorbed_sandwich(scores, codes, 1), "each code"),
        (lambda: _core.absorbed_sandwich(scores, 1), "no such factor"),
        (lambda: _core.absorbed_sandwich(None, None), "scores must come from"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            call()
