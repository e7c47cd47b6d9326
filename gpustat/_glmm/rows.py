"""What a mixed fit's results for the training rows need of its group effects."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from gpustat._glm import prediction_data
from gpustat._glm.types import FloatArray
from gpustat._glmm import row_effects
from gpustat._glmm.fitted import FittedMixedModel, split_estimates
from gpustat._glmm.groups import Group
from gpustat._glmm.row_effects import RowEffects
from gpustat._glmm.training import Training

if TYPE_CHECKING:
    from gpustat._core import MixedEstimate


def training_effects(model: Training, estimate: MixedEstimate) -> list[RowEffects]:
    """Pair each group's training rows with its estimates."""
    groups = zip(
        model.groups, split_estimates(model.groups, estimate), model.group_rows, strict=True
    )
    return [part for group in groups for part in row_effects.parts(*group, estimate)]


def training_offset(fit: FittedMixedModel, model: Training) -> FloatArray:
    """Give the model's offset plus each row's effects. It may be NaN in a row of zero weight."""
    effects = row_effects.totals(training_effects(model, fit.estimate), np.nan)
    offset = model._core.row_data("offset")
    return effects if offset is None else effects + offset


def effect_columns(groups: Sequence[Group], options: Mapping[str, Any]) -> list[str]:
    """Name the columns that `predict` reads for the groups, given its `options`."""
    is_included = row_effects.choose_predictors(groups, options.get("random_effects", True))
    return [
        name for group in itertools.compress(groups, is_included) for name in group.table_columns
    ]


def leverage(fit: FittedMixedModel, model: Training) -> FloatArray:
    """Give the derivative of each fitted value by its own outcome, at the estimated variances."""
    from gpustat._glmm.prediction_errors import Errors

    if not fit.family.is_least_squares:
        raise ValueError(
            f"only a linear mixed model has leverage and cooks_distance, not a {fit.family} one"
        )
    data = prediction_data.from_training(fit.predictor, model, {}, model._device_spec)
    errors = Errors(fit, fit.result.cov_root, data, training_effects(model, fit.estimate))
    variances = [errors.variances(chunk, x) for chunk, x in data.chunks(errors.width(False))]
    leverages = np.concatenate(variances) * data.row_data.get("weights", 1.0) / fit.result.scale
    return np.where(model._rows_with_weight(), leverages, 0.0)
