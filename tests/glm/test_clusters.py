"""Clusters in several ways, fixest's CRV1, and cluster errors of models with many columns."""

import formulaic
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gpustat as gs
from gpustat import _core
from gpustat._glm import null_space, storage

ROWS = np.arange(420)
DATA = pd.DataFrame({"firm": ROWS // 14, "year": ROWS**2 // 3 % 11, "trade": ROWS**3 // 5 % 13})
DATA["x"] = np.sin(ROWS) + np.cos(DATA.firm) + np.sin(2 * DATA.year)
DATA["z"] = np.cos(5 * ROWS) + np.sin(3 * DATA.trade)
DATA["y"] = np.exp(
    0.1 * DATA.x + (np.sin(7 * DATA.firm) + np.cos(DATA.year**2) + np.cos(DATA.trade**2)) / 2
)
DATA["count"], DATA["w"] = np.floor(3 * DATA.y), ROWS % 5
TWO_WAYS = ["firm", "year"]

# The errors and p-values of fixest 0.14.2, from feols or feglm with cluster = ~firm + year, etc.
FIXEST = [
    ("y", "gaussian", None, "firm",
     [0.1158983775, 0.06009409789, 0.04095254165, 6.321788253e-16, 0.1521005823, 0.5341193325]),
    ("y", "gaussian", "w", TWO_WAYS,
     [0.1493688855, 0.08056788735, 0.02593969141, 2.753590052e-06, 0.1981783363, 0.2986437755]),
    ("count", "poisson", None, [*TWO_WAYS, "trade"],
     [0.1277048431, 0.03659881361, 0.04955764281, 6.893479593e-37, 0.156762142, 0.7500328271]),
    ("y", "gamma", None, TWO_WAYS,
     [0.08890274771, 0.03870050352, 0.007629264123, 0.0001217259421, 0.2635311254, 0.1675412214]),
]  # fmt: skip


def model_of(formula, family="gaussian", data=DATA, **options):
    return gs.GLM.from_formula(formula, data, family, **{"device": "cpu"} | options)


@pytest.mark.parametrize(("y", "family", "weights", "groups", "expected"), FIXEST)
def test_crv1_matches_fixest(device, y, family, weights, groups, expected):
    model = model_of(f"{y} ~ x + z", family, weights=weights, device=device)
    fit = model.fit(cov_type="CRV1", groups=groups)
    assert_allclose(np.r_[fit.bse, fit.pvalues], expected, rtol=1e-6)


def test_negative_eigenvalues_are_removed_as_in_fixest(tmp_path):
    with pytest.warns(gs.DataWarning, match="not positive semi-definite"):
        model_of("y ~ x + z + C(trade)").fit(cov_type="CRV1", groups=TWO_WAYS).save(tmp_path / "f")
    fit = gs.load(tmp_path / "f")
    assert_allclose(fit.bse[["Intercept", "x", "z"]], [0.2547972158, 0.09059060754, 0.03444125987])
    assert "not positive" in str(fit.summary())


def test_a_negative_variance_gives_no_error_rather_than_0():
    """The scores cancel within each firm and within each year, but not within a pair."""
    firm, year = np.divmod(np.arange(72) // 2, 6)
    data = {"firm": firm, "year": year, "y": 1 + (-1.0) ** (firm + year) + np.sin(ROWS[:72]) / 9}
    data["x"] = 1 + np.cos(ROWS[:72]) / 9
    with pytest.warns(gs.DataWarning, match="not positive semi-definite"):
        fit = model_of("y ~ x - 1", data=data).fit(cov_type="cluster", groups=TWO_WAYS)
    assert np.isnan([fit.bse.x, fit.pvalues.x]).all()
    assert "NaN" in str(fit.summary())


@pytest.mark.parametrize("formula", ["y ~ x", "y ~ x | firm", "y ~ x | trade:year"])
def test_a_name_may_cross_columns(formula):
    model, pairs = model_of(formula, weights=DATA.w * (DATA.year > 0)), 13 * DATA.year + DATA.trade
    expected = model.fit(cov_type="CRV1", groups=pairs).conf_int()
    for name in ("year:trade", "trade ^ year", "year:trade:year"):
        assert_allclose(model.fit(cov_type="CRV1", groups=name).conf_int(), expected, rtol=1e-11)


def test_a_column_whose_name_has_a_colon_is_not_split():
    model = model_of("y ~ x", data=DATA.assign(**{"year:trade": DATA.firm}))
    fits = [model.fit(cov_type="cluster", groups=name) for name in ("year:trade", "firm")]
    assert_array_equal(fits[0].bse, fits[1].bse)


def test_dummies_for_one_way_leave_the_slopes_errors():
    """They are those of feols(y ~ x + z | firm, ssc = ssc(K.adj = FALSE))."""
    with pytest.warns(gs.DataWarning, match="depend on one cluster"):
        fit = model_of("y ~ x + z + C(firm)").fit(cov_type="cluster", groups=TWO_WAYS)
    assert_allclose(fit.bse.dropna(), [0.08939246045, 0.0231187819])
    assert np.isfinite(fit.wald_test("x = z").pvalue)


def test_every_form_of_several_ways():
    data = DATA.assign(x=DATA.x.where(ROWS != 5), name=DATA.year.astype(str) + "th")
    with pytest.warns(gs.DataWarning, match="dropped 1 of"):
        model = model_of("y ~ x", data=data, missing="drop")
    expected, firm, year = model.fit(cov_type="cluster", groups=TWO_WAYS).bse, data.firm, data.year
    forms = [("year", "firm"), data[["firm", "name"]], data[TWO_WAYS].to_numpy(), [firm, "name"]]
    forms += [[list(firm), year.to_numpy()], pl.DataFrame({"a": list(firm), "b": list(year)})]
    for groups in [*forms, {"a": firm, "b": year}, [firm, year, firm]]:
        assert_allclose(model.fit(cov_type="cluster", groups=groups).bse, expected, rtol=1e-11)
    one_way = model.fit(cov_type="cluster", groups="year").bse
    for groups in (["year"], list(data.name), data[["year"]], [year]):
        assert_allclose(model.fit(cov_type="cluster", groups=groups).bse, one_way, rtol=1e-11)


@pytest.mark.parametrize(
    ("groups", "text"),
    [
        ([], "from 1 to 8 columns"),
        ([ROWS] * 9, "but it has 9"),
        (["firm", "yaer"], "no column 'yaer'"),
        ("firm:yaer", "no column 'yaer'"),
        (["firm", ROWS[1:]], "groups has 419 rows"),
        (["firm", ROWS * 0], "at least 2 groups"),
        (["a", "b", "a"], "groups has 3 rows"),
    ],
)
def test_bad_ways_are_refused(groups, text):
    with pytest.raises(ValueError, match=text):
        model_of("y ~ x").fit(cov_type="CRV1", groups=groups)


def test_pairs_are_numbered_densely():
    a, b = np.random.default_rng(0).integers(0, [[40_000], [7]], (2, 150_000))
    numbers = _core.number_pairs(a, b)
    assert_array_equal(pd.factorize(numbers)[0], pd.factorize(7 * a + b)[0])
    assert numbers.max() + 1 == len(np.unique(numbers))


def wide_table():
    """Some firms have a single row, and the first firm is one of them."""
    rng = np.random.default_rng(3)
    firm = np.r_[0, 1, rng.integers(2, 150, 5998)]
    data = pd.DataFrame({"firm": firm, "x": rng.normal(size=6000) + 50, "w": firm % 7 + 0.0})
    data["w"] = np.where((rng.random(6000) < 0.05) & (firm > 1), 0, data.w + 1)
    data["z"], data["few"] = rng.normal(size=6000), rng.integers(0, 30, 6000)
    data["many"], data["y"] = rng.integers(0, 1500, 6000), rng.integers(0, 3, 6000)
    data["shop"] = 3 * firm + rng.integers(0, 3, 6000) * (firm > 20)  # 19 more have one shop
    return data.assign(y=np.where(firm < 2, 1, data.y))


def sandwich_by_hand(fit, X, groups):
    model, params = fit.model, np.asarray(fit.all_params)
    scores = model.row_score(params).reshape(len(X), -1, 1) * X[:, None]
    sums = pd.DataFrame(scores.reshape(len(X), -1)).groupby(groups.to_numpy()).sum().to_numpy()
    root = np.linalg.solve(model.hessian(params), sums.T)
    count = fit._result.cluster_count
    return root @ root.T * count / (count - 1)


@pytest.mark.parametrize("groups", ["few", "many"])
@pytest.mark.parametrize(
    ("family", "terms"),
    [
        ("poisson", "x + z + C(firm)"),
        ("poisson", "0 + x + C(firm % 70, contr.sum) + C(firm % 70):z"),
        ("multinomial", "x + z + C(firm % 70)"),
    ],
)
def test_a_wide_sandwich(device, family, terms, groups, monkeypatch):
    monkeypatch.setattr(storage, "_chunk_bytes", 40_000)
    data = wide_table().iloc[2:]
    fit = model_of(f"y ~ {terms}", family, data, weights="w", device=device).fit(
        cov_type="cluster", groups=groups
    )
    X = formulaic.Formula(terms, _ordering="none").get_model_matrix(data).to_numpy()
    expected = sandwich_by_hand(fit, X, data[groups])
    errors = np.sqrt(np.diag(expected))
    assert_allclose(
        fit.cov_params() / np.outer(errors, errors), expected / np.outer(errors, errors), atol=1e-9
    )


def test_a_wide_dense_sandwich():
    data = wide_table()
    X = np.random.default_rng(0).normal(size=(6000, 130))
    fit = gs.GLM(X, data.y, "poisson", device="cpu").fit(cov_type="cluster", groups=data.many)
    expected = sandwich_by_hand(fit, np.c_[np.ones(6000), X], data.many)
    assert_allclose(fit.cov_params(), expected, atol=1e-13)


@pytest.mark.parametrize(
    ("formula", "family", "dtype", "options"),
    [
        ("y ~ x + C(firm)", "gaussian", "double", {"cov_type": "HC3"}),
        ("y ~ x + C(firm)", "poisson", "double", {"cov_type": "cluster", "groups": "firm"}),
        ("y ~ 0 + x + C(firm)", "gaussian", "double", {"cov_type": "cluster", "groups": "shop"}),
        ("y ~ x + C(firm)", "gaussian", "single", {"cov_type": "cluster", "groups": "firm"}),
        ("y ~ x + C(firm) + w", "ordinal", "double", {"cov_type": "cluster", "groups": "firm"}),
    ],
)
def test_both_probes_find_the_same_missing_errors(formula, family, dtype, options, monkeypatch):
    data = wide_table().iloc[2 * (dtype == "single") :]
    model, fits = model_of(formula, family, data, weights="w", dtype=dtype), []
    for max_qr_work in (np.inf, 0):
        monkeypatch.setattr(null_space, "_MAX_QR_WORK", max_qr_work)
        with pytest.warns(gs.DataWarning) as caught:
            fits.append(model.fit(**options))
        assert any("depend on one" in str(warning.message) for warning in caught)
        monkeypatch.delattr(null_space, "_by_qr", raising=False)
    assert_array_equal(fits[0].bse, fits[1].bse)
    assert fits[0]._result.null_space.shape == fits[1]._result.null_space.shape
    assert np.isfinite(fits[1].bse["x"])
