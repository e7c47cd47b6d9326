"""The design matrix that a formula makes from a table, without a fit."""

import warnings
from types import SimpleNamespace

import numpy as np
import pandas as pd

import gpustat as gs
from gpustat._glm.family import Family
from gpustat._glm.tables import Plan
from gpustat._input import frames


def model_matrix(formula, table, **scope):
    """Give X with its intercept, y, the offset, and the positions of the rows that were kept."""
    columns, scope = frames.columns(table, "data"), {"np": np, "pd": pd, **scope}
    plan = Plan.parse(formula, columns, scope, Family.find("gaussian", None, None), {}, "drop")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "dropped", gs.DataWarning)
        data, predictor = plan.read(columns, frames.row_index(table), {}, None)
    X = np.column_stack(
        [np.ones((data.rows.count, int(predictor.intercept))), data.table.to_dense()]
    )
    return SimpleNamespace(
        X=pd.DataFrame(X, columns=predictor.coef_names),
        y=data.row_data["y"],
        offset=data.row_data.get("offset", []),
        rows=list(data.rows.positions),
    )
