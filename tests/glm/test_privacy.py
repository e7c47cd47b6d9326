"""A pickle holds only the columns used, and a saved file nothing of the rows."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import gpustat as gs
from tests.support.glm import assert_equal_fits, has_secrets, people

pytestmark = pytest.mark.filterwarnings("ignore::gpustat.ConvergenceWarning")

FORMS = {
    "pandas": lambda data: data,
    "polars": lambda data: pl.DataFrame(data.to_dict("list")),
    "dict": lambda data: {name: column.to_numpy() for name, column in data.items()},
    "records": lambda data: data.to_records(index=False),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("formula", ["claims ~ scale(age) + zone", "claims ~ 1"])
def test_a_pickle_has_no_other_column(form, formula):
    model = gs.GLM.from_formula(formula, FORMS[form](people()), "poisson", exposure="years")
    fit = model.fit(cov_type="cluster", groups="agent")
    for pickled in (model, fit, model.sample(5, tune=5, progress=False)):
        assert not has_secrets(pickle.dumps(pickled))
    copy = pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(fit))))
    assert_equal_fits(copy.model.fit(cov_type="cluster", groups="agent"), fit)
    np.testing.assert_allclose(copy.predict(exposure="years"), fit.predict())
    with pytest.raises(ValueError, match=r"no column 'salary': it was pickled.*values in place"):
        copy.predict(offset="salary")
    assert model.fit(cov_type="cluster", groups="name").converged


@pytest.mark.parametrize(
    "formula", ["claims ~ I(data.age)", "claims ~ I(age - data['age'].mean())"]
)
def test_a_frame_that_the_formula_names_is_not_pickled(formula):
    data = people()
    assert not has_secrets(pickle.dumps(gs.GLM.from_formula(formula, data).fit()))


def test_a_pickle_has_no_notes_and_no_categories_of_other_rows(staff):
    few = staff.assign(code=staff.code.cat.rename_categories(["a", "b", *staff.id[2:]]))
    few = few.iloc[[0, 1, 0, 1, 0]].reset_index(drop=True).assign(y=[1, 2, 4, 3, 0], x=range(5))
    few.attrs["ids"] = list(staff.id)
    fit = gs.GLM.from_formula("y ~ x", few).fit(cov_type="cluster", groups="code")
    assert b"SECRET" not in pickle.dumps(fit)
    assert few.attrs


@pytest.mark.parametrize("has_formula", [True, False])
def test_a_file_has_no_row_label_or_cluster(has_formula, tmp_path):
    data = people().set_index("name", drop=False).rename_axis(None)
    data["one"] = np.arange(len(data)) == 3
    model = (
        gs.GLM.from_formula("salary ~ age + one", data, weights="years", offset=data.salary / 2)
        if has_formula
        else gs.GLM(data[["age", "one"]], data.salary, weights=data.years)
    )
    groups = pd.Series([f"PRIVATE {row % 9} " for row in range(len(data))], data.index)
    groups.iloc[0] = "PRIVATE 0"
    with pytest.warns(gs.DataWarning, match="groups has the clusters|are NaN"):
        fit = model.fit(cov_type="cluster", groups=groups)
    for result in (fit, model.sample(5, tune=5, progress=False)):
        result.save(tmp_path / "result")
        with np.load(tmp_path / "result") as members:
            assert not has_secrets(b"".join(members[name].tobytes() for name in members))
            assert all(len(data) not in members[name].shape for name in members)


@pytest.fixture
def staff():
    rng, ids = np.random.default_rng(0), [f"SECRET{i:04}" for i in range(300)]
    columns = {"y": rng.normal(size=300), "pay": rng.uniform(1e4, 1e5, 300), "id": ids}
    return pd.DataFrame(columns | {"code": pd.Categorical(ids)}, index=ids)


@pytest.mark.parametrize(
    "term",
    [
        "I(pay - listed.mean())",
        "bs(pay, knots=np.quantile(listed, [0.3, 0.6]))",
        "bs(pay, knots=staff.pay.quantile([0.3, 0.6]))",
        "log(listed)",
        "I(pay / staff['pay'].std())",
        "I(id.map(lookup))",
        "np.isin(id, chosen)",
        "C(code.str[-1])",
        "I(code.str[-1] == '1')",
        "pay.rank()",
    ],
)
def test_a_file_holds_no_row_and_no_id(staff, tmp_path, term):
    listed, chosen = staff.pay.to_numpy(), list(staff.id[:5])  # noqa: F841
    lookup = dict(zip(staff.id, staff.pay, strict=True))  # noqa: F841
    fit = gs.GLM.from_formula(f"y ~ {term}", staff).fit(cov_type="cluster", groups="id")
    fit.save(path := tmp_path / "fit")
    content = path.read_bytes()
    assert b"SECRET" not in content
    is_held = [pay.tobytes() in content or str(pay)[:12].encode() in content for pay in listed]
    assert sum(is_held) <= 2  # a spline's bounds
    if term != "pay.rank()":
        new = staff.assign(listed=listed)[:9] if term == "log(listed)" else staff[:9]
        assert_allclose(gs.load(path, trust=True).predict(new), fit.fittedvalues[:9])
