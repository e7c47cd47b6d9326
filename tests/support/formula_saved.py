"""The formulas in tests/saved/1/formulas/, which gpustat 0.1 wrote by running this file."""

import json
import pickle
import warnings

import numpy as np
import pandas as pd  # noqa: F401

import gpustat as gs
from tests.support.saved import FIELD, ROWS, SAVED

FOLDER = SAVED / "1" / "formulas"
TABLE = {
    "y": FIELD,
    "x": 1 + ROWS * 7 % 41 / 10,
    "a b": np.cos(ROWS),
    "a-b": 5 + ROWS % 11.0,
    "n": 100_000 + ROWS * 9973 % 50_000,
    "dose": np.resize(np.float32([0.1, 0.2, 0.3]), 48),
    "p": ROWS % 2 == 0,
    "q": ROWS % 5 < 2,
    "g": [["north", "süd", "west"][i] for i in ROWS % 3],
    "day": np.datetime64("2020-01-01", "ns") + ROWS * np.timedelta64(1, "D"),
}
NEW = {name: column[10:16] for name, column in TABLE.items()}

# Right sides that mean the same today.
SOUND = {
    "splines": "bs(x, df=4) + cr(`a b`, df=3, constraints='center') + poly(n, 2)",
    "contrasts": "C(g, Sum) * scale(x) + C(p) + C(n % 3, Poly)",
    "arithmetic": "I(x**2) + I(p & q) + I(n * 2) + np.where(q, x, 0) + offset(log(x))",
    "dot": ". - day - g",
    "hashed": "hashed(g, levels=2) + hashed(n, 3)",
    "methods": "halve(x) + C(g.str[0]) + I(day.dt.day) + pd.cut(x, [0, 3, 9])",
}
# Right sides that 0.1 evaluated or saved wrongly, each with a part of the expected error.
FAULTY = {
    "exp10": ("exp10(x)", "exp10"),
    "knots": ("bs(x, knots=[4, 2, 3])", "did not sort"),
    "booleans": ("I(p + q)", "added booleans"),
    "wrapped": ("poly(n, 4, raw=True) + C(n > 120000)", "too narrow"),
    "mean": ("I(x - x.mean())", "other rows"),
    "rank": ("x.rank()", "other rows"),
    "lag": ("lag(x)", "other rows"),
    "twice": ("I(center(x) * center(x))", "one state"),
    "backticks": ("scale(`a b`) + scale(`a-b`)", "one state"),
    "offset": ("x * offset(`a b`)", "gave the offset a coefficient"),
    "threshold": ("I(dose > 0.1)", "float32"),
    "unit": ("I(day.astype('int64'))", "unit"),
}


def halve(values):
    return values / 2


def write_all():
    FOLDER.mkdir()
    fits, expected = {}, {}
    for name, right in (SOUND | {name: right for name, (right, _) in FAULTY.items()}).items():
        model = gs.GLM.from_formula(f"y ~ {right}", TABLE, missing="drop", device="cpu")
        fit = fits[name] = model.fit(penalty=1e-3, standardize=True)
        fit.save(FOLDER / f"{name}.gpustat")
        expected[name] = {"params": fit.params.tolist(), "fitted": fit.fittedvalues.tolist()[-3:]}
        if name in SOUND:
            expected[name]["new"] = fit.predict(NEW).tolist()
    (FOLDER / "fits.pickle").write_bytes(pickle.dumps(fits))
    (FOLDER / "expected.json").write_text(json.dumps(expected))


if __name__ == "__main__":
    from tests.support import formula_saved  # so that the pickle does not name `__main__`

    warnings.simplefilter("ignore", gs.DataWarning)
    formula_saved.write_all()
