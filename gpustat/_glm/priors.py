"""Assigning a prior to each parameter, from the user's choices and the core's defaults."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from gpustat import _core
from gpustat._base.names import free_name, quote
from gpustat._glm import prior_keys, sizes
from gpustat._glm.family import Family
from gpustat._glm.predictor import Predictor
from gpustat._glm.prior_keys import PriorArgument as PriorArgument
from gpustat.priors import (
    LKJ,
    Beta,
    Exponential,
    Flat,
    HalfCauchy,
    HalfStudentT,
    Horseshoe,
    Normal,
    Prior,
)

if TYPE_CHECKING:
    from gpustat._core import EncodedGLMPriors, GLMCore

_DEFAULT_PAR_RATIO = 0.1


class ScaledHorseshoe(NamedTuple):
    """A horseshoe that has been scaled to a model: the fields of ``gs_horseshoe_prior``."""

    local_df: float
    global_df: float
    global_scale: float
    slab_df: float
    slab_scale: float
    follows_sigma: bool

    def describe(self) -> list[str]:
        """Describe the priors of the global scale and of the slab's."""
        tau = str(HalfStudentT(self.global_df, self.global_scale)) + " * sigma" * self.follows_sigma
        shape = self.slab_df / 2
        return [tau, f"sqrt(InverseGamma({shape:.4g}, {shape * self.slab_scale**2:.4g}))"]


@dataclasses.dataclass(frozen=True)
class Resolved:
    """The priors of all of a GLM's parameters."""

    predictor: Predictor
    priors: list[Prior]
    at_means: list[bool]  # the prior is for the value that the parameter has if X is centred
    horseshoe: ScaledHorseshoe | None
    units: dict[int, float]  # the position of each member of the horseshoe, and its unit

    @property
    def encoded(self) -> EncodedGLMPriors:
        """The form that the core takes."""
        encoded = [
            prior._encode()._replace(at_means=at_means)
            for prior, at_means in zip(self.priors, self.at_means, strict=True)
        ]
        for k, unit in self.units.items():
            encoded[k] = encoded[k]._replace(scale=unit)
        return (*encoded, self.horseshoe) if self.horseshoe else tuple(encoded)

    @property
    def scale_names(self) -> list[str]:
        """The names of the scales that follow the parameters in a draw."""
        names = ["hs_global", "hs_slab"] if self.horseshoe else []
        return [free_name(name, self.predictor.names) for name in names]

    @property
    def names(self) -> list[str]:
        """The names of all the numbers in a draw."""
        return [*self.predictor.names, *self.scale_names]

    @property
    def matrix_count(self) -> int:
        """The sampler's memory, in matrices with a row and a column for each parameter."""
        growth = 1 + len(self.units) / max(len(self.priors), 1)  # each member has a scale
        return math.ceil(sizes.FIT_MATRICES * growth**2)

    @property
    def descriptions(self) -> list[str]:
        """The prior of each of `names`, for the summary."""
        has_slopes = len(self.predictor.coef_names) > (not self.predictor.family.has_cutpoints)
        texts = [
            str(prior) + " at mean X" * (at_means and has_slopes)
            for prior, at_means in zip(self.priors, self.at_means, strict=True)
        ]
        return texts + (self.horseshoe.describe() if self.horseshoe else [])


def _choices(predictor: Predictor, priors: Mapping[str, Prior]) -> list[Prior | None]:
    return [prior_keys.choose(priors, keys) for keys in prior_keys.glm_keys(predictor)]


def _read(predictor: Predictor, prior: PriorArgument) -> list[Prior | None]:
    return _choices(predictor, prior_keys.read(predictor, prior))


def identity(predictor: Predictor, prior: PriorArgument) -> list[list[Any] | None]:
    """Describe the user's choice for each parameter in plain values, for a checkpoint."""
    return [choice._identity() if choice else None for choice in _read(predictor, prior)]


def _decode_default(kind: int, loc: float, scale: float) -> Prior:
    if kind == _core.PRIOR_GAMMA:
        return Exponential(1 / scale)
    return HalfCauchy(scale) if kind == _core.PRIOR_STUDENT else Normal(loc, scale)


def check_suits(prior: Prior | None, name: str, is_coefficient: bool = False) -> None:
    """Refuse a prior that is only for other kinds of parameter. `name` is not a correlation."""
    if isinstance(prior, LKJ):
        raise ValueError(
            f"{prior} is a prior for the correlations of a mixed model's random effects, under a "
            f"key such as 'cor', and not for {name!r}"
        )
    if isinstance(prior, Horseshoe) and not is_coefficient:
        raise ValueError(
            f"Horseshoe is a prior for the coefficients of columns, under a key such as 'coef', "
            f"and not for {name!r}"
        )


