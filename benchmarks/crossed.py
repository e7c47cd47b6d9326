"""Simulated ratings of items by users, for the benchmarks of absorbed and of random effects."""

import numpy as np
import pandas as pd

NUMBERS = 10
PREDICTORS = [f"x{j}" for j in range(NUMBERS)]
COEFFICIENTS = 0.1 * (-1.0) ** np.arange(NUMBERS)
SDS = {"user": 1.0, "item": 0.5}


def make_table(rows: int, family: str, users: int | None = None) -> pd.DataFrame:
    """Return ratings by rows / 20 users of rows / 200 items, in groups of uneven size.

    With `users`, there are exactly that many, and no items.
    """
    rng = np.random.default_rng(0)
    shared, eta = rng.standard_normal(rows), np.zeros(rows)
    table = pd.DataFrame(index=range(rows))
    for name, coefficient in zip(PREDICTORS, COEFFICIENTS, strict=True):
        table[name] = values = 0.8 * rng.standard_normal(rows) + 0.6 * shared
        eta += coefficient * values
    counts = {"user": users} if users else {"user": rows // 20, "item": rows // 200}
    for name, count in counts.items():
        weights = 1 / (np.arange(count) + count / 50)
        codes = rng.choice(count, rows, p=weights / weights.sum())
        if users:
            codes[rng.choice(rows, count, replace=False)] = np.arange(count)
        table[name] = codes
        eta += rng.normal(0, SDS[name], count)[codes]
    if family == "gaussian":
        table["y"] = rng.normal(eta)
    elif family == "poisson":
        table["y"] = rng.poisson(np.exp(eta - 0.5))
    else:
        table["y"] = (rng.logistic(size=rows) < eta - 0.5).astype(np.int64)
    return table
