"""Distributed models against the same rows in memory."""

import pickle

import dask
import dask.array as da
import dask.dataframe as dd
import distributed
import numpy as np
import pandas as pd
import pytest

import gpustat as gs
from gpustat._distributed import groups, shards
from tests.support.common import logistic_data
from tests.support.distributed import (
    CHUNKS,
    client,
    distributed_model,
    eventually,
    sorted_by_y,
    to_dask_array,
    to_dask_frame,
)
from tests.support.glm import (
    ALL_ROW_DATA,
    DEFAULT_KINDS,
    KINDS,
    assert_equal_fits,
    fit_options,
    policies,
    simulate,
)

__all__ = ["client"]
pytestmark = pytest.mark.usefixtures("client")
ROWS = sum(CHUNKS)


def assert_close(actual, expected):
    actual = actual.compute() if hasattr(actual, "compute") else actual
    assert type(actual) is type(expected)
    np.testing.assert_allclose(actual, expected, rtol=1e-9, atol=1e-11)
    if isinstance(expected, pd.Series | pd.DataFrame):
        np.testing.assert_array_equal(actual.index, expected.index)


@pytest.mark.mark_cases("thorough", kind=set(KINDS) - set(DEFAULT_KINDS))
@pytest.mark.parametrize("kind", KINDS)
def test_every_family_fits_as_in_memory(kind):
    problem = sorted_by_y(simulate(kind, rows=ROWS, row_data=ALL_ROW_DATA))
    problem.X[:, 0] += 1000  # whose centre each partition chooses for itself
    problem.row_data["freq_weights"][250:284] = (
        0  # two partitions in which every row has zero weight
    )
    problem.row_data["weights"][:250] *= 16  # and one with a unit of its own
    expected = problem.model().fit()
    with distributed_model(problem) as model:
        fit = model.fit()
    assert isinstance(fit, gs.GLMFit)
    assert_equal_fits(fit, expected)
    np.testing.assert_allclose(fit.null_deviance, expected.null_deviance, rtol=1e-10)


@pytest.mark.mark_cases(
    "thorough", kind=set(DEFAULT_KINDS) - {"binomial-logit", "gamma-log", "ordinal-logit"}
)
@pytest.mark.parametrize("kind", DEFAULT_KINDS)
def test_options_and_evaluations(kind):
    problem = sorted_by_y(simulate(kind, rows=ROWS, row_data=ALL_ROW_DATA))
    problem.row_data["weights"][:250] *= 16
    in_memory, params = problem.model(), np.array([problem.params, 0.9 * problem.params])
    offset = problem.row_data["offset"][::-1]
    with distributed_model(problem) as model:
        for options in fit_options(in_memory, np.arange(ROWS) % 37):
            assert_equal_fits(model.fit(**options), in_memory.fit(**options))
        for call_offset in (None, offset):
            for actual, expected in zip(
                *(m.value_and_grad(params, offset=call_offset) for m in (model, in_memory)),
                strict=True,
            ):
                assert_close(actual, expected)
        assert_close(
            model.row_score(params, offset=to_dask_array(offset)),
            in_memory.row_score(params, offset=offset),
        )
        assert_close(model.hessian(params[0]), in_memory.hessian(params[0]))
        np.testing.assert_allclose(
            model._core.default_priors(), in_memory._core.default_priors(), rtol=1e-12
        )
        fit, expected = model.fit(), in_memory.fit()
        names = ["fittedvalues", "resid_deviance"]
        names += ["resid_pearson", "leverage", "cooks_distance"] * (not in_memory.classes)
        for name in names:
            assert isinstance(getattr(fit, name), da.Array)
            assert_close(getattr(fit, name), getattr(expected, name))


