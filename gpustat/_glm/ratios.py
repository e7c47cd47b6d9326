"""Exponentiating coefficients: what the ratios are called, and the tables that show them."""

from __future__ import annotations

import ast
from collections.abc import Mapping

import numpy as np

from gpustat import _core
from gpustat._glm.family import Family
from gpustat._glm.outcome_source import OutcomeSource
from gpustat._glm.types import BoolArray, FloatArray
from gpustat._input import arguments


def _is_logarithm(outcome: OutcomeSource) -> bool:
    """Say whether a formula's left side is a natural logarithm."""
    if not outcome.variable or outcome.variable.user_values.keys() & {"log", "np"}:
        return False
    match ast.parse(outcome.variable.code, mode="eval").body:
        case ast.Call(func=function, args=[_], keywords=[]):
            return ast.unparse(function) in ("log", "np.log", "numpy.log")
    return False


def _name(family: Family, outcome: OutcomeSource) -> str | None:
    if family.is_least_squares and _is_logarithm(outcome):
        return "geometric mean ratio"
    if family.link != "log":
        return {"logit": "odds ratio", "cloglog": "hazard ratio"}.get(family.link)
    if family.takes_trials:
        return "risk ratio"
    return "mean ratio" if family.has_dispersion else "rate ratio"


def read(exponentiate: bool, family: Family, outcome: OutcomeSource) -> str | None:
    """Check the argument. If it is true, return the name of an exponentiated coefficient."""
    if not arguments.flag(exponentiate, "exponentiate"):
        return None
    if (name := _name(family, outcome)) is None:
        advice = (
            "they are already differences in the mean. If y is a logarithm, write it in the "
            "formula, as in 'np.log(y) ~ x', or apply np.exp to the estimates and bounds"
            if family.link == "identity"
            else "use marginal_effects for differences in the mean"
        )
        raise ValueError(
            f"exponentiate has no meaning with the {family.link} link, whose coefficients are not "
            f"the logarithms of ratios; {advice}"
        )
    return name


def exp(values: FloatArray) -> FloatArray:
    """Exponentiate with no warning, as a separated coefficient's bound overflows."""
    with np.errstate(over="ignore"):
        return np.exp(values)


def exponentiated(columns: Mapping[str, FloatArray]) -> dict[str, FloatArray]:
    """Transform a fit's ``estimate`` and its bounds, and its ``se`` by the delta method."""
    ratios = {key: exp(columns[key]) for key in ("estimate", "lower", "upper")}
    with np.errstate(over="ignore", invalid="ignore"):
        return {**columns, **ratios, "se": ratios["estimate"] * columns["se"]}


def fit_note(family: Family, has_intercept: bool) -> str:
    """Say how to read a fit's exponentiated table."""
    baseline = ". The intercept's row is a baseline, not a ratio" * has_intercept
    if family.cuts:
        baseline = ". A cutpoint's row is the baseline odds of a class below it"
    return f"the errors are by the delta method, and the tests are of a ratio of 1{baseline}"


def exponentiate_draws(
    draws: FloatArray, diagnostics: Mapping[str, FloatArray], is_chosen: BoolArray
) -> tuple[FloatArray, dict[str, FloatArray]]:
    """Transform some parameters' draws. The diagnostics that come from ranks stay as they are."""
    draws = np.where(is_chosen, exp(draws), draws)
    moments = _core.diagnose(draws)
    return draws, {**diagnostics, **{key: moments[key] for key in ("sd", "mcse_mean")}}
