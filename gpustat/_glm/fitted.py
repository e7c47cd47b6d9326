"""A fit without its training rows: all that its tests, intervals and summary are computed from."""

from dataclasses import dataclass
from typing import Any, overload

import numpy as np

from gpustat._base.warnings import warn
from gpustat._glm.family import Family
from gpustat._glm.fit_options import FitOptions
from gpustat._glm.fit_result import FitResult
from gpustat._glm.predictor import Predictor
from gpustat._glm.restrictions import Parameters
from gpustat._glm.types import FloatArray
from gpustat._input import arguments


def tail_probability(level: float) -> float:
    """Check a confidence level, and return the probability beyond each end of its interval."""
    tail = (1 - arguments.number(level, "level", above=0, below=1)) / 2
    if level <= 0.1:  # the user probably meant statsmodels' alpha
        warn(f"level={level} asks for a {level:.0%} interval; the usual is 0.95", UserWarning)
    return tail


@dataclass(frozen=True)
class FittedModel:
    """A model's structure, the options that it was fitted with, and the result."""

    predictor: Predictor
    options: FitOptions
    result: FitResult

    @property
    def family(self) -> Family:
        """The model's family."""
        return self.predictor.family

    @property
    def param_names(self) -> list[str]:
        """The names of ``GLMFit.params``: the parameter vector without any sigma or shape."""
        return self.predictor.link_scale_names

    @property
    def parameters(self) -> Parameters:
        """Those of `param_names`, for reading what a user says of them."""
        return Parameters(self.predictor, self.param_names, self.result.is_aliased)

    @property
    def shape(self) -> float | None:
        """The estimated shape, if the family has one."""
        return float(self.result.params[-1]) if self.family.aux_name == "shape" else None

    @property
    def parameter_count(self) -> float:
        """The number of estimated parameters as AIC counts them, with any sigma or shape."""
        family = self.family
        estimates_aux = family.has_aux_in_deviance or self.options.estimates_scale(family)
        return self.result.edf + (family.has_scalar_aux and estimates_aux)

    @property
    def use_t(self) -> bool:
        """Whether tests use the t and F distributions, because the dispersion was estimated."""
        return self.options.estimates_scale(self.family)

    @property
    def is_mixed(self) -> bool:
        """Whether the model has random effects."""
        return False

    @property
    def trends(self) -> dict[str, str]:
        """Map each coefficient that is the straight-line part of a random term to that term."""
        return {}

    @property
    def is_quasi(self) -> bool:
        """Whether the fit has only a quasi-likelihood."""
        return self.options.is_quasi(self.family)

    def t_df(self, roots: FloatArray) -> float | FloatArray:
        """Return the degrees of freedom of t for each row l' root of a combination l."""
        return self.result.test_df

    def two_sided_pvalues(self, statistics: FloatArray, df: float | FloatArray) -> FloatArray:
        """Refer Wald statistics to t with `df` degrees of freedom, or to z, as the fit does."""
        from scipy import special

        t = -np.abs(statistics)
        return np.asarray(2 * (special.stdtr(df, t) if self.use_t else special.ndtr(t)))

    def denominator_df(self, root: FloatArray) -> float | None:
        """Return the degrees of freedom of an F test's denominator, or None for a chi-square test.

        The restrictions' covariance is ``root @ root.T``.
        """
        return self.result.test_df if self.use_t else None

    @overload
    def critical_value(self, level: float, df: float | None = None) -> float: ...
    @overload
    def critical_value(self, level: float, df: float | FloatArray) -> float | FloatArray: ...
    def critical_value(self, level: float, df: float | FloatArray | None = None) -> Any:
        """Check a confidence level, and return an interval's half-width in standard errors.

        `df` replaces the fit's degrees of freedom, if it uses t.
        """
        from scipy import special

        tail = tail_probability(level)
        if not self.use_t:
            return -float(special.ndtri(tail))
        quantile = -special.stdtrit(self.result.test_df if df is None else df, tail)
        return np.where(quantile > 1e100, np.inf, quantile)[()]  # SciPy's stops short of overflow
