"""A fit's averages near the bounds of the mean, where the delta method's errors shrink to 0."""

import numpy as np
from scipy import special

from gpustat._glm.family import Family
from gpustat._glm.fitted import FittedModel
from gpustat._glm.types import BoolArray, FloatArray

MAX_LINK_ERROR = 30  # a larger standard error of a log mean or a log odds is that of separation
_MAX_SLOPE_ERROR = 1e4  # the same for a slope's relative error, which may be large by chance
_ROUNDING = 1e-13  # of an average that is near 1


def _limits(family: Family) -> tuple[float, float]:
    """Give the least and the greatest possible means."""
    return (0.0, 1.0) if family.has_classes else family.mean_bounds


def is_separated(
    fit: FittedModel, values: FloatArray, errors: FloatArray, is_slope: BoolArray
) -> BoolArray:
    """Mark the means that separation presses against a bound, and the slopes of such means."""
    family, (low, high) = fit.family, _limits(fit.family)
    distances = np.minimum(values - low, high - values)
    is_pressed = np.where(
        is_slope,
        errors > _MAX_SLOPE_ERROR * np.abs(values),
        errors >= MAX_LINK_ERROR * distances,
    )
    return np.asarray(is_pressed & family.mean_flattens)


def _far_end(means: FloatArray, half_widths: FloatArray, is_probability: bool) -> FloatArray:
    """Give the upper ends of intervals for means that are at least 0.

    An end is the symmetric one until the other reaches 0. As the half-width grows to twice the
    mean, it moves over to the end on the scale of the log odds or the log mean, with no jump.
    """
    with np.errstate(all="ignore"):
        rest, symmetric = 1 - means * is_probability, means + half_widths
        on_link = np.log(means / rest) + half_widths / (means * rest)
        ends = special.expit(on_link) if is_probability else np.exp(on_link)
        shares = np.clip(half_widths / means - 1, 0, 1)
        return np.asarray(np.fmax(symmetric, symmetric + shares * (ends - symmetric)))


def interval(
    family: Family, means: FloatArray, half_widths: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Give symmetric intervals, unless they would cross a bound.

    One end is then that bound, and the other moves out, as the symmetric one is far too close.
    """
    (low, high), lower, upper = _limits(family), means - half_widths, means + half_widths
    if family.mean_flattens:
        upper = _far_end(means, half_widths, high == 1)
    if family.mean_flattens and high == 1:
        rest = np.maximum(1 - means, _ROUNDING)
        lower = np.where(half_widths > rest, 1 - _far_end(rest, half_widths, True), lower)
    return np.minimum(np.maximum(lower, low), means), np.maximum(np.minimum(upper, high), means)
