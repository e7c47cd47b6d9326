"""Reading one fit or posterior into its column of a `Comparison`."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from gpustat._car.posterior import CARPosterior
from gpustat._glm import fit_summary, ratios
from gpustat._glm.absorbed.fit import AbsorbedFit
from gpustat._glm.base_fit import BaseFit
from gpustat._glm.base_posterior import BasePosterior
from gpustat._glm.contrasts import draw_table
from gpustat._glm.family import Family
from gpustat._glm.fit import GLMFit
from gpustat._glm.outcome_source import OutcomeSource
from gpustat._glm.predictor import Predictor
from gpustat._glm.types import FloatArray
from gpustat._glmm import summary as mixed_summary
from gpustat._glmm.fit import GLMMFit
from gpustat._glmm.groups import Group
from gpustat._glmm.posterior import GLMMPosterior
from gpustat._glmm.structured.spline import Spline

FIELDS = ["estimate", "se", "lower", "upper", "statistic", "pvalue"]
CUTPOINTS = "cutpoints"  # the term that they are counted in

_LINEAR = Family("gaussian", "identity")

Posterior = BasePosterior | CARPosterior


@dataclass(frozen=True)
class Column:
    """What a comparison shows of one model. The frames have the columns `FIELDS`."""

    parameters: pd.DataFrame  # the estimate of an aliased one is NaN
    components: pd.DataFrame
    groups: dict[str, int]  # the number of levels, by the label of the row that shows it
    facts: dict[str, str | float]
    terms: dict[str, str] = field(default_factory=dict)
    warnings: Sequence[str] = ()


def _frame(names: Sequence[str], **fields: object) -> pd.DataFrame:
    values = {name: np.asarray(column, np.float64) for name, column in fields.items()}
    return pd.DataFrame(values, pd.Index(list(names), dtype=object)).reindex(columns=FIELDS)


def _describe(predictor: Predictor, is_exponentiated: bool) -> dict[str, str | float]:
    family = predictor.family
    power = "" if family.power is None else f" ({family.power:g})"
    facts: dict[str, str | float] = {"Family": family.name + power, "Link": family.link}
    if outcome := predictor.outcome.variable:
        facts["Outcome"] = outcome.text
    if ratio := ratios.read(is_exponentiated, family, predictor.outcome):
        facts["Estimates"] = f"{ratio}s"
    return facts


def _terms(predictor: Predictor) -> dict[str, str]:
    cutpoints = predictor.names[len(predictor.names) - predictor.family.cuts :]
    return predictor.terms_by_name() | dict.fromkeys(cutpoints, CUTPOINTS)


def _short_method(text: str) -> str:
    return text.replace("maximum likelihood", "ML").replace(" approximation", "")


def _level_counts(groups: Sequence[Group]) -> dict[str, int]:
    return {f"Levels of {g.name}": len(g.levels) for g in groups if not isinstance(g, Spline)}


def _estimates(fit: BaseFit, level: float, is_exponentiated: bool) -> pd.DataFrame:
    lower, upper = np.asarray(fit.conf_int(level)).T
    values = fit.params, fit.bse, lower, upper, fit.tvalues, fit.pvalues
    fields = dict(zip(FIELDS, map(np.asarray, values), strict=True))
    fields = ratios.exponentiated(fields) if is_exponentiated else fields
    return _frame(fit._fitted.param_names, **fields)


def _fit_facts(fit: BaseFit, is_exponentiated: bool) -> dict[str, str | float]:
    is_reml = isinstance(fit, GLMMFit) and fit.reml
    return _describe(fit._predictor, is_exponentiated) | {
        "Observations": fit.nobs,
        "REML log-likelihood" if is_reml else "Log-likelihood": fit.llf,
        "AIC": fit.aic,
        "BIC": fit.bic,
        "Converged": "yes" if fit.converged else "NO",
    }


def _of_glm(fit: GLMFit, level: float, is_exponentiated: bool) -> Column:
    fitted, facts = fit._fitted, _fit_facts(fit, is_exponentiated)
    errors = "none" if fitted.options.l1_ratio else fit_summary.errors_text(fitted)
    method = _short_method(fit_summary.method_text(fitted))
    facts |= {"Method": method, "Errors": errors, "Deviance": fit.deviance}
    if fitted.family.is_least_squares:
        total = fit.null_deviance
        facts["R-squared"] = 1 - fit.deviance / total if total else math.nan
        facts["Within R-squared"] = fit.rsquared_within
    components = _frame([])
    if fit.shape is not None:
        components = _frame(["shape"], estimate=[fit.shape], se=[fit.shape_se])
    elif fitted.family.has_squared_error:
        components = _frame(["sigma"], estimate=[math.sqrt(fit.scale)])
    elif fitted.is_quasi:
        components = _frame(["dispersion"], estimate=[fit.scale])
    counts = fit._effects.level_counts() if isinstance(fit, AbsorbedFit) else {}
    groups = {f"Absorbed levels of {name}": count for name, count in counts.items()}
    estimates, terms = _estimates(fit, level, is_exponentiated), _terms(fit._predictor)
    return Column(estimates, components, groups, facts, terms, fitted.result.warnings)


def _of_mixed(fit: GLMMFit, level: float, is_exponentiated: bool) -> Column:
    fitted, intervals = fit._fitted, fit.variance_intervals(level)
    method = _short_method(mixed_summary.method_text(fitted))
    return Column(
        _estimates(fit, level, is_exponentiated),
        _frame(intervals.index.tolist(), **{str(key): each for key, each in intervals.items()}),
        _level_counts(fitted.random),
        _fit_facts(fit, is_exponentiated) | {"Method": method, "Errors": fit.cov_type},
        _terms(fit._predictor),
        [*fitted.result.warnings, *["the fit is singular"] * fit.is_singular],
    )


def _moments(draws: FloatArray, names: Sequence[str], level: float) -> pd.DataFrame:
    """Summarise draws, of shape (draws, parameters), by their means, sds and quantiles."""
    return _frame(names, **draw_table(draws, level)).assign(pvalue=np.nan)


def _of_posterior(posterior: BasePosterior, level: float, is_exponentiated: bool) -> Column:
    predictor, model = posterior._predictor, posterior._model
    names = predictor.link_scale_names
    others = list(pd.Index(posterior.names).difference(names, sort=False))
    draws = posterior._draws_of(names)
    facts = _describe(predictor, is_exponentiated) | {
        "Method": "prior" if posterior._is_prior else "posterior",
        "Observations": model._core.facts()["observations"] if model else math.nan,
        "Draws": len(draws),
    }
    if not posterior._is_prior:
        facts["Largest R-hat"] = float(np.max(posterior._diagnostics["r_hat"]))
        facts["Divergences"] = int(posterior.stats["diverging"].sum())
    return Column(
        _moments(ratios.exp(draws) if is_exponentiated else draws, names, level),
        _moments(posterior._draws_of(others), others, level),
        _level_counts(posterior._groups) if isinstance(posterior, GLMMPosterior) else {},
        facts,
        _terms(predictor),
    )


def _of_car(posterior: CARPosterior, level: float) -> Column:
    moments, first = _moments(posterior.draws[0], posterior.names, level), posterior.tau.shape[1]
    coefficients = moments.iloc[first : first + posterior.coef.shape[1]]
    facts: dict[str, str | float] = {"Family": _LINEAR.name, "Link": _LINEAR.link}
    facts |= {"Method": "CAR posterior", "Draws": len(posterior.tau)}
    return Column(coefficients, moments.drop(coefficients.index), {}, facts)


def with_common_names(columns: Mapping[str, Column]) -> dict[str, Column]:
    """Spell each interaction as the first model that has it does, since b:a is a:b."""
    first: dict[tuple[str, ...], tuple[str, str]] = {}
    renamed = {}
    for model, column in columns.items():
        names, terms = {}, {}
        for name, term in column.terms.items():
            earlier = first.setdefault(tuple(sorted(name.split(":"))), (name, term))
            is_reordered = earlier[1] != term and earlier[0] not in column.terms
            names[name], common_term = earlier if is_reordered else (name, term)
            terms[names[name]] = common_term
        renamed[model] = replace(column, parameters=column.parameters.rename(names), terms=terms)
    return renamed


def read(name: str, result: object, level: float, is_exponentiated: bool) -> Column:
    """Make the column of the model that the user called `name`."""
    if not isinstance(result, BaseFit | Posterior):
        kind = type(result).__name__
        attributes = [each for each in ("best", "fit_") if each in dir(result)]
        advice = f"pass its {attributes[0]}" if attributes else "pass what fit() or sample() gives"
        raise TypeError(f"the model {name!r} is no fit or posterior ({kind}); {advice}")
    family, outcome = _LINEAR, OutcomeSource()
    if not isinstance(result, CARPosterior):
        family, outcome = result._predictor.family, result._predictor.outcome
    try:
        ratios.read(is_exponentiated, family, outcome)
    except ValueError as error:
        advice = "To exponentiate only some of the models, pass a list of their names"
        raise ValueError(f"for the model {name!r}, {error}. {advice}") from None
    if isinstance(result, CARPosterior):
        return _of_car(result, level)
    if isinstance(result, BasePosterior):
        return _of_posterior(result, level, is_exponentiated)
    if isinstance(result, GLMMFit):
        return _of_mixed(result, level, is_exponentiated)
    assert isinstance(result, GLMFit)
    return _of_glm(result, level, is_exponentiated)
