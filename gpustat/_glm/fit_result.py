"""The numbers that a fit produces, without labels. `GLMFit` presents them to the user."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from gpustat._glm.types import BoolArray, FloatArray
from gpustat._io import migrations

# Saved files keep the names that these fields had when the format was fixed.
_FILE_KEYS = {name: old for old, name in migrations.RENAMED[f"{__name__}:FitResult"].items()}


def as_count(value: float) -> float:
    """Return a whole number as an int, so that it prints as a count."""
    return int(value) if value.is_integer() else value


@dataclass(frozen=True)
class FitResult:
    """The estimates and statistics of one fit.

    The arrays cover the whole parameter vector, and hold 0 for an aliased parameter.
    """

    params: FloatArray
    standard_errors: FloatArray
    cov_root: FloatArray  # the covariance is cov_root @ cov_root.T
    is_aliased: BoolArray
    # The coefficients, on a constant and the columns of X, of a combination that vanishes in the
    # training rows. They are scaled so that a new row's prediction is estimable if the combination
    # is between -1 and 1 there. They are all 0 if no column is aliased.
    null_vector: FloatArray
    llf: float
    deviance: float
    scale: float
    shape_se: float
    edf: float  # the number of estimated coefficients and cutpoints, effective if penalised
    nobs: float
    mean_y: float
    has_intercept: bool  # also true if a column of X is constant
    cluster_count: int  # 0 without cluster errors; with several ways, the fewest in any way
    converged: bool
    iterations: int
    warnings: list[str]
    # Fits of format version 1 lack the remaining fields.
    precision: str | None = None  # in words, for the summary
    cluster_df: int | None = None  # with cluster errors, replaces df_resid in t and F tests
    null_space: FloatArray | None = None  # of the sandwich, if it has one; see robust.py
    may_be_singular: bool = False  # the sandwich may give some combination a standard error of 0
    cluster_counts: list[int] | None = None  # for each way of clustering
    # The columns of cov_root for levels with no events and, in a robust fit, for any other
    # separation. Their variance is all but infinite.
    unbounded_columns: list[int] | None = None
    null_columns: list[int] | None = None  # the entries of null_vector that are more than rounding

    __setstate__ = migrations.set_state

    @property
    def lacks_standard_error(self) -> BoolArray:
        """Which parameters are aliased, or have no robust standard error."""
        if self.null_space is None:
            return self.is_aliased
        return self.is_aliased | self.null_space.any(axis=1)

    @property
    def df_resid(self) -> float:
        """The residual degrees of freedom."""
        return as_count(self.nobs - self.edf)

    @property
    def test_df(self) -> float:
        """The degrees of freedom of a t test, and those of an F test's denominator."""
        return self.cluster_df or self.df_resid

    def to_saved(self) -> dict[str, Any]:
        """Return the fields under the keys that a saved file uses."""
        return {_FILE_KEYS.get(name, name): value for name, value in vars(self).items()}

    @classmethod
    def from_saved(cls, content: Mapping[str, Any]) -> Self:
        """Undo `to_saved`."""
        return cls(**migrations.with_current_names(cls, content))
