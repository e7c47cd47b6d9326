"""Assigning a prior to each parameter, from the user's choices and the core's defaults."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, TypeAlias

from gpustat import _core
from gpustat._base.names import quote
from gpustat._glm.family import Family
from gpustat._glm.predictor import Predictor
from gpustat.priors import Exponential, Flat, HalfCauchy, Normal, Prior

if TYPE_CHECKING:
    from gpustat._core import GLMCore

PriorArgument: TypeAlias = Prior | Mapping[str, Prior] | None

# The core's form: (kind, loc, scale, shape, is_positive, applies at the means of the columns).
EncodedPrior: TypeAlias = tuple[int, float, float, float, bool, bool]


def _keys_by_parameter(predictor: Predictor) -> list[tuple[str, ...]]:
    """List, for each parameter, the keys of `prior` that apply to it, the most specific first."""
    family = predictor.family
    coef_keys: list[tuple[str, ...]] = [("Intercept",)] * predictor.intercept
    coef_keys += [(name, "coef") for name in predictor.columns]
    group_keys = coef_keys * family.predictors
    group_keys += [("cutpoints",)] * family.cuts + [()] * family.has_scalar_aux
    return [(name, *keys) for name, keys in zip(predictor.names, group_keys, strict=True)]


def chosen_by_user(predictor: Predictor, prior: PriorArgument) -> list[Prior | None]:
    """Return the prior that the user chose for each parameter, or None for the default."""
    if prior is None or isinstance(prior, Prior):
        coef_count = len(predictor.coef_names) * predictor.family.predictors
        return [prior] * coef_count + [None] * (len(predictor.names) - coef_count)
    if not isinstance(prior, Mapping):
        raise TypeError(
            f"prior must be a distribution such as gpustat.priors.Normal(0, 1), or a dict of "
            f"them, not {prior!r}"
        )
    keys_by_parameter = _keys_by_parameter(predictor)
    groups = ["coef", *["cutpoints"] * bool(predictor.family.cuts)]
    valid_keys = {*groups, *(key for keys in keys_by_parameter for key in keys)}
    if unknown := sorted(set(prior) - valid_keys, key=str):
        raise ValueError(
            f"prior names {quote(unknown)}, but its keys must be {quote(groups)} "
            f"or parameters: {quote(predictor.names)}"
        )
    for key, value in prior.items():
        if key in groups and key in predictor.columns:
            raise ValueError(
                f"the prior key {key!r} means a whole group; rename the column {key!r}"
            )
        if not isinstance(value, Prior):
            raise TypeError(f"prior[{key!r}] must come from gpustat.priors, not {value!r}")
    return [next((prior[key] for key in keys if key in prior), None) for keys in keys_by_parameter]


def _decode_default(kind: int, loc: float, scale: float) -> Prior:
    if kind == _core.PRIOR_GAMMA:
        return Exponential(1 / scale)
    return HalfCauchy(scale) if kind == _core.PRIOR_STUDENT else Normal(loc, scale)


def _check_aux_and_cutpoints(family: Family, priors: list[Prior], empty_class: int) -> None:
    """Refuse priors on a shape or on cutpoints under which the posterior cannot be sampled."""
    if family.aux_limit and isinstance(priors[-1], Flat):
        raise ValueError(
            f"the posterior is improper with a Flat prior on the {family.aux_name} of a "
            f"{family.name} model, as the likelihood levels off at that of the "
            f"{family.aux_limit.name} family"
        )
    cut_priors = priors[len(priors) - family.cuts :]
    is_positive = [prior._encode().is_positive for prior in cut_priors]
    if any(is_positive) and not is_positive[0]:
        raise ValueError("a cutpoint's prior may be for positive values only if the first one's is")
    is_end_class_empty = cut_priors and empty_class in (0, len(cut_priors))
    if is_end_class_empty and isinstance(cut_priors[-1 if empty_class else 0], Flat):
        raise ValueError(
            f"the posterior is improper: no row is in the class {family.classes[empty_class]!r}, "
            "and its cutpoint has a Flat prior"
        )


def resolve(
    predictor: Predictor, core: GLMCore, prior: PriorArgument, is_version_1: bool = False
) -> tuple[tuple[EncodedPrior, ...], list[str]]:
    """Return each parameter's prior, encoded for the core and described for the summary.

    `is_version_1` selects the default priors of format version 1, to finish an old checkpoint.
    """
    family, defaults = predictor.family, core.default_priors(is_version_1)
    has_slopes = len(predictor.coef_names) > (not family.has_cutpoints)
    encoded, descriptions, priors = [], [], []
    for choice, default in zip(chosen_by_user(predictor, prior), defaults, strict=True):
        kind, loc, scale, is_intercept = default
        priors.append(choice or _decode_default(kind, loc, scale))
        # The default prior of an intercept or a cutpoint is on its value at the columns' means.
        at_means = is_intercept and choice is None
        encoded.append((*priors[-1]._encode(), at_means))
        descriptions.append(str(priors[-1]) + " at mean X" * (at_means and has_slopes))
    _check_aux_and_cutpoints(family, priors, core.facts()["empty_class"])
    return tuple(encoded), descriptions
