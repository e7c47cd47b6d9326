"""Independent draws from a GLM's prior."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from gpustat import _core
from gpustat._base.names import quote
from gpustat._glm import runs
from gpustat._glm.packed import PackedModel
from gpustat._glm.priors import PriorArgument, Resolved, ScaledHorseshoe, resolve
from gpustat._glm.sampling import Run
from gpustat._glm.types import FloatArray
from gpustat._input import arguments, limits
from gpustat.priors import Flat, Prior

if TYPE_CHECKING:
    from gpustat._core import EncodedPrior, GLMCore

_STREAM = int.from_bytes(b"prior")
_MIN_ACCEPTANCE = 1e-3
_MIN_PROPOSALS = 10_000  # enough to tell whether the acceptance rate is above that


class Request(NamedTuple):
    """The checked arguments of ``sample_prior``."""

    chains: int
    draws: int
    seed: int

    @classmethod
    def read(cls, chains: int, draws: int, seed: int | None, parameters: int) -> Self:
        """Check the arguments, and that the draws of so many parameters can be held."""
        settings = runs.Settings.read(chains, 0, draws, 0.5)
        count = settings.chains * settings.draws
        subject = f"{count:,} draws of {parameters:,} parameters"
        limits.check_memory(16.0 * count * parameters, subject, "ask for fewer draws")
        return cls(settings.chains, settings.draws, arguments.seed(seed))

    @property
    def total(self) -> int:
        """The number of draws in all the chains."""
        return self.chains * self.draws

    def generator(self) -> np.random.Generator:
        """Start a stream that is independent of the one that ``predict`` has for the same seed."""
        return np.random.default_rng([self.seed, _STREAM])

    def by_chain(self, values: FloatArray) -> FloatArray:
        """Split the first axis into chains and draws."""
        return values.reshape(self.chains, self.draws, *values.shape[1:])


def distribution(prior: EncodedPrior) -> Any:
    """Give SciPy's form of a proper prior of one number, without any truncation."""
    from scipy import stats

    kind, loc, scale, shape, _, _, second_shape = prior
    families: dict[int, tuple[Any, ...]] = {
        _core.PRIOR_NORMAL: (stats.norm,),
        _core.PRIOR_LAPLACE: (stats.laplace,),
        _core.PRIOR_STUDENT: (stats.t, shape),
        _core.PRIOR_GAMMA: (stats.gamma, shape),
        _core.PRIOR_BETA: (stats.beta, shape, second_shape),
    }
    family, *shapes = families[kind]
    return family(*shapes, loc, scale)


def draw_between(
    prior: EncodedPrior, low: float, high: float, count: int, rng: np.random.Generator, name: str
) -> FloatArray:
    """Draw from a prior that is truncated to an interval, by inverting its nearer tail."""
    peer = distribution(prior)
    tail, inverse = (peer.cdf, peer.ppf) if high < prior[1] else (peer.sf, peer.isf)
    least, most = sorted(tail([low, high]))
    if not most > least:
        raise ValueError(f"the prior of {name!r} has no mass between {low:g} and {high:g}")
    return np.asarray(inverse(most - (most - least) * rng.random(count)).clip(low, high))


def by_rejection(propose: Callable[[int], FloatArray], count: int, refusal: str) -> FloatArray:
    """Gather `count` rows from a function that makes so many proposals and returns the accepted."""
    parts, accepted, proposed = [], 0, 0
    while accepted < count:
        if proposed >= _MIN_PROPOSALS and accepted < _MIN_ACCEPTANCE * proposed:
            raise ValueError(refusal)
        size = max(count, min(proposed, _MIN_PROPOSALS))
        parts.append(propose(size))
        accepted, proposed = accepted + len(parts[-1]), proposed + size
    return np.concatenate(parts)[:count]


def require_proper(names: Iterable[str], priors: Iterable[Prior]) -> None:
    """Refuse to draw from a flat prior."""
    if flat := [name for name, prior in zip(names, priors, strict=True) if isinstance(prior, Flat)]:
        raise ValueError(
            f"the prior of {quote(flat)} is Flat, which is improper and so has no draws; give a "
            "proper prior, or leave it out for the default"
        )


