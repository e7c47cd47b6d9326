"""Matching the keys of a ``prior`` dict to parameters. The most specific key wins."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TypeAlias

from gpustat._base.names import quote, repeated, without_spaces
from gpustat._glm.predictor import Predictor
from gpustat.priors import Prior

PriorArgument: TypeAlias = Prior | Mapping[str, Prior] | None

Keys: TypeAlias = tuple[str, ...]  # those that apply to one parameter, the most specific first


def glm_keys(predictor: Predictor) -> list[Keys]:
    """List the keys of each of a GLM's parameters."""
    family, class_terms = predictor.family, predictor.terms_by_name()
    terms = predictor.terms_by_column()
    coef_count, keys = len(predictor.coef_names), []
    for k, name in enumerate(predictor.names[: coef_count * family.predictors]):
        column = predictor.coef_names[k % coef_count]
        is_intercept = predictor.intercept and k % coef_count == 0
        wider = (class_terms.get(name, name), terms.get(column, column), "coef")
        keys.append((name, column, *(() if is_intercept else wider)))
    aux_keys = ("cutpoints",) if family.cuts else ()
    return keys + [(name, *aux_keys) for name in predictor.names[len(keys) :]]


def _spelling(key: object) -> object:
    """Drop the differences that do not matter in a formula."""
    return without_spaces(key) if isinstance(key, str) else key


def respell(keys: Iterable[str], valid: set[str]) -> list[str]:
    """Replace each key by the one valid key that differs from it only in its spaces or quotes."""
    spellings: dict[object, list[str]] = {}
    for key in valid:
        spellings.setdefault(_spelling(key), []).append(key)
    matches = {key: [key] if key in valid else spellings.get(_spelling(key), []) for key in keys}
    return [found[0] if len(found) == 1 else key for key, found in matches.items()]


def read(
    predictor: Predictor,
    prior: PriorArgument,
    other_keys: Sequence[Keys] = (),
    examples: Sequence[str] = (),
) -> dict[str, Prior]:
    """Check the user's argument, and return it as a dict whose keys are spelt as the model's are.

    A mixed model passes the keys of its other parameters, and some of them to show in a message.
    """
    if prior is None or isinstance(prior, Prior):
        return dict.fromkeys(["coef", *["Intercept"] * predictor.intercept], prior) if prior else {}
    if not isinstance(prior, Mapping):
        raise TypeError(
            f"prior must be a distribution such as gpustat.priors.Normal(0, 1), or a dict of "
            f"them, not {prior!r}"
        )
    classes = ["coef", *["cutpoints"] * bool(predictor.family.cuts)]
    widest = {keys[-1] for keys in other_keys}
    classes += ["sd", "cor"] * bool(examples) + [key for key in ("share", "rho") if key in widest]
    valid = {*classes, *(key for keys in [*glm_keys(predictor), *other_keys] for key in keys)}
    keys = respell(prior, valid)
    if unknown := sorted(set(keys) - valid, key=str):
        terms = dict.fromkeys(predictor.terms_by_name().values())
        terms_text = quote(term for term in terms if term not in predictor.names)
        raise ValueError(
            f"prior names {quote(unknown)}, but its keys must be {quote(classes)}"
            + f", terms such as {terms_text}," * bool(terms_text)
            + f" or parameters: {quote(predictor.names)}"
            + f". The random effects also have keys such as {quote(examples)}" * bool(examples)
        )
    if twice := repeated(keys):
        raise ValueError(f"prior has more than one key for {quote(twice)}")
    for key, value in zip(keys, prior.values(), strict=True):
        if key in classes and key in predictor.columns:
            raise ValueError(
                f"the prior key {key!r} means a whole group; rename the column {key!r}"
            )
        if not isinstance(value, Prior):
            raise TypeError(f"prior[{key!r}] must come from gpustat.priors, not {value!r}")
    return dict(zip(keys, prior.values(), strict=True))


def choose(priors: Mapping[str, Prior], keys: Keys) -> Prior | None:
    """Return the prior of a parameter that has these keys, or None for the default."""
    return next((priors[key] for key in keys if key in priors), None)