@pytest.mark.parametrize("dtype", ["double", "single"])
def test_workers_use_the_device_that_is_named(device, dtype):
    problem = simulate("poisson-log", rows=ROWS, row_data=ALL_ROW_DATA)
    expected = problem.model(device, dtype=dtype).fit(cov_type="HC3")
    with distributed_model(problem, device=device, dtype=dtype) as model:
        fit = model.fit(cov_type="HC3")
        assert set(model.placement().device) == {str(device)}
    assert fit.device == device
    # Float32 rounds each of a few hundred rows' terms by 1e-7.
    limit = 1e-10 if dtype == "double" else 1e-4
    np.testing.assert_array_less(np.abs(fit.params - expected.params), limit * expected.bse)
    np.testing.assert_allclose(fit.bse, expected.bse, rtol=limit)


def test_partitions_stream_on_a_full_device(opencl_device):
    problem = simulate("poisson-log", rows=ROWS, row_data=ALL_ROW_DATA)
    with pytest.warns(gs.StreamingWarning, match="4 of 6 partitions are streaming"):
        model = distributed_model(problem, device=opencl_device, memory_limit=0)
    with model:
        assert model.is_streaming
        assert_equal_fits(model.fit(), problem.model().fit())


def test_a_run_is_repeatable_however_answers_arrive(monkeypatch):
    problem = simulate("negative_binomial-log", rows=ROWS)
    with distributed_model(problem) as model:
        first = model.fit(cov_type="HC1")
    monkeypatch.setattr(shards, "_WAVE_BYTES", 0)
    with distributed_model(problem) as model:
        second = model.fit(cov_type="HC1")
    np.testing.assert_array_equal(first.all_params, second.all_params)
    np.testing.assert_array_equal(first.bse, second.bse)


@pytest.mark.filterwarnings("ignore:Sending large graph")
def test_a_large_model_starts_from_its_partitions_subsamples(monkeypatch):
    X, y = logistic_data(620_000, 12)
    y, chunks = np.where(np.abs(X[:, 0]) > 0.3, X[:, 0] > 0, y), (400_000, 0, 50, 219_950)
    weights = np.where(np.arange(len(y)) < chunks[0], 8, 1)
    with gs.distributed.GLM(to_dask_array(X, chunks), y, "binomial", weights=weights) as model:
        fit = model.fit()
    monkeypatch.setenv("GPUSTAT_TEST_NO_SUBSAMPLE", "1")
    plain = gs.GLM(X, y, "binomial", weights=weights).fit()
    assert_equal_fits(fit, plain)
    assert fit.iterations < plain.iterations


