"""Checking the arguments of ``GLM.fit``."""

import math
from dataclasses import dataclass
from typing import Any, Self

from gpustat._glm.family import Family
from gpustat._glm.types import FloatArray
from gpustat._input import arguments

_COV_TYPES = ("nonrobust", "HC0", "HC1", "HC2", "HC3", "cluster", "CRV1")
_LEVERAGE_POWERS = {"HC2": 1, "HC3": 2}
_SCALE_SYNONYMS = {"X2": "pearson", "dev": "deviance"}  # statsmodels' words


@dataclass(frozen=True)
class FitOptions:
    """The arguments of ``GLM.fit`` that a fit remembers. The fields are keys in saved files."""

    cov_type: str = "nonrobust"
    scale: str | float | None = None
    penalty: float = 0.0
    l1_ratio: float = 0.0
    standardize: bool = False
    firth: bool = False
    penalty_weights: FloatArray | None = None  # for each column of X

    @classmethod
    def read(
        cls,
        cov_type: str,
        scale: str | float | None,
        penalty: float,
        l1_ratio: float,
        standardize: bool,
        firth: bool,
        penalty_weights: FloatArray | None,
    ) -> Self:
        """Check each argument on its own. `penalty_weights` has been checked already."""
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
            penalty_weights,
        )

    def check(self, family: Family, has_groups: bool) -> None:
        """Refuse options that conflict with each other or with the family."""
        is_clustered = self.is_clustered
        firth_families = " and ".join(map(str, Family.all_with("has_firth")))
        conflicts = {
            f"cov_type={self.cov_type!r} needs groups=": is_clustered and not has_groups,
            "groups is used only with cov_type='cluster' or 'CRV1'": has_groups
            and not is_clustered,
            "l1_ratio needs a penalty above 0": self.l1_ratio and not self.penalty,
            "standardize needs a penalty above 0": self.standardize and not self.penalty,
            "penalty_weights needs a penalty above 0": (
                self.penalty_weights is not None and not self.penalty
            ),
            "firth is itself a penalty, so it cannot go with penalty=": self.firth and self.penalty,
            "a penalty biases the estimates, so no robust cov_type holds for them": (
                self.is_robust and self.penalty
            ),
            f"firth is for {firth_families} models, not for {family}": (
                self.firth and not family.has_firth
            ),
            f"the {family.name} family has no dispersion, so it takes no scale": (
                family.has_classes and self.scale is not None
            ),
            f"{self.cov_type} needs leverage, which the {family.name} family lacks; use HC1": (
                family.has_classes and self.leverage_power
            ),
        }
        for message, applies in conflicts.items():
            if applies:
                raise ValueError(message)

    @property
    def penalty_arguments(self) -> dict[str, Any]:
        """The keyword arguments that describe the penalty to the core's fit."""
        names = "penalty", "l1_ratio", "standardize", "penalty_weights"
        return {name: getattr(self, name) for name in names}

    @property
    def is_robust(self) -> bool:
        """Whether the covariance is a sandwich estimator."""
        return self.cov_type != "nonrobust"

    @property
    def is_clustered(self) -> bool:
        """Whether the sandwich sums the scores by cluster."""
        return self.cov_type in ("cluster", "CRV1")

    def covariance_factor(
        self, scale: float, nobs: float, df_resid: float, cluster_count: int
    ) -> float:
        """Return what multiplies the core's covariance: a dispersion or a small-sample correction.

        For CRV1, `nobs` is fixest's n and `df_resid` is its n - K.
        """
        if self.cov_type == "nonrobust":
            return scale
        factor = cluster_count / (cluster_count - 1) if self.is_clustered else 1.0
        if self.cov_type not in ("HC1", "CRV1"):
            return factor
        return factor * (nobs - self.is_clustered) / df_resid if df_resid > 0 else math.nan

    @property
    def leverage_power(self) -> int:
        """The sandwich divides each squared residual by (1 - leverage) to this power."""
        return _LEVERAGE_POWERS.get(self.cov_type, 0)

    def estimates_scale(self, family: Family) -> bool:
        """Return whether the dispersion is estimated from the residuals."""
        return isinstance(self.scale, str) or (self.scale is None and family.has_dispersion)

    def is_quasi(self, family: Family) -> bool:
        """Return whether the fit has only a quasi-likelihood."""
        return family.is_quasi or (self.scale is not None and not family.has_dispersion)
