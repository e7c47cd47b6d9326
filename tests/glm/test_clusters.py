"""Clusters in several ways, fixest's CRV1, and cluster errors of models with many columns."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gpustat as gs
from gpustat import _core

ROWS = np.arange(420)
DATA = pd.DataFrame({"firm": ROWS // 14, "year": ROWS**2 // 3 % 11, "trade": ROWS**3 // 5 % 13})
DATA["x"] = np.sin(ROWS) + np.cos(DATA.firm) + np.sin(2 * DATA.year)
DATA["z"] = np.cos(5 * ROWS) + np.sin(3 * DATA.trade)
DATA["y"] = np.exp(
    0.1 * DATA.x + (np.sin(7 * DATA.firm) + np.cos(DATA.year**2) + np.cos(DATA.trade**2)) / 2
)
DATA["count"], DATA["w"] = np.floor(3 * DATA.y), ROWS % 5