def _check_aux_and_cutpoints(family: Family, priors: list[Prior], empty_class: int) -> None:
    """Refuse priors on a shape or on cutpoints under which the posterior cannot be sampled."""
    if family.aux_limit and isinstance(priors[-1], Flat):
        raise ValueError(
            f"the posterior is improper with a Flat prior on the {family.aux_name} of a "
            f"{family.name} model, as the likelihood levels off at that of the "
            f"{family.aux_limit.name} family"
        )
    cut_priors = priors[len(priors) - family.cuts :]
    if any(isinstance(prior, Beta) for prior in cut_priors):
        raise ValueError("a cutpoint cannot have a Beta prior, as cutpoints have no upper bound")
    is_positive = [prior._encode().is_positive for prior in cut_priors]
    if any(is_positive) and not is_positive[0]:
        raise ValueError("a cutpoint's prior may be for positive values only if the first one's is")
    is_end_class_empty = cut_priors and empty_class in (0, len(cut_priors))
    if is_end_class_empty and isinstance(cut_priors[-1 if empty_class else 0], Flat):
        raise ValueError(
            f"the posterior is improper: no row is in the class {family.classes[empty_class]!r}, "
            "and its cutpoint has a Flat prior"
        )


def _par_ratio(prior: Horseshoe, count: int) -> float:
    """Give the expected ratio of non-zero members to zero ones."""
    if prior.expected_nonzero is None:
        return prior.par_ratio or _DEFAULT_PAR_RATIO
    if prior.expected_nonzero >= count:
        raise ValueError(
            f"expected_nonzero must be below the number of coefficients that have the horseshoe, "
            f"which is {count}, not {prior.expected_nonzero:g}"
        )
    return prior.expected_nonzero / (count - prior.expected_nonzero)


def _scale_horseshoe(
    predictor: Predictor, core: GLMCore, members: Mapping[int, Horseshoe]
) -> tuple[ScaledHorseshoe, dict[int, float]]:
    """Scale the horseshoe to the data, and find the unit of each member."""
    prior, *others = dict.fromkeys(members.values())
    if others:
        raise ValueError(
            f"a model can have only one horseshoe, as its coefficients share a global scale, but "
            f"prior has {quote(map(str, [prior, *others]))}"
        )
    link_unit, null_error, (_, column_units) = _core.prior_scales(core)
    follows_sigma = prior.autoscale and predictor.family.is_least_squares
    unit = link_unit if prior.autoscale else 1.0
    if prior.scale_global is not None:
        global_scale = prior.scale_global * (1 if follows_sigma else unit)
    elif prior.autoscale:
        global_scale = _par_ratio(prior, len(members)) * null_error
    else:
        global_scale = _par_ratio(prior, len(members)) / math.sqrt(core.facts()["observations"])
    scaled = ScaledHorseshoe(
        prior.df,
        prior.df_global,
        global_scale,
        prior.df_slab,
        prior.scale_slab * unit,
        follows_sigma,
    )
    columns = {k: k % len(predictor.coef_names) - predictor.intercept for k in members}
    return scaled, {k: 1 / column_units[j] if prior.autoscale else 1.0 for k, j in columns.items()}


def resolve_keys(
    predictor: Predictor,
    core: GLMCore,
    chosen: Mapping[str, Prior],
    is_version_1: bool = False,
    widening: float = 1.0,
) -> Resolved:
    """Do the work of `resolve`, for a dict that `prior_keys.read` has checked.

    `widening` multiplies the scales of the default priors.
    """
    coef_count = len(predictor.coef_names) * predictor.family.predictors
    defaults, priors, at_means = core.default_priors(is_version_1), [], []
    for k, choice in enumerate(_choices(predictor, chosen)):
        kind, loc, scale, is_intercept = defaults[k]
        is_column = k < coef_count and not is_intercept
        if isinstance(choice, Horseshoe) and k < coef_count and choice is chosen.get("coef"):
            choice = choice if is_column else None  # an intercept is not shrunk with the others
        check_suits(choice, predictor.names[k], is_column)
        priors.append(choice or _decode_default(kind, loc, scale * widening))
        at_means.append(is_intercept and choice is None)
    _check_aux_and_cutpoints(predictor.family, priors, core.facts()["empty_class"])
    members = {k: prior for k, prior in enumerate(priors) if isinstance(prior, Horseshoe)}
    horseshoe, units = _scale_horseshoe(predictor, core, members) if members else (None, {})
    return Resolved(predictor, priors, at_means, horseshoe, units)


def resolve(
    predictor: Predictor, core: GLMCore, prior: PriorArgument, is_version_1: bool = False
) -> Resolved:
    """Check the user's argument, and give each parameter its prior.

    `is_version_1` selects the default priors of format version 1, to finish an old checkpoint.
    """
    return resolve_keys(predictor, core, prior_keys.read(predictor, prior), is_version_1)
