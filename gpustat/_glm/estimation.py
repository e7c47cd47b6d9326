"""Checking the options of ``GLM.fit``, running it, and warning of what it finds."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from gpustat import _core
from gpustat._base.names import quote
from gpustat._base.warnings import ConvergenceWarning, DataWarning, SeparationWarning, warn
from gpustat._glm import precision, robust
from gpustat._glm.family import Family
from gpustat._glm.predictor import Cases, Predictor
from gpustat._input import arguments, arrays

if TYPE_CHECKING:
    from gpustat._glm.base import Model

_COV_TYPES = ("nonrobust", "HC0", "HC1", "HC2", "HC3", "cluster")
_LEVERAGE_POWERS = {"HC2": 1, "HC3": 2}
_SCALE_SYNONYMS = {"X2": "pearson", "dev": "deviance"}  # statsmodels' words


@dataclass(frozen=True)
class Options:
    """Checked arguments of ``GLM.fit``."""

    cov_type: str = "nonrobust"
    scale: str | float | None = None
    penalty: float = 0.0
    l1_ratio: float = 0.0
    standardize: bool = False
    firth: bool = False

    @classmethod
    def read(
        cls,
        cov_type: str,
        scale: Any,
        penalty: float,
        l1_ratio: float,
        standardize: bool,
        firth: bool,
    ) -> "Options":
        """Check each argument on its own."""
        if isinstance(scale, str):
            scale = arguments.choice(
                _SCALE_SYNONYMS.get(scale, scale), "scale", ("pearson", "deviance")
            )
        elif scale is not None:
            scale = arguments.number(scale, "scale", above=0)
        if (penalty := arguments.number(penalty, "penalty")) < 0:
            raise ValueError(f"penalty must be 0 or more, not {penalty}")
        if not 0 <= (l1_ratio := arguments.number(l1_ratio, "l1_ratio")) <= 1:
            raise ValueError(f"l1_ratio must be from 0 to 1, not {l1_ratio}")
        return cls(
            arguments.choice(cov_type, "cov_type", _COV_TYPES),
            scale,
            penalty,
            l1_ratio,
            arguments.flag(standardize, "standardize"),
            arguments.flag(firth, "firth"),
        )

    def check(self, family: Family, has_groups: bool) -> None:
        """Refuse what has no meaning together."""
        is_robust, is_clustered = self.cov_type != "nonrobust", self.cov_type == "cluster"
        conflicts = {
            "cov_type='cluster' needs groups=": is_clustered and not has_groups,
            "groups is used only with cov_type='cluster'": has_groups and not is_clustered,
            "l1_ratio needs a penalty above 0": self.l1_ratio and not self.penalty,
            "standardize needs a penalty above 0": self.standardize and not self.penalty,
            "firth is itself a penalty, so it cannot go with penalty=": self.firth and self.penalty,
            "a penalty biases the estimates, so no robust cov_type holds for them": (
                is_robust and self.penalty
            ),
            f"firth is for binomial (logit) and poisson (log) models, not for {family}": (
                self.firth and not family.has_firth
            ),
            f"the {family.name} family has no dispersion, so it takes no scale": (
                family.has_classes and self.scale is not None
            ),
            f"{self.cov_type} needs leverage, which the {family.name} family has not; use HC1": (
                family.has_classes and self.cov_type in _LEVERAGE_POWERS
            ),
        }
        for message, holds in conflicts.items():
            if holds:
                raise ValueError(message)

    def estimates_scale(self, family: Family) -> bool:
        """Say whether the dispersion comes from the residuals."""
        return isinstance(self.scale, str) or (self.scale is None and family.has_dispersion)

    def is_quasi(self, family: Family) -> bool:
        """Say whether the fit has only a quasi-likelihood."""
        return family.name == "tweedie" or (self.scale is not None and not family.has_dispersion)


@dataclass(frozen=True)
class Findings:
    """What a fit found. Arrays are for the whole parameter vector, with 0 where it is aliased."""

    params: NDArray[np.float64]
    errors: NDArray[np.float64]
    root: NDArray[np.float64]  # root root' is the covariance
    is_aliased: NDArray[np.bool_]
    witness: NDArray[np.float64]  # see csrc/models/glm/aliases.h
    llf: float
    deviance: float
    scale: float
    shape_error: float
    freedom: float  # the coefficients and cutpoints that were estimated, or their effective number
    nobs: float
    mean_y: float
    has_level: bool
    clusters: int
    converged: bool
    iterations: int
    notes: list[str]  # the warnings that it gave
    # Fits of format version 1 lack the rest.
    precision: str | None = None  # in words
    cluster_df: int | None = None  # of t and F tests, where that is not df_resid
    null_space: NDArray[np.float64] | None = None  # of a sandwich that has one; see robust.py
    may_be_singular: bool = False  # the sandwich, so that a combination's error may be 0

    @property
    def has_no_error(self) -> NDArray[np.bool_]:
        """Which parameters are aliased, or have no robust standard error."""
        null = self.null_space
        return self.is_aliased if null is None else self.is_aliased | null.any(axis=1)


def having(standing: Any, wanted: int, names: Sequence[str]) -> list[str]:
    """Name the parameters whose entry in `standing` is `wanted`, such as ``_core.COEF_ALIASED``.

    Intercepts are named only if there are no others.
    """
    found = [name for name, own in zip(names, standing, strict=True) if own == wanted]
    return [name for name in found if name.rpartition(":")[2] != "Intercept"] or found


def _problems(model: "Model", found: "_core.Estimate") -> list[tuple[str, type[Warning]]]:
    problems: list[tuple[str, type[Warning]]] = []
    or_double = "" if model.dtype == np.float64 else ", or use dtype='double'"
    if aliased := having(found["standing"], _core.COEF_ALIASED, model.names):
        text = (
            f"X is rank deficient: to {precision.name(model.dtype)} precision, the other columns "
            f"already explain {quote(aliased)}. Those were left out, and their estimates "
            "are NaN. If that is unexpected, look for rows of huge values, such as codes for "
            f"missing data{or_double}"
        )
        problems.append((text, DataWarning))
    if found["outcome"] == _core.SEPARATED:
        runaways = having(found["standing"], _core.COEF_SEPARATED, model.names)
        has_firth = model._predictor.family.has_firth
        text = (
            f"the outcomes are separated by {quote(runaways)}, so the likelihood has no "
            "finite maximum, and those estimates and errors mean nothing. Drop or merge the "
            f"columns, or use {'firth=True, ' * has_firth}a penalty or a prior"
        )
        if or_double:
            text += (
                f". Data that {precision.name(model.dtype)} precision cannot resolve looks the "
                "same, so first try dtype='double'"
            )
        problems.append((text, SeparationWarning))
    elif found["outcome"] == _core.ON_BOUNDARY:
        edge = "probability is 1" if model.family == "binomial" else "mean is 0"
        text = (
            f"the maximum is on the boundary, where some row's fitted {edge}. The estimates are "
            "the best that keep every row possible, but their standard errors do not hold"
        )
        problems.append((text, ConvergenceWarning))
    elif found["outcome"] == _core.EQUIDISPERSED:
        text = (
            "the shape has no finite estimate, as y varies no more than a Poisson count does. The "
            "coefficients are those of family='poisson'"
        )
        problems.append((text, ConvergenceWarning))
    elif found["outcome"] != _core.CONVERGED:
        text = f"the fit had not converged when it stopped after {found['steps']} iterations"
        text += f"; raise max_iter{or_double}" * bool(or_double)
        problems.append((text, ConvergenceWarning))
    return problems


def warn_if_inestimable(predictor: Predictor, cases: Cases, found: Findings) -> None:
    """Name the new rows in which an aliased column is not what the others made it in training."""
    constant, slopes, rows = found.witness[0], found.witness[1:], []
    for piece, block in predictor.blocks(cases, 1):
        x = block[:, predictor.intercept :]
        rounding = 1e-13 * (np.abs(x) @ np.abs(slopes))
        rows += (
            piece.start + np.flatnonzero(np.abs(constant + x @ slopes) > 1 + rounding)
        ).tolist()
    if rows:
        aliased = quote(having(found.is_aliased, True, predictor.names))
        text = (
            f"the data cannot support a prediction for row {quote(rows)} of new, which "
            f"depends on the aliased {aliased}. Those coefficients were taken as 0"
        )
        warn(text, DataWarning)


def usable(family: Family, params: NDArray[np.float64]) -> NDArray[np.float64]:
    """Give estimates that the core accepts: an exact fit has a sigma of 0, or no finite shape."""
    if family.has_shape and not 0 < params[-1] < math.inf:
        return np.append(params[:-1], 1.0)
    return arrays.packed(params)


def _scale(model: "Model", options: Options, found: "_core.Estimate", df_resid: float) -> float:
    family = model._predictor.family
    if not options.estimates_scale(family):
        return float(options.scale or 1)
    if df_resid <= 0:
        return math.nan
    if options.scale == "deviance" or family.name == "gaussian":
        return found["deviance"] / df_resid
    return model._core.pearson(usable(family, found["params"])) / df_resid


def _estimate(
    model: "Model", options: Options, groups: Any, tol: float, max_iter: int
) -> tuple["_core.Estimate", NDArray[np.float64] | None]:
    """Run the core's fit. Also gives the sandwich's null space, if it has one."""
    search = tol, max_iter, (options.penalty, options.l1_ratio, options.standardize), options.firth
    start = None
    if single := model._single_core:
        with suppress(ValueError):  # the host finds a start, or says why there is none
            rough = single.fit(*search, (False, 0, None), 0.0)
            start = rough["params"] if rough["outcome"] == _core.CONVERGED else None
    is_robust, power = options.cov_type != "nonrobust", _LEVERAGE_POWERS.get(options.cov_type, 0)
    refusal = None
    try:
        found = model._core.fit(*search, (is_robust, power, groups), 0.0, False, start)
    except ValueError as error:
        if not power:
            raise
        # A leverage of 1 spoils only the errors in the null space, if X is what causes it.
        refusal = str(error)  # the error itself would keep this frame, and so the model, alive
        found = model._core.fit(*search, (is_robust, power, groups, True), 0.0, False, start)
    if not is_robust:
        return found, None
    is_maximum = found["outcome"] == _core.CONVERGED and not options.firth
    null = robust.null_space(model, found, groups, is_maximum)
    if refusal and not null.any():
        raise ValueError(refusal)
    return found, null if null.any() else None


def _rounding(
    found: "_core.Estimate", null: NDArray[np.float64] | None, scale: float | None
) -> float:
    """Give the error from rounding in the fit's standard errors: a sandwich's, if no `scale`."""
    if scale is not None:
        return found["rounding"] / math.sqrt(scale) if scale > 0 else 0.0
    has_error = (found["errors"] > 0) & (null is None or ~null.any(axis=1))
    ratios = found["plain_errors"][has_error] / found["errors"][has_error]
    return found["rounding"] * float(ratios.max(initial=0))


def _describe_precision(model: "Model") -> str:
    return "single, finished in double" if model._single_core else precision.name(model.dtype)


def run(
    model: "Model", options: Options, groups: Any, tol: float, max_iter: int
) -> tuple[Findings, NDArray[np.float64]]:
    """Fit a model. Also gives the hat: what the core needs to find each row's leverage."""
    family, facts = model._predictor.family, model._core.facts()
    options.check(family, groups is not None)
    if family.name == "ordinal" and facts["empty_class"] >= 0:
        raise ValueError(
            f"no row is in the class {family.classes[facts['empty_class']]!r}, so its cutpoints "
            "have no estimate; leave it out of classes= or of y's categories"
        )
    codes, clusters = None, 0
    if groups is not None:
        codes, clusters = model._clusters(groups)
        if clusters < 2:
            raise ValueError("cluster errors need at least 2 groups, but there is only one")
    is_robust = options.cov_type != "nonrobust"
    found, null = _estimate(model, options, codes, tol, max_iter)
    problems = _problems(model, found)
    if null is not None:
        names = [name for name, row in zip(model.names, null, strict=True) if row.any()]
        problems.append((robust.cause(quote(names), bool(clusters)), DataWarning))
    if (row := model._fraction_row()) and not is_robust and options.scale is None:
        text = (
            f"the count in row {row} is not whole, so these are not "
            f"{family.name} outcomes; scale='pearson' or a robust cov_type gives errors that hold"
        )
        problems.append((text, DataWarning))
    nobs = facts["observations"]
    df_resid = nobs - found["freedom"]
    scale = _scale(model, options, found, df_resid)
    rounding = _rounding(found, null, None if is_robust else scale)
    if complaint := precision.complaint(model.dtype, rounding, "fit"):
        problems.insert(0, (complaint, ConvergenceWarning))
    for text, category in problems:
        warn(text, category)

    variance = {
        "nonrobust": math.nan if options.l1_ratio else scale,
        "HC1": nobs / df_resid if df_resid > 0 else math.nan,
        "cluster": clusters / (clusters - 1),
    }.get(options.cov_type, 1.0)
    findings = Findings(
        params=found["params"],
        errors=found["errors"] * math.sqrt(variance),
        root=found["root"] * math.sqrt(variance),
        is_aliased=found["standing"] == _core.COEF_ALIASED,
        witness=found["witness"],
        llf=math.nan if options.is_quasi(family) else found["llf"],
        deviance=found["deviance"],
        scale=scale,
        shape_error=found["shape_error"],
        freedom=found["freedom"],
        nobs=nobs,
        mean_y=facts["mean_y"],
        has_level=facts["has_level"],
        clusters=clusters,
        converged=found["outcome"] == _core.CONVERGED,
        iterations=found["steps"],
        notes=[text for text, _ in problems],
        precision=_describe_precision(model),
        cluster_df=clusters - 1 if clusters else None,
        null_space=null,
        may_be_singular=is_robust and not robust.is_ordinary(found, nobs),
    )
    return findings, found["hat"]


def null_shape(model: "Model", findings: Findings) -> float:
    """Give the shape that the null model keeps: a negative binomial's, and else 0."""
    return float(findings.params[-1]) if model.family == "negative_binomial" else 0.0


def null_deviance(model: "Model", findings: Findings) -> float:
    """Fit the level alone, with the same sides and a negative binomial's same shape.

    It is infinite if, without the columns, the offset gives some row an impossible mean.
    """
    shape = null_shape(model, findings)
    with model._without_columns(findings.has_level and model.family != "ordinal") as null:
        found = null.fit(1e-8, 100, (0.0, 0.0, False), False, (False, 0, None), shape, True)
    return found["deviance"]
