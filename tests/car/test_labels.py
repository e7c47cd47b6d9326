"""How the labels of y and X find their cells in a CAR model."""

import numpy as np
import pandas as pd
import pytest

import gpustat as gs
from gpustat import car
from tests.support.car import AREAS, IDS, LINKS, assert_same, sample

RNG = np.random.default_rng(0)
Y, X = RNG.normal(size=(2, 11, 12))
PANEL = [car.rw1(11), AREAS]
MONTHS = pd.date_range("2020-01-01", periods=11, freq="MS")
WORDS = list("zyxabcmlkfe")


def long(values, *labels):
    return pd.Series(values.ravel(), pd.MultiIndex.from_product(labels))


def shuffle(table, seed=0):
    return table.sample(frac=1, random_state=seed)


@pytest.fixture(scope="module")
def expected():
    return sample(Y, PANEL, draws=20, X=X)


def test_a_series_is_joined_by_id_and_absent_areas_stay():
    y, x = RNG.normal(size=(2, 12))
    table = pd.DataFrame({"y": y, "x": x}, index=pd.Index(map(int, IDS), name="county"))
    shuffled = table.sample(frac=1, random_state=1).drop(1007)
    y[3] = np.nan
    expected = sample(y, AREAS, draws=50, X=x)
    for variant in (shuffled[["x"]], shuffled.x.to_numpy(), table.x):
        post = sample(shuffled[["y"]], AREAS, draws=50, X=variant)
        np.testing.assert_allclose(post.tau, expected.tau, rtol=1e-8)
        assert np.isnan(post.predict()[:, -1]).all() == (len(variant) == 11)
    assert_same(post, expected)
    assert post.phi_mean.index.name == "county"
    assert post.phi_mean[1009] == pytest.approx(expected.phi_mean[4])
    assert post.phi_sd["01007"] == pytest.approx(expected.phi_sd[3])


def test_long_and_wide_tables_are_joined_along_each_axis():
    y = RNG.normal(size=(4, 12))
    y[2, 5] = y[:, 8] = np.nan
    structures = [car.rw1(4), AREAS]
    expected = sample(y, structures, draws=30)
    wide = pd.DataFrame(y, range(2001, 2005), IDS).drop(columns=IDS[8]).iloc[:, ::-1]
    post = sample(wide, structures, draws=30)
    assert_same(post, expected)
    assert list(post.phi_mean.columns) == [*wide.columns, IDS[8]]
    post = sample(wide.stack().dropna().sample(frac=1, random_state=0), structures, draws=30)
    assert_same(post, expected)
    assert post.phi_mean[2003, IDS[5]] == pytest.approx(expected.phi_mean[2, 5])
    with pytest.raises(ValueError, match="level 0 of y's index has 3 distinct labels"):
        gs.CAR(wide.drop(2002).stack(), structures)


def test_ids_that_do_not_match_are_listed():
    y = pd.Series(RNG.normal(size=12), [*IDS[:10], "Lost", "99"])
    with pytest.raises(ValueError, match="'Lost', '99'"):
        gs.CAR(y, AREAS)


@pytest.mark.parametrize(
    "times",
    [
        range(1, 12),
        [str(at) for at in range(1, 12)],
        [f"week {at}" for at in range(1, 12)],
        MONTHS,
        MONTHS.to_period(),
        MONTHS.strftime("%Y-%m"),
        list(MONTHS.date),
        pd.to_timedelta(range(11), "h"),
        pd.interval_range(0, 55, 11),
        pd.Categorical(WORDS, WORDS),
        pd.Categorical([f"t{at}" for at in range(11)]),
    ],
    ids=lambda times: repr(times[1]),
)
def test_rows_in_any_order_are_sorted_along_a_scale(expected, times):
    y, x = shuffle(long(Y, times, IDS)), shuffle(long(X, times, IDS), 1)
    post = sample(y, PANEL, draws=20, X=x)
    assert_same(post, expected)
    assert list(post.phi_mean.index) == list(y.index)


def test_words_keep_the_order_of_the_rows_which_must_agree(expected):
    y = long(Y, WORDS, IDS)
    by_area = y.iloc[np.arange(132).reshape(11, 12).T.ravel()]
    assert_same(sample(by_area, PANEL, draws=20, X=shuffle(long(X, WORDS, IDS))), expected)
    with pytest.raises(ValueError, match="the rows do not agree on the order of level 0"):
        gs.CAR(shuffle(y), PANEL)