def test_an_ordinal_outcome_that_is_text_needs_an_order():
    frame = to_dask_frame(pd.DataFrame({"x": np.arange(ROWS), "y": ["low", "high"] * (ROWS // 2)}))
    with pytest.raises(ValueError, match="needs an order"):
        gs.distributed.GLM.from_formula("y ~ x", frame, "ordinal")
    with pytest.raises(ValueError, match="needs an order"):
        gs.distributed.GLM(frame[["x"]], frame.y, "ordinal")


def test_awkward_columns():
    X, y = logistic_data(ROWS, 3)
    first = np.arange(ROWS) < 250
    X = np.column_stack(
        [X, X[:, 0] + 1e-4 * X[:, 1] ** 2, first, ~first, 1e-200 * X[:, 2] ** 2 * first]
    )
    offset = 30 * X[:, 0]  # which the start has to cancel
    with gs.distributed.GLM(to_dask_array(X), to_dask_array(y), "binomial", offset=offset) as model:
        fits = []
        for m in (model, gs.GLM(X, y, "binomial", offset=offset)):
            with pytest.warns(gs.DataWarning, match="explain 'x6'\\."):
                fits.append(m.fit(cov_type="HC3"))
    np.testing.assert_allclose(fits[0].params, fits[1].params, rtol=1e-8)
    np.testing.assert_allclose(fits[0].bse, fits[1].bse, rtol=1e-8)


def test_separation_and_fractions_are_reported():
    X, y = logistic_data(ROWS, 2)
    with (
        gs.distributed.GLM(to_dask_array(X), to_dask_array(X[:, 1] > 0), "binomial") as model,
        pytest.warns(gs.SeparationWarning, match="'x2'"),
    ):
        model.fit()
    y[260] = 0.5
    with (
        gs.distributed.GLM(to_dask_array(X), to_dask_array(y), "poisson") as model,
        pytest.warns(gs.DataWarning, match="row 9 of partition 4 is not whole"),
    ):
        model.fit()


@pytest.mark.filterwarnings("ignore::gpustat.SeparationWarning")
@pytest.mark.parametrize("cov_type", ["HC0", "cluster"])
def test_a_separating_column_has_a_huge_robust_error(cov_type):
    X, y = logistic_data(ROWS, 2)
    X[:, 1] = np.maximum(X[:, 1] - 1, 0)
    y[X[:, 1] > 0] = 0
    options = {"cov_type": cov_type, "groups": None if cov_type == "HC0" else np.arange(ROWS) % 9}
    expected = gs.GLM(X[:, :1], y, "binomial", weights=X[:, 1] == 0).fit(**options)
    with gs.distributed.GLM(to_dask_array(X), to_dask_array(y), "binomial") as model:
        fit = model.fit(**options)
    np.testing.assert_allclose(fit.bse[:2], expected.bse, rtol=1e-6)
    assert np.asarray(fit.pvalues)[2] > 0.99


def test_proportions_in_only_some_partitions():
    problem = sorted_by_y(simulate("binomial-logit", rows=ROWS))
    trials = problem.row_data["trials"]
    proportions = np.where(np.arange(ROWS) < 250, 0, problem.y / trials)
    expected = gs.GLM(problem.X, proportions, "binomial", weights=trials).fit()
    with gs.distributed.GLM(
        to_dask_array(problem.X), to_dask_array(proportions), "binomial", weights=trials
    ) as model:
        assert_equal_fits(model.fit(), expected)
        assert model._predictor == expected._predictor


def test_clusters_that_span_partitions_and_buckets(monkeypatch):
    monkeypatch.setattr(groups, "_BUCKET_NUMBERS", 200)
    data = policies(ROWS).assign(number=np.arange(ROWS) % 90, weight=np.arange(ROWS) % 90 > 3)
    options = {"family": "poisson", "weights": "weight"}
    in_memory = gs.GLM.from_formula("claims ~ age", data, **options)
    with gs.distributed.GLM.from_formula("claims ~ age", to_dask_frame(data), **options) as model:
        for name in ("agent", "number"):
            fits = [m.fit(cov_type="cluster", groups=name) for m in (model, in_memory)]
            assert_equal_fits(*fits)
            assert fits[0]._result.cluster_count == fits[1]._result.cluster_count
        with pytest.raises(ValueError, match="at least 2 groups"):
            model.fit(cov_type="cluster", groups=np.zeros(ROWS))
        with pytest.raises(ValueError, match="partition 4: groups has a missing value in row 9"):
            model.fit(cov_type="cluster", groups=np.where(np.arange(ROWS) == 260, np.nan, 1))


def halve(values):
    return values / 2


@pytest.mark.parametrize(
    ("formula", "family"),
    [
        ("claims ~ age * zone + urban + C(band) + offset(np.log(years))", "poisson"),
        ("claims ~ bs(age, df=5) + scale(years) + C(zone, Treatment('south')):urban", "poisson"),
        (
            "scale(years) ~ poly(age, 2) + bs(`the claims`, df=3) + halve(band) + C(age // 30)",
            "gaussian",
        ),
        ("zone ~ center(age) + C(band, Sum)", "multinomial"),
        ("grade ~ age + kind", "ordinal"),
        (
            "scale(years) ~ scale(np.log(age)) + standardize(band):urban + I(center(claims)**2)",
            "gaussian",
        ),
        ("cbind(claims, band) ~ agent - 1", "binomial"),
    ],
)
def test_formulas_over_parquet(formula, family, tmp_path):
    data = policies(ROWS).sort_values(["zone", "band"], ascending=False)
    data["the claims"] = data.claims
    data["grade"] = pd.Categorical.from_codes(data.band - 1, ["low", "mid", "high"], ordered=True)
    data["kind"] = pd.Categorical(data.agent.where(data.agent < "d", "other"))
    for number, rows in enumerate(np.split(np.arange(ROWS), np.cumsum(CHUNKS)[:-1])):
        data.iloc[rows].to_parquet(tmp_path / f"{number}.parquet")
    frame = dd.read_parquet(tmp_path)
    expected = gs.GLM.from_formula(formula, data, family).fit()
    with gs.distributed.GLM.from_formula(formula, frame, family) as model:
        fit = model.fit()
        assert_equal_fits(fit, expected)
        assert_close(fit.fittedvalues, expected.fittedvalues)
        assert_close(fit.predict(frame), expected.predict(data))
        assert_close(fit.predict(data[:5]), expected.predict(data[:5]))
        assert_close(fit.predict(interval=0.9), expected.predict(interval=0.9))


def test_categories_that_differ_by_partition():
    data = policies(ROWS).sort_values("zone", ascending=False)
    frame = to_dask_frame(data).astype({"zone": "category"})
    expected = gs.GLM.from_formula("claims ~ zone", frame.compute(), "poisson").fit()
    with gs.distributed.GLM.from_formula("claims ~ zone", frame, "poisson") as model:
        assert_equal_fits(model.fit(), expected)


def by_the_latest(year):
    return year / year.max()


@pytest.mark.filterwarnings("ignore:dropped")
@pytest.mark.parametrize(
    ("formula", "can_predict"),
    [
        ("claims ~ I(age - age.mean()) + I(age > age.median()) + offset(year / year.max())", True),
        ("claims - claims.mean() ~ I(center(age) * center(age)) + scale(years) + zone", True),
        ("claims ~ C(zone, levels=sorted(zone.unique())[::-1]) + I(years.fillna(1))", True),
        ("claims ~ I(grade.cat.codes) + C(zone.str.upper()) + poly(age, 2, raw=True)", True),
        ("claims ~ lag(age) + np.cumsum(band) + zone", False),
        ("claims ~ C(pd.qcut(age, 3)) + years", False),
        ("claims ~ age + by_the_latest(year)", False),
        ("claims ~ I(age.groupby(pair).transform('sum'))", False),
    ],
)
def test_terms_that_read_other_rows_mean_what_they_do_in_memory(formula, can_predict):
    data = policies(ROWS).sort_values("zone").assign(year=np.repeat([2020, 2024], 300))
    data["pair"] = np.where(np.arange(ROWS) == 444, 77, np.arange(ROWS))
    data["years"] = data.years.mask(data.age % 7 == 0)
    data["grade"] = pd.Categorical(data.agent, list("ponmlkjihgfedcba"), ordered=True)
    expected = gs.GLM.from_formula(formula, data, missing="drop").fit()
    frame = to_dask_frame(data, (300, 0, 1, 299))
    with gs.distributed.GLM.from_formula(formula, frame, missing="drop") as model:
        fit = model.fit()
        assert_equal_fits(fit, expected)
        assert_close(fit.fittedvalues, expected.fittedvalues)
    few = expected.fittedvalues.index[-3:]
    if can_predict:
        assert_close(fit.predict(data.loc[few]), expected.fittedvalues[few])
    else:
        with pytest.raises(ValueError, match="depends on other rows"):
            fit.predict(data.loc[few])


def test_near_equal_labels_in_different_partitions_are_reported():
    data = policies(ROWS).assign(town=np.repeat(["York", "Hull", "york ", "Bath"], ROWS // 4))
    frame = to_dask_frame(data, (300, 300))
    with pytest.warns(gs.DataWarning, match="levels 'York', 'york '"):
        gs.distributed.GLM.from_formula("claims ~ town", frame).close()
    with pytest.warns(gs.DataWarning, match="classes 'York', 'york '"):
        gs.distributed.GLM(frame[["age"]], frame.town, "multinomial").close()
    with (
        gs.distributed.GLM.from_formula("claims ~ age", frame) as model,
        pytest.warns(gs.DataWarning, match="clusters 'York', 'york '"),
    ):
        model.fit(cov_type="cluster", groups="town")


def test_columns_that_come_again_in_another_order_are_refused():
    frame = to_dask_frame(policies(ROWS), (300, 300)).map_partitions(
        lambda part: part.sample(frac=1, ignore_index=True)
    )
    with gs.distributed.GLM.from_formula("claims ~ age", frame, "poisson") as model:
        for labels in ("agent", frame.agent):
            with pytest.raises(
                ValueError, match=r"'groups' gave the frame's rows in another order"
            ):
                model.fit(cov_type="cluster", groups=labels)
    frame = frame.persist()
    expected = gs.GLM.from_formula("claims ~ age", frame.compute(), "poisson")
    with gs.distributed.GLM(frame[["age"]], frame.claims, "poisson") as model:
        fit = model.fit(cov_type="cluster", groups=frame.agent)
    assert_equal_fits(fit, expected.fit(cov_type="cluster", groups="agent"))


def test_each_partitions_labels_are_numbered_once(client, monkeypatch):
    X, y = logistic_data(ROWS, 1)
    each = shards.Shards.each

    def with_no_spare_copies(*arguments):
        client.amm.run_once()
        return each(*arguments)

    monkeypatch.setattr(shards.Shards, "each", with_no_spare_copies)

    def watch():
        original, calls = gs.GLM._number_clusters, []
        gs.GLM._number_clusters = lambda *arguments: calls.append(1) or original(*arguments)
        gs.GLM._watched = original, calls

    def count():
        gs.GLM._number_clusters, calls = gs.GLM._watched
        del gs.GLM._watched
        return len(calls)

    with gs.distributed.GLM(to_dask_array(X, (300, 300)), y) as model:
        client.run(watch)
        try:
            model.fit(cov_type="cluster", groups=np.arange(ROWS) % 30)
        finally:
            counts = client.run(count)
        assert model._shards.each(lambda shard: shard.cluster_cache) == [{}, {}]
    assert sum(counts.values()) == 2


def test_labels_whose_type_differs_by_partition(monkeypatch):
    monkeypatch.setattr(groups, "_BUCKET_NUMBERS", 50)
    X, y = logistic_data(ROWS, 1)
    ids = np.arange(ROWS) % 30
    expected = gs.GLM(X, y).fit(cov_type="cluster", groups=ids)

    def mixed(values, *types):
        parts = [dask.delayed(values[:300].astype(dtype)) for dtype in types]
        return da.concatenate([da.from_delayed(part, (300,), meta=values) for part in parts])

    with gs.distributed.GLM(to_dask_array(X, (300, 300)), y) as model:
        for labels in (
            mixed(ids, int, object),
            mixed(ids, "i4", float),
            mixed(ids.astype("M8[D]"), "M8[us]", "M8[ns]"),
        ):
            assert_equal_fits(model.fit(cov_type="cluster", groups=labels), expected)
        with pytest.raises(TypeError, match="numbers in partition 0, but not in partition 1"):
            model.fit(cov_type="cluster", groups=mixed(ids, int, str))


def test_closing_a_model_spares_what_was_made_of_it(client):
    data = policies(ROWS)
    frame, expected = to_dask_frame(data), gs.GLM.from_formula("claims ~ age", data).fit()
    with gs.distributed.GLM.from_formula("claims ~ age", frame) as other:
        with gs.distributed.GLM.from_formula("claims ~ age", frame) as model:
            fit = model.fit()
            kept = fit.predict().persist()
            distributed.wait(kept)
            with pytest.raises(ValueError, match="which must be one of"):
                fit.predict(which="response")
        assert_close(kept, expected.predict())
        assert_equal_fits(other.fit(), expected)
    assert_close(
        frame.assign(p=fit.predict(frame)).compute().p.sort_index(), expected.predict().sort_index()
    )


def test_missing_rows_are_dropped_with_their_levels_and_classes():
    data = policies(ROWS).astype({"age": float})
    data.iloc[250:284, 0] = np.nan  # all of two partitions
    data.iloc[250:260, 1], data.iloc[260:270, 3] = "west", 7
    X = ["age", "years"]
    makers = [
        lambda kind, data: kind.from_formula(
            "zone ~ age + C(band)", data, "multinomial", missing="drop"
        ),
        lambda kind, data: kind(data[X], data.zone, "multinomial", missing="drop"),
    ]
    for make in makers:
        with pytest.warns(gs.DataWarning):
            expected = make(gs.GLM, data).fit()
        with pytest.warns(gs.DataWarning, match="dropped 34 of 600 rows .* partition 2") as caught:
            model = make(gs.distributed.GLM, to_dask_frame(data))
        with model:
            assert (len(caught), model.nobs, model.classes) == (1, 566, ["east", "north", "south"])
            assert_equal_fits(model.fit(), expected)
            assert_close(model.fit().resid_deviance, expected.resid_deviance)


def test_arrays_in_other_chunks_and_of_unknown_length():
    X, y = logistic_data(ROWS, 5)
    with gs.distributed.GLM(da.from_array(X, (170, 2)), da.from_array(y, 99), "binomial") as model:
        fit, expected = model.fit(), gs.GLM(X, y, "binomial").fit()
        assert_equal_fits(fit, expected)
        assert_close(fit.predict(interval=True), expected.predict(interval=True))
        assert_close(model.pointwise(fit.params), expected.model.pointwise(fit.params))
    kept = to_dask_array(X[:, 0]) > 0
    with gs.distributed.GLM(
        to_dask_array(X)[kept], to_dask_array(y)[kept], "binomial", weights=2
    ) as model:
        expected = gs.GLM(X[X[:, 0] > 0], y[X[:, 0] > 0], "binomial", weights=2).fit()
        assert_equal_fits(model.fit(), expected)
        assert_close(model.fit().predict(to_dask_array(X)[kept]), expected.predict())


def test_sampling():
    problem = simulate("poisson-log", rows=ROWS, columns=1)
    settings = {"draws": 20, "tune": 10, "chains": 2, "seed": 1, "progress": False}
    with distributed_model(problem) as model:
        with pytest.warns(gs.ConvergenceWarning):
            post, expected = (m.sample(**settings) for m in (model, problem.model()))
        assert isinstance(post, gs.Posterior)
        np.testing.assert_allclose(post.draws, expected.draws, rtol=1e-7)  # the very same chains
        expected.draws = post.draws
        assert_close(post.predict(), expected.predict())
        assert_close(post.predict(to_dask_array(problem.X)), expected.predict())
        outcomes = post.predict(
            to_dask_array(np.zeros((ROWS, 1)), (300, 300)), which="response"
        ).compute()
        assert not np.array_equal(outcomes[..., :300], outcomes[..., 300:])
        actual, reference = (
            m.to_arviz(log_likelihood=True).log_likelihood.y for m in (post, expected)
        )
        np.testing.assert_allclose(actual, reference, rtol=1e-9)
        converted = post.to_arviz(posterior_predictive=True, thin=2, seed=1)
        outcomes = post.predict(which="response", thin=2, seed=1).compute()
        np.testing.assert_array_equal(converted.posterior_predictive.y, outcomes)
        np.testing.assert_array_equal(converted.observed_data.y, problem.y)
        np.testing.assert_array_equal(converted.observed_data.row, np.arange(ROWS))


@pytest.mark.filterwarnings("ignore::gpustat.ConvergenceWarning")
def test_a_checkpoint_knows_its_rows_however_they_are_cut(tmp_path):
    X, y = logistic_data(ROWS, 2)
    settings = {"draws": 5, "tune": 5, "progress": False, "checkpoint": tmp_path / "run"}
    with gs.distributed.GLM(to_dask_array(X), y, "binomial") as model:
        first = model.sample(**settings)
    np.testing.assert_array_equal(gs.GLM(X, y, "binomial").sample(**settings).draws, first.draws)
    other = gs.distributed.GLM(to_dask_array(X[::-1]), y, "binomial")
    with other, pytest.raises(ValueError, match="differs in its X"):
        other.sample(**settings)


def test_reports_files_and_pickles(tmp_path):
    data = policies(ROWS)
    options = {"family": "poisson", "exposure": "years"}
    frame = dd.from_pandas(data.sort_index(), 3)
    in_memory = [
        gs.GLM.from_formula(f"claims ~ {x}", data, **options).fit() for x in ("age", "age + zone")
    ]
    with (
        gs.distributed.GLM.from_formula("claims ~ age", frame, **options) as small,
        gs.distributed.GLM.from_formula("claims ~ age + zone", frame, **options) as model,
        pickle.loads(pickle.dumps(model)) as copy,
    ):
        fit = model.fit()
        assert_equal_fits(copy.fit(), in_memory[1])
        assert fit.lr_test(small.fit()).statistic == pytest.approx(
            in_memory[1].lr_test(in_memory[0]).statistic
        )
        assert fit.pearson_chi2 == pytest.approx(in_memory[1].pearson_chi2, rel=1e-10)
        assert len(fit.plot().axes[0].collections[0].get_offsets()) == ROWS
        joined = frame.assign(rate=fit.predict(exposure=1)).compute()
        assert_close(joined.rate, in_memory[1].predict(exposure=1).sort_index())
    assert str(fit.summary()) == str(in_memory[1].summary())
    assert b"gpustat._distributed" not in pickle.dumps(fit)
    fit.save(tmp_path / "fit")
    for opened in (gs.load(tmp_path / "fit"), pickle.loads(pickle.dumps(fit))):
        assert type(opened) is gs.GLMFit
        assert str(opened.summary()) == str(fit.summary())
        assert_close(opened.predict(data), in_memory[1].predict(data))


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("years", np.inf, r"in partition 4: X has inf in row 9, column 1 \('years'\)"),
        ("years", np.nan, r"in partition 4: \w+ has .*NaN.* in row 9, column .*'years'"),
        ("claims", -1, "in partition 4: y must be 0 or more .* row 9 is -1"),
    ],
)
def test_bad_data_is_named(column, value, message, client):
    data = policies(ROWS)
    data.loc[data.index[260], column] = value
    frame = to_dask_frame(data)
    with pytest.raises(ValueError, match=message):
        gs.distributed.GLM(frame[["age", "years"]], frame.claims, "poisson")
    with pytest.raises(ValueError, match=message):
        gs.distributed.GLM.from_formula("claims ~ age + years", frame, "poisson")
    eventually(lambda: "Shard" not in str(dict(client.has_what())))


def test_bad_arguments_are_named():
    data = policies(ROWS)
    frame, X, y = (
        to_dask_frame(data),
        to_dask_array(np.eye(ROWS, 2)),
        to_dask_array(np.arange(ROWS)),
    )
    outside = frame.age  # noqa: F841
    make, from_formula = gs.distributed.GLM, gs.distributed.GLM.from_formula
    cases = [
        (TypeError, "X must be a Dask array or frame", lambda: make(np.eye(3), y)),
        (TypeError, "data must be a Dask frame", lambda: from_formula("claims ~ age", data)),
        (TypeError, "client must be a distributed.Client", lambda: make(X, y, client="tcp://")),
        (ValueError, "y has 599 rows, but X has 600", lambda: make(X, y[1:])),
        (
            ValueError,
            "y has 1 partitions, but X has 6",
            lambda: make(X, dd.from_pandas(data.age, 1)),
        ),
        (ValueError, "data has no column 'aeg'", lambda: from_formula("claims ~ aeg", frame)),
        (ValueError, "no rows", lambda: make(X[:0], y[:0])),
        (ValueError, "every row has a weight of 0", lambda: make(X, y, weights=0)),
        (ValueError, "classes, and the limit is 256", lambda: make(X, y, "multinomial")),
        (gs.DeviceError, "there is no device 'gpu:99'", lambda: make(X, y, device="gpu:99")),
    ]
    for kind, message, call in cases:
        with pytest.raises(kind, match=message):
            call()
    with pytest.raises(ValueError, match="'outside', which must be a column of data"):
        from_formula("claims ~ np.log(outside)", frame)
