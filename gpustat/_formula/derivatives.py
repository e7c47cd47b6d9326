"""The derivative of a formula's variable by a column of numbers, in each row.

A variable may call any function, so this takes differences. They are of the second order, and good
to about nine digits.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpustat._base.warnings import DataWarning, warn
from gpustat._formula.kinds import Kind
from gpustat._formula.values import Values
from gpustat._formula.variable import Variable

Column = NDArray[np.float64]

_STEP = 4e-6  # about the cube root of the rounding error, which balances that against curvature
_MIN_RELATIVE_STEP = 1e-14  # of the largest value
# A row's two secants show a jump if they differ by this fraction, and one is this many times as
# steep as the variable is over the whole range.
_MAX_DISAGREEMENT, _MAX_STEEPNESS = 0.1, 100


def _steps(x: Column) -> Column:
    """Choose each row's step. It shrinks towards 0 in a column of one sign, for logs and roots."""
    low, high = x.min(), x.max()
    largest = max(-low, high) or 1.0
    sizes = np.full(len(x), high - low or largest)
    if low * high >= 0:
        np.minimum(sizes, np.abs(x), out=sizes, where=x != 0)
    return np.asarray(np.maximum(_STEP * sizes, _MIN_RELATIVE_STEP * largest))


def _numbers(values: Values) -> Column:
    return np.stack([c.to_numpy(np.float64, na_value=np.nan) for c in values.masked_columns()])


def _from_secants(heights: list[Column], points: list[Column], x: Column, centre: Column) -> Column:
    """Give the slope at x of the parabola through that and two other points."""
    steps = [point - x for point in points]
    first, second = ((h - centre) / step for h, step in zip(heights, steps, strict=True))
    slopes = first + (second - first) * (steps[0] / (steps[0] - steps[1]))
    # With a single value of x, or of the variable, the scales are those of the values themselves.
    rise = np.ptp(centre) or np.abs(centre).max() or 1.0
    limit = _MAX_STEEPNESS * rise / (np.ptp(x) or np.abs(x).max() or 1.0)
    steeper = np.maximum(np.abs(first), np.abs(second))
    jumps = (steeper > limit) & (np.abs(first - second) > _MAX_DISAGREEMENT * steeper)
    if jumps.any():  # the slope is that of the side on which the variable is continuous
        gentler = np.where(np.abs(first) < np.abs(second), first, second)
        slopes = np.where(jumps, np.where(np.abs(gentler) > limit, np.nan, gentler), slopes)
    return np.asarray(slopes)


def differentiate(
    variable: Variable, values: Values, frame: "pd.DataFrame", name: str
) -> Values | None:
    """Give the derivative by the column `name`, or None if the variable moves only in steps.

    `values` are the variable's on `frame`. At a jump the derivative is that of the continuous
    side. It is NaN if there is none, or if the slope is infinite.
    """
    if variable.levels is not None or all(c.dtype.kind == "b" for c in values.columns):
        return None
    if variable.is_plain:
        return replace(values, columns=[pd.Series(np.ones(len(frame)))])
    assert variable.kinds is not None
    exact = replace(variable, kinds=variable.kinds | {name: Kind("number")})
    x = frame[name].to_numpy(np.float64)
    step = _steps(x)

    def at(point: Column) -> Column:
        return _numbers(exact.evaluate(frame.assign(**{name: point})))

    # A spline refuses values beyond its range, so the points stay within that of the rows.
    below, above = x - step, x + step
    choices = [(below, above), (x + 2 * step, above), (below, x - 2 * step)]
    if np.ptp(x) > 4 * step.max():
        first = np.where(below < x.min(), x + 2 * step, below)
        choices = [(first, np.where(above > x.max(), x - 2 * step, above))]
    centre = _numbers(values) if exact.kinds == variable.kinds else at(x)
    while True:
        points = list(choices.pop(0))
        try:
            heights = [at(point) for point in points]
            break
        except ValueError:
            if not choices:
                raise
    with np.errstate(all="ignore"):
        slopes = _from_secants(heights, points, x, centre)
    if len(variable.columns) == 1 and np.ptp(centre) and not slopes.any():
        return None  # such as floor(x)
    if (is_invalid := ~np.isfinite(slopes).all(axis=0)).any():
        text = f"{variable.text} has no finite derivative at {name} = {x[is_invalid][0]:g}"
        warn(f"{text}, so its average slope is NaN; compare marginal_means instead", DataWarning)
    return replace(values, columns=[pd.Series(column, copy=False) for column in slopes])
