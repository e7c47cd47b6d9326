"""Bar terms: the groups, columns and rows that a formula and a table give."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gpustat as gs
from gpustat._glmm.groups import Group

ROWS = 240


@pytest.fixture
def data():
    rng, row = np.random.default_rng(0), np.arange(ROWS)
    columns = {name: rng.normal(size=ROWS) for name in ("y", "x", "z")}
    columns |= {"g": 100 + 7 * (row % 12), "h": row // 40, "k": row % 2}
    return pd.DataFrame(columns | {"f": rng.choice(list("abc"), ROWS)})


def training(formula, data, *family, **options):
    return gs.GLMM(formula, data, *family, device="cpu", **options)._training


def blocks(formula, data, **options):
    """Give each group's blocks, as lists of their columns' names."""
    return {
        group.name: [list(group.column_names[block]) for block in group.block_slices]
        for group in training(formula, data, **options).groups
    }


ONE = "Intercept"


@pytest.mark.parametrize(
    ("terms", "expected"),
    [
        ("(1|g)", {"g": [[ONE]]}),
        ("((1 | g))", {"g": [[ONE]]}),
        ("(x|g)", {"g": [[ONE, "x"]]}),
        ("(0+x|g)", {"g": [["x"]]}),
        ("(x-1|g)", {"g": [["x"]]}),
        ("(-1 + x + z|g)", {"g": [["x", "z"]]}),
        ("(x||g)", {"g": [[ONE], ["x"]]}),
        ("(1|g) + (1|h) + (0 + x + z|g)", {"g": [[ONE], ["x", "z"]], "h": [[ONE]]}),
        ("(f|g)", {"g": [[ONE, "f[T.b]", "f[T.c]"]]}),
        ("(f||g)", {"g": [[ONE], ["f[T.b]"], ["f[T.c]"]]}),
        ("(0 + f||g)", {"g": [["f[a]"], ["f[b]"], ["f[c]"]]}),
        ("(x*z|g)", {"g": [[ONE, "x", "z", "x:z"]]}),
        ("(0 + I(x**2) + exp(z)|g)", {"g": [["I(x ** 2)", "exp(z)"]]}),
        ("(0 + I((x > 0) | (z > 0))|g)", {"g": [["I((x > 0) | (z > 0))"]]}),
        ("(1|g:h)", {"g:h": [[ONE]]}),
        ("(1|g:h) + (0 + x|h:g)", {"g:h": [[ONE], ["x"]]}),
        ("(1|h/g)", {"h": [[ONE]], "h:g": [[ONE]]}),
        ("(x|k/h/f)", {"k": [[ONE, "x"]], "k:h": [[ONE, "x"]], "k:h:f": [[ONE, "x"]]}),
        ("(1|factor(g)) + (1|C(h))", {"factor(g)": [[ONE]], "C(h)": [[ONE]]}),
        ("(1|I(g // 14))", {"I(g // 14)": [[ONE]]}),
    ],
)
def test_bar_terms_give_lme4s_groups(data, terms, expected):
    assert blocks(f"y ~ x + {terms}", data) == expected


@pytest.mark.parametrize(
    ("formula", "names"),
    [
        ("y ~ (1|g)", [ONE]),
        ("y ~ 0 + (1|g)", []),
        ("y ~ -1 + (1|g)", []),
        ("y ~ (1|g) - 1 + x", ["x"]),
        ("y ~ (1|g) + 0", []),
        ("y ~ x + (1|g) - 1", ["x"]),
        ("y ~ (x + (1|g)) + z", [ONE, "x", "z"]),
        ("y ~ (x + z)**2 + (1|g) - x:z", [ONE, "x", "z"]),
        ("y ~ . + (x|g) + (1|h:f)", [ONE, "x", "z", "k"]),
        ("y ~ x + offset(z) + (1|g)", [ONE, "x"]),
        ("y ~ g + (1|g)", [ONE, "g"]),
    ],
)
def test_the_other_terms_are_the_fixed_part(data, formula, names):
    assert gs.GLMM(formula, data, device="cpu").names == [*names, "sigma"]


def test_awkward_names_and_the_callers_variables(data):
    table = data.rename(columns={"g": "site | (id)", "x": "dose+1", "h": "Plot.No"})
    batch = np.arange(ROWS) % 5  # noqa: F841
    formula = "y ~ . + (`dose+1` | `site | (id)`) + (1 | Plot.No) + (1 | batch)"
    model = gs.GLMM(formula, table[["y", "dose+1", "site | (id)", "Plot.No"]], device="cpu")
    assert model.level_counts == {"site | (id)": 12, "Plot.No": 6, "batch": 5}
    assert model.names == [ONE, "dose+1", "sigma"]


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ x", "no random effects.*GLM.from_formula"),
        ("y ~ x + 1|g", "outside parentheses"),
        ("y ~ x + (1|g) | h", "outside parentheses"),
        ("y ~ x:(1|g)", "term of its own"),
        ("y ~ (1|g) - (1|h)", "term of its own"),
        ("y ~ (1|g)(1|h)", "term of its own"),
        ("y ~ (1|g) + (x|g)", "group g has the column 'Intercept' more than once"),
        ("y ~ (1|h/g) + (1|g:h)", "group h:g has the column 'Intercept' more than once"),
        ("y ~ (0|g)", r"\(0\|g\) has no columns"),
        ("y ~ (|g)", "must have terms"),
        ("y ~ (1|)", "must have terms"),
        ("y ~ (1|g|h)", "must have terms"),
        ("y ~ (1|||g)", "must have terms"),
        ("y ~ ((1|h)|g)", "must have terms"),
        ("y ~ (1|1)", "must have a grouping factor"),
        ("y ~ (1|.)", "must have a grouping factor"),
        ("y ~ (offset(x)|g)", "has an offset"),
        ("y ~ (1|poly(x, 2))", "grouping factor must be one column"),
        ("y ~ diag(x|g)", r"\(x \|\| g\)"),
        ("y ~ (1|g %in% h)", "write a:b"),
        ("y ~ (1|site)", "no column 'site'"),
        ("y ~ (dose|g)", "no column 'dose'"),
        ("y ~ x + (1|g", "not in pairs"),
        ("y ~ x + 1|g)", "not in pairs"),
        ("y ~ x * + (1|g)", "cannot be read"),
        ("(1|g)", "outcome ~ terms"),
    ],
)
def test_a_bad_formula_is_refused(data, formula, message):
    with pytest.raises(ValueError, match=message):
        training(formula, data)


@pytest.mark.parametrize("formula", ["y ~ x + (1 | g)", "y ~ (x || g)", "y ~ (1 | g) | h"])
def test_a_glm_points_to_glmm(data, formula):
    with pytest.raises(ValueError, match=r"gpustat\.GLMM"):
        gs.GLM.from_formula(formula, data)


def test_the_codes_and_columns_are_those_of_the_table(data):
    model = training("y ~ (x + f | k:g)", data)
    (group,), (rows,) = model.groups, model.group_rows
    assert group.levels[rows.codes].tolist() == list(zip(data.k, data.g, strict=True))
    expected = np.column_stack([np.ones(ROWS), data.x, data.f == "b", data.f == "c"])
    assert_array_equal(rows.matrix(), expected)


def test_the_model_keeps_its_own_copy():
    table = {"y": np.sin(np.arange(40)), "x": np.cos(np.arange(40))}
    table["g"] = np.arange(40, dtype=np.int32) % 4
    (rows,) = training("y ~ (x|g)", table).group_rows
    assert not np.shares_memory(rows.codes, table["g"])
    assert not np.shares_memory(rows.columns[1], table["x"])


@pytest.mark.parametrize("column", ["y", "x", "z", "g", "f"])
def test_a_missing_value_anywhere_is_refused_or_dropped(data, column):
    data.index = data.index[::-1]
    table = data.astype({"g": "Int64"})
    table.iloc[[3, 50], table.columns.get_loc(column)] = None
    formula = "y ~ x + (x + z | g) + (1 | h:f)"
    with pytest.raises(ValueError, match=f"row 3, column '{column}'"):
        training(formula, table)
    with pytest.warns(gs.DataWarning, match=f"dropped 2 of 240 rows .* '{column}'"):
        model = training(formula, table, missing="drop")
    complete = training(formula, table.dropna())
    assert model._rows.labels.equals(complete._rows.labels)
    for rows, expected in zip(model.group_rows, complete.group_rows, strict=True):
        assert_array_equal(rows.codes, expected.codes)
        assert_array_equal(rows.matrix(), expected.matrix())


def test_huge_ids_stay_apart_beside_a_missing_one(data):
    data["g"] = (data.g + 2**60).astype("Int64").mask(data.index == 3)
    with pytest.warns(gs.DataWarning, match="dropped 1 of"):
        (group,) = training("y ~ (1|g)", data, missing="drop").groups
    assert group.levels.tolist() == list(range(2**60 + 100, 2**60 + 178, 7))
    assert group.read_new({"g": data.g[:5]}, None).codes.tolist() == [0, 1, 2, -1, 4]


@pytest.mark.parametrize("term", ["(1|g)", "(1|k:g)"])
@pytest.mark.parametrize(("base", "dtype"), [(10**17, float), (10**19 * 2, object), (10**8, "f4")])
def test_ids_that_a_float_cannot_hold_give_a_warning(data, term, base, dtype):
    data["g"] = pd.Series([base + 1001 * int(level) for level in data.g], dtype=dtype)
    with pytest.warns(gs.DataWarning, match=r"\bg\b.* may have become one level"):
        training(f"y ~ {term}", data)


def test_a_row_that_a_product_makes_missing_leaves_the_groups_too(data):
    data.loc[5, ["x", "z"]] = np.inf, 0
    with pytest.warns(gs.DataWarning, match="dropped 1 of"):
        model = training("y ~ x:z + (z|g)", data, missing="drop")
    assert_array_equal(model.group_rows[0].columns[1], data.z.drop(5))


@pytest.mark.parametrize(
    ("term", "message"),
    [
        ("(log(x + 9)|g)", "column 'log.x . 9.' of the group g has NaN in row 7"),
        ("(z|g)", "column 'z' of the group g has an infinity in row 9"),
        ("(1|cut(x, c(-5, 0, 5)))", "grouping factor cut.* has a missing value .NaN. in row 7"),
    ],
)
def test_an_invalid_value_in_a_bar_term_is_named(data, term, message):
    data.loc[7, "x"], data.loc[9, "z"] = -10, np.inf
    with pytest.raises(ValueError, match=message):
        training(f"y ~ {term}", data)


@pytest.mark.parametrize("argument", ["weights", "freq_weights", "trials"])
def test_levels_with_no_active_row_are_dropped(data, argument):
    data["size"] = (data.g != 107) * (data.f != "a") * 1.0
    data["y"] = data["size"] * (data.y > 0)
    data["g"] = pd.Categorical(data.g, [0, *np.unique(data.g)])
    model = training("y ~ (f|g)", data, "binomial", **{argument: "size"})
    (group,), (rows,) = model.groups, model.group_rows
    assert group.column_names == (ONE, "f[T.c]")
    assert group.levels.tolist() == [level for level in range(100, 178, 7) if level != 107]
    assert_array_equal(rows.is_new, data.g == 107)
    assert group.levels[rows.codes[~rows.is_new]].tolist() == data.g[data.g != 107].tolist()


def test_a_row_of_zero_weight_may_lack_its_level_and_slope(data):
    data = data.astype({"g": float}).assign(w=1.0)
    data.loc[4, ["g", "z", "w"]] = np.nan, np.nan, 0
    model = training("y ~ (z|g:h)", data, weights="w")
    assert np.flatnonzero(model.group_rows[0].is_missing).tolist() == [4]


def test_levels_that_look_alike_give_one_warning(data):
    data["f"] = data.f.replace({"c": "B"})
    for formula in ("y ~ (1|f)", "y ~ (1|h:f)", "y ~ (f|g)", "y ~ f + (f|g)"):
        with pytest.warns(gs.DataWarning, match="differ only in") as caught:
            training(formula, data)
        assert len(caught) == 1


@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame])
def test_new_rows_tell_new_levels_from_missing_ones(data, library):
    model = training("y ~ (scale(x) + bs(z, df=3) | h:f) + (1|g)", data)
    new = data.iloc[:6].to_dict("list")
    new["f"][1:4], new["g"][4:] = ["d", None, "d"], [None, 5]
    new = library(new)
    table = {name: new[name] for name in new.columns}
    for original, known in zip(model.groups, model.group_rows, strict=True):
        group = Group.restore(original.flatten(), False, {})
        rows = group.read_new(table, None)
        new_rows, missing_rows = ([1, 3], [2]) if group.name == "h:f" else ([5], [4])
        assert np.flatnonzero(rows.is_new).tolist() == new_rows
        assert np.flatnonzero(rows.is_missing).tolist() == missing_rows
        labels = rows.new_levels[rows.codes[new_rows] - len(group.levels)].tolist()
        assert labels == ([(0, "d")] * 2 if group.name == "h:f" else [5])
        is_known = ~rows.is_new & ~rows.is_missing
        assert_array_equal(rows.codes[is_known], known.codes[:6][is_known])
        assert_allclose(rows.matrix(), known.matrix(slice(6)), atol=1e-14)


def test_text_among_new_numeric_ids_is_pointed_at(data):
    (group,) = training("y ~ (1|g)", data).groups
    with pytest.raises(TypeError, match=r"numbers in the column 'g', but row 2 has 'new'"):
        group.read_new({"g": [100, None, "new", 107]}, None)


def test_one_of_a_pair_of_factors_may_be_missing_in_every_new_row(data):
    (group,) = training("y ~ (1|h:f)", data).groups
    assert group.read_new({"h": [0, 1], "f": [None, None]}, None).is_missing.all()


def test_new_rows_may_be_none_but_must_have_their_slopes(data):
    (group,) = training("y ~ (x|g)", data).groups
    assert group.read_new(dict(data.iloc[:0].items()), None).matrix().shape == (0, 2)
    with pytest.raises(ValueError, match=r"NaN\) in row 1, column 'x'"):
        group.read_new({"x": [0, np.nan], "g": [100, 100]}, None)