def _fill_horseshoe(
    draws: FloatArray, prior: ScaledHorseshoe, units: dict[int, float], rng: np.random.Generator
) -> None:
    """Draw the last two columns, which are the shared scales, and then the members."""
    count, sigma = len(draws), draws[:, -3] if prior.follows_sigma else 1.0
    tau = draws[:, -2] = prior.global_scale * sigma * np.abs(rng.standard_t(prior.global_df, count))
    with np.errstate(divide="ignore", over="ignore"):  # with few degrees of freedom
        slab_ratio = prior.slab_df / rng.chisquare(prior.slab_df, count)
        slab = draws[:, -1] = prior.slab_scale * np.sqrt(slab_ratio)
        for k, unit in units.items():
            local = np.abs(rng.standard_t(prior.local_df, count))
            draws[:, k] = unit * rng.standard_normal(count) / np.hypot(1 / (tau * local), 1 / slab)


def _undo_centring(draws: FloatArray, resolved: Resolved, core: GLMCore) -> None:
    """Turn each value that a prior gives at the means of X into the parameter itself."""
    predictor, size = resolved.predictor, len(resolved.predictor.coef_names)
    means = np.r_[np.ones(int(predictor.intercept)), _core.prior_scales(core)[2][0]]
    for k in np.flatnonzero(resolved.at_means):
        if predictor.family.cuts:
            draws[:, k] += draws[:, :size] @ means
        else:
            first, own = k - k % size, k % size
            others = draws[:, first : first + size] @ np.where(np.arange(size) == own, 0, means)
            draws[:, k] = (draws[:, k] - others) / means[own]


def _propose(resolved: Resolved, core: GLMCore, count: int, rng: np.random.Generator) -> FloatArray:
    """Draw each parameter from its own prior, and return the draws whose cutpoints increase."""
    family, size = resolved.predictor.family, len(resolved.priors)
    draws, names = np.empty((count, len(resolved.names))), resolved.names
    for k, prior in enumerate(resolved.priors):
        if k not in resolved.units:
            encoded = prior._encode()
            is_positive = encoded.is_positive or (family.has_scalar_aux and k == size - 1)
            low = 0 if is_positive else -math.inf
            draws[:, k] = draw_between(encoded, low, math.inf, count, rng, names[k])
    if resolved.horseshoe:
        _fill_horseshoe(draws, resolved.horseshoe, resolved.units, rng)
    # Neighbours with the same prior are exchangeable, so sorting them is the same as rejection.
    cuts = range(size - family.cuts, size)
    for _, run in itertools.groupby(cuts, lambda k: (resolved.priors[k], resolved.at_means[k])):
        columns = list(run)
        draws[:, columns] = np.sort(draws[:, columns], axis=1)
    _undo_centring(draws, resolved, core)
    return np.asarray(draws[(np.diff(draws[:, cuts], axis=1) >= 0).all(axis=1)])


def draw(resolved: Resolved, core: GLMCore, count: int, rng: np.random.Generator) -> FloatArray:
    """Return `count` draws of `resolved.names`, one in each row."""
    require_proper(resolved.predictor.names, resolved.priors)
    refusal = (
        "the cutpoints' priors almost never put them in increasing order; give them one prior "
        "under the key 'cutpoints', or priors whose locations increase"
    )
    return by_rejection(lambda size: _propose(resolved, core, size, rng), count, refusal)


def sample(
    model: PackedModel, prior: PriorArgument, chains: int, draws: int, seed: int | None
) -> Run:
    """Do the work of ``GLM.sample_prior``."""
    request = Request.read(chains, draws, seed, len(model.predictor.names))
    resolved = resolve(model.predictor, model.core, prior)
    values = draw(resolved, model.core, request.total, request.generator())
    return Run(model.device_spec, request.by_chain(values), {}, resolved, request.seed)
