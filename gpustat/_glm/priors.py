"""Settling each parameter's prior."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from gpustat import _core, priors
from gpustat._base import names
from gpustat._glm.predictor import Predictor
from gpustat.priors import Prior

if TYPE_CHECKING:
    from gpustat._glm.base import Model

Choice = Prior | Mapping[str, Prior] | None


def _keys(predictor: Predictor) -> list[tuple[str, ...]]:
    """List the keys that can stand for each parameter, the most specific first."""
    family = predictor.family
    block = [(name, "coef") for name in predictor.columns]
    wider: list[tuple[str, ...]] = [*[("Intercept",)] * predictor.intercept, *block]
    wider = wider * family.predictors + [("cutpoints",)] * family.cuts + [()] * family.has_shape
    return [(name, *own) for name, own in zip(predictor.names, wider, strict=True)]


def given(predictor: Predictor, prior: Choice) -> list[Prior | None]:
    """Give the prior that the user chose for each parameter, or None for the default."""
    if prior is None or isinstance(prior, Prior):
        count = len(predictor.block) * predictor.family.predictors
        return [prior] * count + [None] * (len(predictor.names) - count)
    if not isinstance(prior, Mapping):
        raise TypeError(
            f"prior must be a distribution such as gpustat.priors.Normal(0, 1), or a dict of "
            f"them, not {prior!r}"
        )
    keys = _keys(predictor)
    groups = ["coef", *["cutpoints"] * bool(predictor.family.cuts)]
    if unknown := sorted(set(prior) - {*groups, *(key for own in keys for key in own)}, key=str):
        raise ValueError(
            f"prior names {names.quote(unknown)}, but its keys must be {names.quote(groups)} "
            f"or parameters: {names.quote(predictor.names)}"
        )
    for key, value in prior.items():
        if key in groups and key in predictor.columns:
            raise ValueError(
                f"the prior key {key!r} means a whole group; rename the column {key!r}"
            )
        if not isinstance(value, Prior):
            raise TypeError(f"prior[{key!r}] must come from gpustat.priors, not {value!r}")
    return [next((prior[key] for key in own if key in prior), None) for own in keys]


def _default(kind: int, loc: float, scale: float) -> Prior:
    if kind == _core.PRIOR_GAMMA:
        return priors.Exponential(1 / scale)
    return priors.HalfCauchy(scale) if kind == _core.PRIOR_STUDENT else priors.Normal(loc, scale)


def _check_extras(model: "Model", settled: list[Prior]) -> None:
    family = model._predictor.family
    if family.name == "negative_binomial" and isinstance(settled[-1], priors.Flat):
        raise ValueError(
            "the posterior is improper with a Flat prior on a negative binomial's shape, as the "
            "likelihood levels off at the Poisson's"
        )
    cuts = settled[len(settled) - family.cuts :]
    is_positive = [each._encode().is_positive for each in cuts]
    if any(is_positive) and not is_positive[0]:
        raise ValueError("a cutpoint's prior may be for positive values only if the first one's is")
    empty = model._core.facts()["empty_class"]
    if cuts and empty in (0, len(cuts)) and isinstance(cuts[-1 if empty else 0], priors.Flat):
        raise ValueError(
            f"the posterior is improper: no row is in the class {family.classes[empty]!r}, and its "
            "cutpoint has a Flat prior"
        )


def settle(
    model: "Model", prior: Choice, defaults: Sequence[tuple[int, float, float, bool]]
) -> tuple[tuple[Any, ...], list[str]]:
    """Give the priors as the core takes them, and in words. `defaults` are a core's."""
    encoded, descriptions, settled = [], [], []
    has_others = len(model._predictor.block) > (model.family != "ordinal")
    chosen = given(model._predictor, prior)
    for own, (kind, loc, scale, is_level) in zip(chosen, defaults, strict=True):
        settled.append(own or _default(kind, loc, scale))
        at_means = is_level and own is None
        encoded.append((*settled[-1]._encode(), at_means))
        descriptions.append(str(settled[-1]) + " at mean X" * (at_means and has_others))
    _check_extras(model, settled)
    return tuple(encoded), descriptions
