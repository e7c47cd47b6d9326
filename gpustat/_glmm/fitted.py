"""A mixed fit without its training rows: all that its tests and predictions are computed from."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from gpustat._glm.family import Family
from gpustat._glm.fit_options import FitOptions
from gpustat._glm.fit_result import FitResult
from gpustat._glm.fitted import FittedModel
from gpustat._glm.predictor import Predictor
from gpustat._glm.types import FloatArray
from gpustat._glmm.groups import Group
from gpustat._glmm.structured.base import Structured

if TYPE_CHECKING:
    from gpustat._core import MixedEstimate, MixedGroupEstimate


@dataclass(frozen=True)
class Method:
    """Which likelihood was maximised. The fields are keys in saved files."""

    reml: bool
    quadrature_points: int  # 1 is the Laplace approximation, which is exact for a linear model


@dataclass(frozen=True)
class LeastSquares:
    """The likelihoods of a linear model with no random effects. The fields are keys in saved files.

    Whatever its columns are called, `llf` depends on X only through its span. `restricted_llf` also
    depends on the determinant of X'WX, and so on the columns' scales.
    """

    llf: float
    restricted_llf: float

    @classmethod
    def of(cls, result: FitResult) -> Self:
        """Take them from a fit whose covariance is its scale times (X'WX)^-1."""
        root = result.cov_root[:-1][~result.is_aliased[:-1]]
        nobs, count = result.nobs, result.edf
        with np.errstate(all="ignore"):
            # The restricted likelihood is greatest at the unbiased variance s^2.
            ratio = np.divide(result.deviance, (nobs - count) * result.scale)
            triangle = np.asarray(np.linalg.qr(root.T, "r"))
            half_logdet = np.log(np.abs(triangle.diagonal()) * np.sqrt(ratio)).sum()
            llf_at_s = result.llf + nobs / 2 * np.log1p(-count / nobs) + count / 2
        return cls(result.llf, float(llf_at_s + count / 2 * math.log(2 * math.pi) + half_logdet))


class Block(NamedTuple):
    """Some of a group's columns, whose effects are correlated."""

    group: Group
    estimate: MixedGroupEstimate  # of the whole group
    columns: slice
    name: str  # as a bar term
    rank: int
    is_identified: bool

    @property
    def column_names(self) -> tuple[str, ...]:
        """The names of the block's columns."""
        return self.group.column_names[self.columns]

    @property
    def is_singular(self) -> bool:
        """Whether some combination of the effects has a variance of 0."""
        return self.rank < len(self.column_names)


class FittedTerm(NamedTuple):
    """A structured term, with the estimates of its groups in the core."""

    group: Structured
    estimates: tuple[MixedGroupEstimate, ...]

    @property
    def variances(self) -> FloatArray:
        """The variance of each of those groups."""
        return np.array([each["covariance"][0, 0] for each in self.estimates])

    @property
    def sd(self) -> float:
        """The term's standard deviation."""
        return math.sqrt(self.variances.sum())

    @property
    def shape(self) -> float:
        """The share or the rho, or 0 if the term has neither. With an sd of 0, it means nothing."""
        if self.group.shape_name == "share":
            return float(self.variances[0] / self.variances.sum()) if self.sd else 0.0
        return self.estimates[0]["rho"]

    @property
    def name(self) -> str:
        """The term as the formula has it."""
        return self.group.text

    @property
    def is_singular(self) -> bool:
        """Whether the term has no effect."""
        return not self.sd

    @property
    def is_identified(self) -> bool:
        """Whether the data determine the term's parameters."""
        return all(all(each["is_identified"]) for each in self.estimates)


def has_correlated_levels(groups: Sequence[Group]) -> bool:
    """Say whether a model has a map or a series. Those can imitate the rows' own noise."""
    return any(isinstance(group, Structured) and group.kind != "s" for group in groups)


def split_estimates(
    groups: Sequence[Group], estimate: MixedEstimate
) -> list[tuple[MixedGroupEstimate, ...]]:
    """Give each group the estimates of its groups in the core."""
    remaining = iter(estimate["groups"])
    return [tuple(itertools.islice(remaining, group.core_count)) for group in groups]


def random_terms(groups: Sequence[Group], estimate: MixedEstimate) -> Iterator[Block | FittedTerm]:
    """Yield the structured terms and the blocks of the other groups, in order."""
    for group, estimates in zip(groups, split_estimates(groups, estimate), strict=True):
        if isinstance(group, Structured):
            yield FittedTerm(group, estimates)
            continue
        facts = estimates[0]["ranks"], estimates[0]["is_identified"]
        for fields in zip(group.block_slices, group.block_names, *facts, strict=True):
            yield Block(group, estimates[0], *fields)


def _dispersion(family: Family, aux: float) -> float:
    if not family.has_dispersion:
        return 1.0
    return aux**2 if family.has_squared_error else 1 / aux


def fixed_result(
    family: Family,
    plain: FitResult,
    estimate: MixedEstimate,
    warnings: Sequence[str],
    is_unbounded: bool,
) -> FitResult:
    """Describe the fixed part of an estimate. `plain` is the fit with no random effects."""
    root = estimate["root"]
    units = np.maximum(np.abs(root).max(axis=1, initial=0), np.finfo(float).tiny)
    is_at_limit = estimate["is_aux_at_limit"]
    return FitResult(
        params=estimate["params"],
        standard_errors=units * np.linalg.norm(root / units[:, None], axis=1),  # cannot overflow
        cov_root=root,
        is_aliased=plain.is_aliased,
        null_vector=plain.null_vector,
        null_columns=plain.null_columns,
        llf=estimate["llf"],
        deviance=math.nan,  # it takes a pass over the rows, so `GLMMFit` computes it on demand
        scale=_dispersion(family, float(estimate["params"][-1])) if family.has_scalar_aux else 1.0,
        shape_se=math.inf if is_at_limit else math.hypot(*estimate["aux_root"]),
        edf=float(np.count_nonzero(~plain.is_aliased) - family.has_scalar_aux),
        nobs=plain.nobs,
        mean_y=plain.mean_y,
        has_intercept=plain.has_intercept,
        cluster_count=0,
        converged=estimate["outcome"] == "converged" and not is_unbounded,
        iterations=estimate["steps"],
        warnings=list(warnings),
        precision=plain.precision,
        unbounded_columns=plain.unbounded_columns,
    )


@dataclass(frozen=True)
class FittedMixedModel(FittedModel):
    """A mixed model's structure and estimates. `result` describes the fixed part."""

    random: tuple[Group, ...]
    estimate: MixedEstimate
    method: Method
    least_squares: LeastSquares | None  # of the fixed part alone, if the method is REML

    @classmethod
    def of(
        cls,
        predictor: Predictor,
        result: FitResult,
        random: tuple[Group, ...],
        estimate: MixedEstimate,
        method: Method,
        least_squares: LeastSquares | None,
    ) -> Self:
        """Gather the parts. A mixed fit has none of a GLM's options."""
        return cls(predictor, FitOptions(), result, random, estimate, method, least_squares)

    def estimates(self, k: int) -> tuple[MixedGroupEstimate, ...]:
        """Give the core's estimates for group k. A ``bym2`` has two, and any other group one."""
        return split_estimates(self.random, self.estimate)[k]

    def terms(self) -> Iterator[Block | FittedTerm]:
        """Yield the structured terms and the blocks of the other groups, in order."""
        return random_terms(self.random, self.estimate)

    @property
    def variance_count(self) -> int:
        """The number of parameters of the random effects' distributions."""
        return sum(
            len(group.parameter_names)
            if isinstance(group, Structured)
            else sum(size * (size + 1) // 2 for size in group.blocks)
            for group in self.random
        )

    @property
    def parameter_count(self) -> float:
        """As in `FittedModel`, with the variances and covariances, even those that are 0."""
        return self.result.edf + self.family.has_scalar_aux + self.variance_count

    @property
    def is_mixed(self) -> bool:
        """As in `FittedModel`."""
        return True

    @property
    def trends(self) -> dict[str, str]:
        """As in `FittedModel`."""
        terms = (group for group in self.random if isinstance(group, Structured))
        return {term.trend: term.text for term in terms if term.trend is not None}

    @property
    def use_t(self) -> bool:
        """Whether the model is linear, so that tests use Satterthwaite's degrees of freedom."""
        return self.estimate["slopes"] is not None

    def satterthwaite_df(self, roots: FloatArray) -> FloatArray:
        """Return the degrees of freedom of each row l' root, for a combination l of the parameters.

        They are 2 / var(log variance), by the delta method, and infinite unless the model is
        linear. Those of a row of zeros are infinite too.
        """
        if (slopes := self.estimate["slopes"]) is None:
            return np.full(len(roots), np.inf)
        roots = roots / np.maximum(np.abs(roots).max(axis=1, initial=0), 1e-300)[:, None]
        squares = np.zeros(len(roots))
        for slope in slopes:
            squares += np.einsum("ij,ij->i", roots @ slope, roots) ** 2
        variances = np.einsum("ij,ij->i", roots, roots)
        infinite = np.full(len(roots), np.inf)
        return np.asarray(np.divide(2 * variances**2, squares, out=infinite, where=squares > 0))

    def t_df(self, roots: FloatArray) -> FloatArray:
        """Return Satterthwaite's degrees of freedom."""
        return self.satterthwaite_df(roots)

    def denominator_df(self, root: FloatArray) -> float | None:
        """Match the F statistic's mean to that of a sum of independent squared t statistics.

        Those belong to the principal components of the restrictions, as in lmerTest's ``contest``.
        """
        if not self.use_t:
            return None
        dfs = self.satterthwaite_df(np.linalg.svd(root, full_matrices=False)[2])
        if np.allclose(dfs, dfs[0], 1e-8, 0):
            return float(dfs[0])
        if (dfs <= 2).any():  # the mean is infinite
            return 2.0
        return 2 + 1 / float(np.mean(1 / (dfs - 2)))