def test_x_follows_the_labels_of_y_along_lines():
    lines = [car.rw1(11), car.rw1(12)]
    y, x = (pd.DataFrame(values, MONTHS, range(1, 13)) for values in (Y, X))
    plain = sample(Y, lines, draws=20, X=X)
    for variant in (x, x.iloc[::-1, ::-1], shuffle(x.stack()), X, pd.Series(X.ravel())):
        assert_same(sample(y, lines, draws=20, X=variant), plain)
    with pytest.raises(ValueError, match="X has a different pandas index"):
        gs.CAR(y[1], lines[0], X=shuffle(x))


def test_a_wide_x_is_joined_by_id(expected):
    y, x = (pd.DataFrame(values, MONTHS, IDS) for values in (Y, X))
    for variant in (x, x.iloc[::-1, ::-1], X[:, ::-1]):
        assert_same(sample(y.iloc[:, ::-1], PANEL, draws=20, X=variant), expected)


def test_a_grid_may_be_one_level_or_one_axis_of_a_table():
    structures, y = [AREAS, car.grid(2, 3)], Y[:6].T
    plain = sample(y, structures, draws=20)
    frame = pd.DataFrame(y, IDS)
    for variant in (frame, frame.stack(), long(y, IDS, range(2), range(3))):
        assert_same(sample(shuffle(variant), structures, draws=20), plain)


def test_a_matrix_that_is_numbered_from_1_has_those_ids():
    numbers = pd.RangeIndex(1, 13)
    structure = car.graph(pd.DataFrame(LINKS, numbers, numbers))
    post = sample(shuffle(pd.Series(Y[0], numbers)), structure, draws=20)
    assert_same(post, sample(Y[0], AREAS, draws=20))


def test_a_data_array_is_joined_along_a_graph(expected):
    xarray = pytest.importorskip("xarray")
    y, x = (xarray.DataArray(values, {"time": MONTHS, "area": IDS}) for values in (Y, X))
    assert_same(sample(y[:, ::-1], PANEL, draws=20, X=x.roll(area=3, roll_coords=True)), expected)
    assert_same(sample(y[0, ::-1], AREAS, draws=20), sample(Y[0], AREAS, draws=20))


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (pd.Index([2001, 2002, 2004, 2005, 2006], name="year"), "not evenly spaced: 2002 is"),
        (["Apr", "Feb", "Jan", "Mar", "May"], "are in alphabetical order"),
    ],
)
def test_labels_that_are_not_even_steps_are_warned_of(labels, message):
    with pytest.warns(gs.DataWarning, match=rf"along rw1\(5\).*{message}"):
        post = sample(pd.Series(Y[0, :5], labels), car.rw1(5), draws=20)
    assert_same(post, sample(Y[0, :5], car.rw1(5), draws=20))


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (MONTHS[[0, 2, 1, 3, 4]], "2020-03-01.* is followed by 2020-02-01"),
        (["1", "10", "11", "8", "9"], "11 is followed by 8"),
    ],
)
def test_labels_that_are_out_of_order_are_refused(labels, message):
    with pytest.raises(ValueError, match=f"are not in order: {message}"):
        gs.CAR(pd.Series(Y[0, :5], labels), car.rw1(5))


@pytest.mark.parametrize("labels", [MONTHS[4::-1], [7, 2, 30, 31, 4], WORDS[:5]])
def test_reversed_times_row_numbers_and_words_are_taken_as_they_come(labels):
    post = sample(pd.Series(Y[0, :5], labels), car.rw1(5), draws=20)
    assert_same(post, sample(Y[0, :5], car.rw1(5), draws=20))


WIDE = pd.DataFrame(Y, MONTHS, IDS)
BY_AREA = pd.Series(Y.T.ravel(), np.repeat(IDS, 11))


@pytest.mark.parametrize(
    ("y", "x", "message"),
    [
        (long(Y, MONTHS, [0, 1], range(6)), None, "y's index has 3 levels, which does not suit"),
        (WIDE, long(X, MONTHS, [0, 1], range(6)), "X's index has 3 levels, but y has 2 axes"),
        (BY_AREA, None, "y's index has the graph's ids, but not in the order of the cells"),
        (Y, BY_AREA, "X's index has the graph's ids, but not in the order of the cells"),
        (WIDE, long(X, MONTHS.shift(1), IDS), "X's index has 1 label.* not in y"),
        (WIDE, WIDE.stack().iloc[1:], "X may be missing only where y is"),
        (WIDE.stack().iloc[[0, *range(132)]], None, "y has repeated labels"),
        (long(Y, [None, *WORDS[1:]], IDS), None, "level 0 of y's index has a missing label"),
    ],
)
def test_labels_that_cannot_be_joined_are_refused(y, x, message):
    with pytest.raises(ValueError, match=message):
        gs.CAR(y, PANEL, X=x)
