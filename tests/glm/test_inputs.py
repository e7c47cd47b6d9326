"""What a GLM accepts, and how it refuses the rest."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import gpustat as gs
from tests.support.common import logistic_data

X, Y = logistic_data(100, 3)
X = np.round(8 * X)
FRAME = pd.DataFrame(X, columns=["age", "dose", "<b>"])
PARAMS = np.array([0.3, 0.1, -0.05, 0.02])


def answer(X, y=Y, **options):
    return np.hstack(gs.GLM(X, y, "binomial", **options).value_and_grad(PARAMS))


def changed(values, index, value):
    copy = np.array(values, dtype=float)
    copy[index] = value
    return copy


FORMS = {
    "Fortran order": lambda: np.asfortranarray(X),
    "reversed strides": lambda: X[::-1, ::-1].copy()[::-1, ::-1],
    "gaps": lambda: np.repeat(X, 2, axis=1)[:, ::2],
    "big-endian": lambda: X.astype(">f8"),
    "int8": lambda: X.astype("i1"),
    "int64": lambda: X.astype("i8"),
    "float16": lambda: X.astype("f2"),
    "long double": lambda: X.astype(np.longdouble),
    "objects": lambda: X.astype(object),
    "lists": X.tolist,
    "frame": lambda: FRAME,
    "mixed frame": lambda: FRAME.astype({"age": "int16", "dose": "Int64", "<b>": "Float32"}),
    "array on the cpu": lambda: gs.asarray(X, "int32", device="cpu"),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_x_gives_the_same_bits(device, form):
    actual = answer(FORMS[form](), dtype="double", device=device)
    np.testing.assert_array_equal(actual, answer(X, device=device))


def test_every_form_of_y_gives_the_same_bits():
    flags = Y.astype(bool)
    for y in (flags, Y.astype("u1"), Y[:, None], pd.Series(flags, dtype="boolean"), gs.asarray(Y)):
        np.testing.assert_array_equal(answer(X, y), answer(X))


@pytest.mark.parametrize(("dtype", "stored"), [(None, "float64"), ("single", "float32")])
def test_an_array_keeps_its_device(device, dtype, stored):
    values, y = logistic_data(1_500_000, 3)  # more than one piece of a transfer
    values = values.astype("f4")
    model = gs.GLM(gs.asarray(values, device=device), y, "binomial", dtype=dtype)
    assert (model.device, model.dtype) == (device, stored)
    np.testing.assert_array_equal(
        np.hstack(model.value_and_grad(PARAMS)), answer(values, y, device=device, dtype=dtype)
    )


def test_one_column_may_be_flat():
    assert gs.GLM(X[:, 0], Y, "binomial").names == ["Intercept", "x1"]
    assert gs.GLM(FRAME["dose"], Y, "binomial").names == ["Intercept", "dose"]


def test_the_model_keeps_its_own_copy(device):
    values, y = X.copy(), Y.copy()
    model = gs.GLM(values, y, "binomial", device=device)
    np.testing.assert_array_equal(values, X)
    values[:], y[:] = 0, 0
    np.testing.assert_array_equal(np.hstack(model.value_and_grad(PARAMS)), answer(X, device=device))


def test_labelled_params_are_matched_by_name():
    model = gs.GLM(FRAME, Y, "binomial")
    shuffled = pd.Series(PARAMS, index=model.names).iloc[[2, 0, 3, 1]]
    assert model.log_likelihood(shuffled) == model.log_likelihood(PARAMS)
    assert model.log_likelihood(shuffled.to_frame().T)[0] == model.log_likelihood(PARAMS)
    with pytest.raises(ValueError, match=r"params is labelled 'dose', 'const'"):
        model.log_likelihood(shuffled.rename({"Intercept": "const"}))


def test_polars_frames():
    polars = pytest.importorskip("polars")
    frame = polars.DataFrame(FRAME.to_dict("list")).cast({"age": polars.Int16})
    np.testing.assert_array_equal(answer(frame, polars.Series(Y)), answer(X))
    assert gs.GLM(frame["dose"], Y, "binomial").names == ["Intercept", "dose"]
    with pytest.raises(ValueError, match=r"NaN in row 0, column 0 \('age'\)"):
        answer(frame.shift(1))


SHUFFLED_Y = pd.Series(Y).sample(frac=1, random_state=0)
REFUSALS = [
    ({"y": Y[:-1]}, ValueError, "y has 99 rows, but X has 100"),
    ({"offset": np.ones(101)}, ValueError, "offset has 101 rows, but X has 100"),
    ({"X": changed(X, (57, 2), np.nan)}, ValueError, "X has NaN in row 57, column 2"),
    ({"X": changed(X, (99, 0), np.inf)}, ValueError, "X has inf in row 99, column 0"),
    ({"X": changed(X, (slice(3, None), 1), -np.inf)}, ValueError, "X has -inf in row 3, column 1"),
    ({"X": FRAME.astype("Int64").mask(FRAME.index.to_series() == 4)}, ValueError, "row 4.*'age'"),
    ({"X": np.ma.masked_where(changed(0 * X, (8, 1), 1), X)}, ValueError, "NaN in row 8, column 1"),
    ({"y": changed(Y, 7, 2)}, ValueError, "y must be 0 or 1, .* row 7 is 2"),
    ({"y": 2 * Y - 1}, ValueError, "y must be 0 or 1, .* is -1"),
    ({"y": changed(Y, 12, np.nan)}, ValueError, "y has NaN in row 12"),
    ({"y": np.c_[Y, Y]}, ValueError, "y must have one dimension"),
    ({"y": ["yes"] * 100}, TypeError, "y must hold real numbers"),
    ({"offset": changed(Y, 5, -np.inf)}, ValueError, "offset has -inf in row 5"),
    ({"offset": changed(Y, 5, 1e300), "dtype": "single"}, ValueError, "too large for float32"),
    ({"X": X[:0], "y": Y[:0]}, ValueError, "no rows"),
    ({"X": np.zeros((100, 2, 2))}, ValueError, r"shape is \(100, 2, 2\)"),
    ({"X": np.zeros((100, 32769), "i1")}, ValueError, "32769 columns, and the limit is 32768"),
    ({"X": X + 0j}, TypeError, "X must hold real numbers, not complex"),
    ({"X": scipy.sparse.csr_array(X * 1j)}, TypeError, "X must hold real numbers, not complex"),
    ({"weights": scipy.sparse.csr_array(X[:, :1])}, TypeError, "weights is sparse"),
    ({"X": FRAME.assign(zone=["north", *X[1:, 0]])}, TypeError, "'zone' .* 'north' in row 0"),
    ({"X": pd.Categorical(X[:, 0])}, TypeError, "X is categorical"),
    ({"X": FRAME.assign(day=pd.Timestamp(0))}, TypeError, "column 'day' .* convert dates"),
    ({"X": FRAME.assign(Intercept=1)}, ValueError, "named 'Intercept'"),
    ({"X": FRAME, "y": SHUFFLED_Y}, ValueError, "y has a different pandas index"),
    ({"family": "logistic"}, ValueError, "family must be one of 'bernoulli', 'binomial'"),
    ({"link": "sqrt"}, ValueError, "link must be one of 'logit'"),
    ({"intercept": "no"}, TypeError, "intercept must be True or False"),
    ({"dtype": "int32"}, TypeError, "dtype must be 'half', 'single' or 'double'"),
    ({"device": "tpu"}, gs.DeviceError, "no device 'tpu'; this machine has .*cpu"),
]


@pytest.mark.parametrize(("changes", "error", "message"), REFUSALS, ids=[r[2] for r in REFUSALS])
def test_bad_data_is_refused_and_the_next_call_works(device, changes, error, message):
    expected = answer(X, device=device)
    in_use = device.memory_stats()["in_use"]
    with pytest.raises(error, match=message):
        gs.GLM(**{"X": X, "y": Y, "family": "binomial", "device": device, **changes})
    assert device.memory_stats()["in_use"] <= in_use
    np.testing.assert_array_equal(answer(X, device=device), expected)


def test_nan_deep_in_a_device_array_names_its_row(device):
    values = np.zeros((1_500_000, 3), "f4")
    values[1_499_990, 1] = np.nan
    with pytest.raises(ValueError, match="NaN in row 1499990, column 1"):
        gs.GLM(gs.asarray(values, device=device), values[:, 0], "binomial")


@pytest.mark.parametrize(
    ("params", "offset", "message"),
    [
        (PARAMS[1:], None, r"shape \(4,\) or \(m, 4\), not \(3,\)"),
        (0.5, None, r"not \(\)"),
        (changed(PARAMS, 2, np.nan), None, "params has NaN at position 2"),
        (PARAMS, Y[1:], "offset has 99 rows"),
        (PARAMS, changed(Y, 3, np.nan), "offset has NaN in row 3"),
    ],
)
def test_bad_arguments_of_a_pass(device, params, offset, message):
    model = gs.GLM(X, Y, "binomial", device=device)
    for method in (model.value_and_grad, model.row_score):
        with pytest.raises(ValueError, match=message):
            method(params, offset=offset)
    np.testing.assert_array_equal(np.hstack(model.value_and_grad(PARAMS)), answer(X, device=device))
