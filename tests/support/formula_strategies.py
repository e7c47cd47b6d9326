"""Generated tables and formulas, with each expression's meaning in plain float64 pandas."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from hypothesis import strategies as st

ROWS = 60
START = pd.Timestamp("2024-03-01", tz="America/New_York")

TYPES = {
    "x": ["float64", "Float64", "float64[pyarrow]", "object"],
    "holed": ["float64", "Float64", "float64[pyarrow]", "object"],
    "n": ["int64", "int8", "uint8", "Int16", "int32[pyarrow]", "float64", "object"],
    "flag": ["bool", "boolean", "bool[pyarrow]", "object"],
    "g": ["str", "string[pyarrow]", "category", "object"],
    "time": [f"datetime64[{unit}, America/New_York]" for unit in ("s", "ms", "ns")],
}
INDEXES = {
    "positions": lambda rng: pd.RangeIndex(ROWS),
    "shuffled": lambda rng: rng.permutation(ROWS),
    "text": lambda rng: [f"row {number}" for number in rng.permutation(ROWS)],
    "repeated": lambda rng: rng.integers(0, 9, ROWS),
}
types = st.fixed_dictionaries({name: st.sampled_from(dtypes) for name, dtypes in TYPES.items()})


@st.composite
def tables(draw):
    """Give a table in plain types."""
    rng = np.random.default_rng(draw(st.integers(0, 99)))
    columns = {
        "y": rng.normal(size=ROWS),
        "x": rng.uniform(1, 5, ROWS),
        "holed": np.where(rng.random(ROWS) < 0.15, np.nan, rng.normal(size=ROWS)),
        "n": rng.integers(1, 128, ROWS),
        "flag": rng.random(ROWS) < 0.4,
        "g": rng.permutation(np.resize(["a", "b", "c d"], ROWS)),
        "time": START + pd.to_timedelta(rng.integers(0, 1000, ROWS), "h"),
    }
    return pd.DataFrame(columns, INDEXES[draw(st.sampled_from(list(INDEXES)))](rng))


def soften(values):
    return values / (1 + abs(values))


def share_of_total(values):
    return values / abs(values).sum()


def _above(values, limit):
    return (values > limit).astype(float).mask(values.isna())


@dataclass(frozen=True)
class Expression:
    text: str
    meaning: object  # a function of the table
    reads_other_rows: bool = False

    def __repr__(self):
        return self.text


LEAVES = [
    *(Expression(name, lambda t, name=name: t[name] * 1.0) for name in ("x", "holed", "n", "flag")),
    Expression("(g == 'b')", lambda t: (t.g == "b") * 1.0),
    Expression("(~flag)", lambda t: 1.0 - t.flag),
    Expression("time.dt.hour", lambda t: t.time.dt.hour * 1.0),
    Expression("(time - START).dt.days", lambda t: (t.time - START).dt.days * 1.0),
    Expression("holed.fillna(holed.median())", lambda t: t.holed.fillna(t.holed.median())),
]
# Functions of an expression's values and of the column x, which keeps a result from being constant.
OF_ONE_ROW = {
    "(-{})": lambda a, x: -a,
    "({}**2)": lambda a, x: a**2,
    "({} > 0.51234)": lambda a, x: _above(a, 0.51234),
    "log(1 + abs({}))": lambda a, x: np.log(1 + abs(a)),
    "np.maximum({}, 0.5)": lambda a, x: np.maximum(a, 0.5),
    "pmin({}, x)": lambda a, x: np.minimum(a, x),
    "ifelse(x > 3, {}, x)": lambda a, x: a.where(x > 3, x),
    "(x + as.numeric({}))": lambda a, x: x + a,
    "soften({} * x)": lambda a, x: soften(a * x),
    "({0} - {0}.mean())": lambda a, x: a - a.mean(),
    "(x / (x + {}).max())": lambda a, x: x / (x + a).max(),
    "(x + center({}))": lambda a, x: x + a - a.mean(),
    "(x * scale(x + {}))": lambda a, x: x * (x + a - (x + a).mean()) / (x + a).std(),
}
OF_OTHER_ROWS = {
    "lag({} + x)": lambda a, x: (a + x).shift(),
    "({} + x).rank()": lambda a, x: (a + x).rank(),
    "({} + x).cumsum()": lambda a, x: (a + x).cumsum(),
    "share_of_total({} + x)": lambda a, x: share_of_total(a + x),
}
OPERATORS = {"+": np.add, "-": np.subtract, "*": np.multiply}
LEVELS = ["g", "C(g, Sum)", "C(flag)", "C(n % 3)", "C(time.dt.hour > 11)", "C(g.str.upper())"]
LEVELS += ["factor(n % 3)", "cut(x, c(0, 2, 4, Inf))", "ifelse(flag, 'yes', 'no')"]
BASES = ["bs(x, df=4)", "poly(n, 2)", "cr(x, df=3, constraints='center')", "offset(log(x))"]
BASES += ["ns(x, df=3)"]


def _applied(form, inner):
    function = (OF_ONE_ROW | OF_OTHER_ROWS)[form]
    return Expression(
        form.format(inner.text),
        lambda t: function(inner.meaning(t), t.x),
        inner.reads_other_rows or form in OF_OTHER_ROWS,
    )


def _joined(left, sign, right):
    return Expression(
        f"({left.text} {sign} {right.text})",
        lambda t: OPERATORS[sign](left.meaning(t), right.meaning(t)),
        left.reads_other_rows or right.reads_other_rows,
    )


expressions = st.recursive(
    st.sampled_from(LEAVES),
    lambda inner: (
        st.builds(_applied, st.sampled_from([*OF_ONE_ROW, *OF_OTHER_ROWS]), inner)
        | st.builds(_joined, inner, st.sampled_from(list(OPERATORS)), inner)
    ),
    max_leaves=4,
)


@st.composite
def formulas(draw):
    """Give a formula, and whether a term may depend on other rows."""
    inner = draw(st.lists(expressions, min_size=1, max_size=2))
    terms = [f"I({expression.text})" for expression in inner]
    terms[0] += draw(st.sampled_from([" + ", " * ", ":"])) + draw(st.sampled_from(LEVELS))
    terms += draw(st.lists(st.sampled_from(BASES), max_size=1))
    return "y ~ " + " + ".join(terms), any(expression.reads_other_rows for expression in inner)


subsets = st.lists(st.integers(0, ROWS // 2), min_size=1, max_size=5)
