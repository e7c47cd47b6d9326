"""Robust and cluster-robust covariances of a fit with absorbed effects."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpustat import _core
from gpustat._glm import clusters
from gpustat._glm.absorbed import confined
from gpustat._glm.absorbed.groups import Groups
from gpustat._glm.absorbed.levels import Codes
from gpustat._glm.packed import PackedModel
from gpustat._glm.robust import EXACT_FIT, MIN_NULL_FRACTION
from gpustat._glm.separation import Directions
from gpustat._glm.types import FloatArray

if TYPE_CHECKING:
    from gpustat._core import AbsorbedEstimate


@dataclass(frozen=True)
class Way:
    """One way of clustering the rows."""

    codes: Codes
    code_count: int  # some codes may be unused
    factor: int | None = None  # the absorbed factor whose levels are the clusters, if there is one
    active_count: int | None = None  # otherwise, how many clusters have a row of positive weight

    def count(self, estimate: AbsorbedEstimate) -> int:
        """Count the clusters that have a row of positive weight."""
        if self.factor is None:
            assert self.active_count is not None
            return self.active_count
        return int(np.isfinite(estimate["effects"][self.factor]).sum())

    def count_without_singletons(self, groups: Groups) -> int:
        """Count the clusters as CRV1 does."""
        if self.factor is None:
            return _core.count_levels(self.codes, self.code_count, groups.roles)
        return groups.counted_levels[self.factor]

    def nests(self, groups: Groups, factor: int) -> bool:
        """Say whether each level of an absorbed factor lies within one cluster."""
        return factor == self.factor or _core.is_nested(
            groups.codes[factor], groups.code_counts[factor], self.codes, groups.roles
        )


def read_way(groups: Groups, way: object, read: Callable[[object], tuple[Any, int]]) -> Way:
    """Read a name or a column of labels. The name of an absorbed term reuses that term's codes."""
    if isinstance(way, str):
        for name in (way, ":".join(clusters.crossed_names(way))):
            if name in groups.names:
                factor = groups.names.index(name)
                return Way(groups.codes[factor], groups.code_counts[factor], factor)
    numbers, count = read(way)
    codes = np.require(numbers, np.int32, ["C", "A"])
    return Way(codes, _core.id_range(codes)[1] + 1, None, count)


def crv1_sample(groups: Groups, ways: Sequence[Way], coefficients: float) -> tuple[float, float]:
    """Give fixest's n and n - K. Its K leaves out the factors that are nested in the clusters."""
    free_levels = sum(
        max(count - 1, 0)
        for factor, count in enumerate(groups.counted_levels)
        if not any(way.nests(groups, factor) for way in ways)
    )
    return groups.counted_nobs, groups.counted_nobs - (coefficients + 1 + free_levels)


def explain_no_crv1(nobs: float, df_resid: float) -> str:
    """Give the warning for a `crv1_sample` that has no degrees of freedom."""
    return (
        f"the CRV1 errors are NaN, as its correction counts {nobs - df_resid:,.0f} parameters in "
        f"{nobs:,.0f} rows that are not singletons. Like fixest, it counts redundant effects too. "
        "Leave out a factor that the others imply, or use cov_type='cluster'"
    )


class Recipe(NamedTuple):
    """How a fit's covariance was made, so that it can be extended to the absorbed effects."""

    ways: Sequence[Way]
    bread_root: FloatArray  # of the inverse of the information; only a robust fit needs it
    factor: float  # the dispersion, or a sandwich's small-sample correction


class Sandwich(NamedTuple):
    """A robust covariance, before any small-sample correction."""

    root: FloatArray
    null_space: FloatArray | None  # as robust.py describes
    is_indefinite: bool = False


@dataclass(frozen=True)
class Sandwiches:
    """Makes the sandwiches of one fit."""

    model: PackedModel
    groups: Groups
    estimate: AbsorbedEstimate
    directions: Directions

    def _null_space(self, root: FloatArray, cluster_count: float) -> FloatArray:
        """Find the combinations of the parameters along which no cluster has a score.

        With too few clusters for the scores to span the parameters, most such combinations are
        accidents. Then only an error that is itself 0 is found.
        """
        model, estimate, size = self.model, self.estimate, len(root)
        nobs, errors = model.core.facts()["observations"], estimate["errors"]
        fitted = np.flatnonzero(errors[: size - model.predictor.family.has_scalar_aux] > 0)
        if estimate["outcome"] != _core.CONVERGED or not len(fitted):
            return np.empty((size, 0))
        signal = math.hypot(*estimate["params"][fitted] / errors[fitted])
        if nobs <= estimate["edf"] or estimate["deviance"] <= (EXACT_FIT * signal) ** 2:
            return np.eye(size)[:, fitted]
        units = errors[fitted, None]
        robust, plain = root[fitted] / units, estimate["root"][fitted] / units
        dispersion = max(estimate["deviance"], 0) / nobs
        noise = (1e-7 if model.dtype == np.float64 else 1e-5) * math.sqrt(dispersion)
        if cluster_count <= len(fitted) + 1:
            return np.eye(size)[:, fitted[np.linalg.norm(robust, axis=1) < noise]]
        loadings = np.transpose(np.linalg.qr(plain.T, mode="r"))
        directions, singular_values, _ = np.linalg.svd(np.linalg.solve(loadings, robust), False)
        null = loadings @ directions[:, singular_values < noise]
        null[np.linalg.norm(null, axis=1) < MIN_NULL_FRACTION] = 0
        null_space = np.zeros((size, null.shape[1]))
        null_space[fitted] = null * units
        return null_space

    def _one_way(self, way: Way | None) -> Sandwich:
        scores = self.estimate["scores"]
        if way is None:
            root, count = _core.absorbed_sandwich(scores, None), math.inf
        else:
            numbers = way.codes if way.factor is None else way.factor
            root = _core.absorbed_sandwich(scores, numbers, way.code_count)
            count = way.count(self.estimate)
        is_aliased = self.estimate["coef_status"] == _core.COEF_ALIASED
        of_x = confined.find(self.model, self.groups, is_aliased, way.codes if way else None)
        null_space = np.hstack([of_x, self._null_space(root, count)])
        return Sandwich(root, null_space if null_space.any() else None)

    def _of_intersection(self, numbers: NDArray[Any]) -> FloatArray:
        codes = numbers.astype(np.int32)
        return _core.absorbed_sandwich(self.estimate["scores"], codes, _core.id_range(codes)[1] + 1)

    def by(self, ways: Sequence[Way]) -> Sandwich:
        """Cluster in each of the `ways`. With none, each row is its own cluster.

        With several, an estimate has no error if it has none in one of them.
        """
        if len(ways) < 2:
            return self._one_way(ways[0] if ways else None)
        sandwiches = [self._one_way(way) for way in ways]
        numberings = [way.codes.astype(np.int64) for way in ways]
        terms = [(1, sandwich.root) for sandwich in sandwiches] + [
            (sign, self._of_intersection(numbers))
            for sign, numbers in clusters.intersections(numberings)
            if not any(numbers is numbering for numbering in numberings)
        ]
        lacks_error = np.zeros(len(self.estimate["params"]), bool)
        for _, null_space, _ in sandwiches:
            lacks_error |= null_space is not None and null_space.any(axis=1)
        total = clusters.add_up((sign, self.directions.remove_from(root)) for sign, root in terms)
        root, is_indefinite = clusters.semidefinite_root(total, lacks_error)
        null = np.eye(len(root))[:, lacks_error] if lacks_error.any() else None
        return Sandwich(root, null, is_indefinite)
