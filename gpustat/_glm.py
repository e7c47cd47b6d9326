"""Generalised linear models."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from gpustat import _core, _devices, _fit, _inputs, _posterior, _sampling
from gpustat._core import Array, Device
from gpustat._fit import GLMFit
from gpustat._posterior import Posterior

_SYNONYMS = {"bernoulli": "binomial"}

# A row costs the CPU about as much as this many more columns would.
_ROW_COST = 16
# Below this many rows times columns for each CPU thread, a GPU would save a whole sampling run less
# than loading its driver costs. Threads past the sixteenth add little.
_LEAST_GPU_WORK = 150_000
_USEFUL_THREADS = 16


def _is_worth_a_gpu(table: _inputs.Table) -> bool:
    threads = min(_core.cpu_device().compute_units, _USEFUL_THREADS)
    return table.rows * (len(table.names) + _ROW_COST) >= _LEAST_GPU_WORK * threads


def _find_family(family: str, link: str | None) -> tuple[int, str, str]:
    known = _core.families()
    name = _SYNONYMS.get(family, family) if isinstance(family, str) else None
    links = {own_link: index for index, (own, own_link) in enumerate(known) if own == name}
    if not links:
        choices = _inputs.quote(sorted({own for own, _ in known} | set(_SYNONYMS)))
        raise ValueError(f"family must be one of {choices}, not {family!r}")
    if link is not None and link not in list(links):
        raise ValueError(
            f"link must be one of {_inputs.quote(links)} for the {name} family, not {link!r}"
        )
    index = next(iter(links.values())) if link is None else links[link]
    return index, *known[index]


class GLM:
    """A generalised linear model, with its data on a device.

    Parameters
    ----------
    X
        The predictors, without a column for the intercept: a matrix, a data frame, an Array or one
        column. It may have no columns. The model keeps its own copy.
    y
        One outcome per row.
    family, link
        ``"binomial"`` (or ``"bernoulli"``) with the ``"logit"`` link, for outcomes of 0 or 1.
    intercept
        Whether the first parameter is an intercept.
    offset
        One known term per row, added to the linear predictor.
    dtype
        How X is stored: ``"double"``, ``"single"`` or ``"half"``. Rows are computed in that
        precision, but half in single, and totals are wider. By default X's own floating type.
    device
        By default X's own if it is an Array, else the chosen device, else the best GPU unless the
        model is too small to gain from one.

    Attributes
    ----------
    names : list of str
        What a parameter vector holds: ``Intercept``, then the columns of X.
    family, link, dtype, device
        As above, with the defaults resolved.
    nobs : int
        The number of rows.
    """

    def __init__(
        self,
        X: Any,
        y: Any,
        family: str = "gaussian",
        *,
        link: str | None = None,
        intercept: bool = True,
        offset: Any = None,
        dtype: DTypeLike | None = None,
        device: str | Device | None = None,
    ) -> None:
        family_index, self.family, self.link = _find_family(family, link)
        if not isinstance(intercept, bool | np.bool_):
            raise TypeError(f"intercept must be True or False, not {intercept!r}")
        table = _inputs.table(X)
        self._intercept, self._is_named = bool(intercept), table.is_named
        indexes = (_inputs.labels(each) for each in (X, y, offset))
        self._index = next((index for index in indexes if index is not None), None)
        self.names = ["Intercept"] * self._intercept + list(table.names)
        if twice := _inputs.repeated(self.names):
            raise ValueError(
                f"more than one parameter is named {_inputs.quote(twice)}; rename the columns of "
                "X, or pass intercept=False if it has its own intercept"
            )
        self.nobs = table.rows
        self.dtype = table.dtype if dtype is None else _core.storable_dtype(dtype)
        self.device = _devices.place(
            X.device if device is None and isinstance(X, Array) else device,
            self.dtype,
            worth_a_gpu=_is_worth_a_gpu(table),
        )
        self._core = _core.make_glm(
            table.data,
            table.rows,
            table.names,
            _inputs.vector(y, "y", self._index),
            self._offset(offset),
            family_index,
            self._intercept,
            self.dtype,
            self.device,
        )

    def _offset(self, offset: Any) -> NDArray[Any] | None:
        return None if offset is None else _inputs.vector(offset, "offset", self._index)

    def value_and_grad(
        self, params: ArrayLike, *, offset: Any = None
    ) -> tuple[Any, NDArray[np.float64]]:
        """Compute the log-likelihood and its gradient in one pass over X.

        Parameters
        ----------
        params
            One vector, or a matrix of them that share the pass. Results then gain a first axis.
        offset
            Used in place of the model's offset, for this call.
        """
        return self._core.value_and_grad(
            _inputs.parameters(params, self.names), self._offset(offset)
        )

    def log_likelihood(self, params: ArrayLike, *, offset: Any = None) -> Any:
        """Compute the log-likelihood, with all constants. Arguments are as in `value_and_grad`."""
        return self.value_and_grad(params, offset=offset)[0]

    def row_score(self, params: ArrayLike, *, offset: Any = None) -> NDArray[np.float64]:
        """Compute the log-likelihood's derivative by each row's linear predictor.

        That is the gradient for per-row intercepts. Arguments are as in `value_and_grad`.
        """
        return self._core.row_score(_inputs.parameters(params, self.names), self._offset(offset))

    def hessian(self, params: ArrayLike) -> NDArray[np.float64]:
        """Compute the log-likelihood's second derivatives: a negative semi-definite matrix."""
        return self._core.hessian(_inputs.parameters(params, self.names), None)

    def fit(self, *, tol: float = 1e-8, max_iter: int = 100) -> GLMFit:
        """Maximise the likelihood by Newton's method.

        Parameters
        ----------
        tol
            Stop when the next step is shorter than this many standard errors, or than the model's
            precision can resolve.
        max_iter
            Stop after this many steps, with a ConvergenceWarning.
        """
        estimate = self._core.fit(
            _inputs.number(tol, "tol", above=0), _inputs.whole_number(max_iter, "max_iter", 1)
        )
        _fit.warn_about(estimate, self.names, "double" if self.dtype == np.float64 else "single")
        return GLMFit(estimate, self.names, self._is_named, self.nobs, self.device)

    def sample(
        self,
        draws: int = 1000,
        *,
        tune: int | None = None,
        chains: int = 4,
        prior: _sampling.PriorChoice = None,
        seed: int | None = None,
        target_accept: float = 0.8,
        progress: bool = True,
    ) -> Posterior:
        """Draw from the posterior with NUTS. The chains share each pass over X.

        Gives a ConvergenceWarning for divergences, an R-hat above 1.01 or an ESS below 400.

        Parameters
        ----------
        draws, tune
            Draws kept from each chain, and warm-up transitions before them (300 by default).
        chains
            The number of chains.
        prior
            One of ``gpustat.priors`` for every parameter, or a dict of them keyed by parameter
            name, with ``"coef"`` for the other columns. Whatever is left gets the default: weakly
            informative, scaled to the data, and shown in the summary.
        seed
            The same seed gives the same draws on the same device.
        target_accept
            The acceptance rate to tune for. Higher means smaller steps and fewer divergences.
        progress
            Whether to show a progress bar.
        """
        settings = _sampling.Settings.read(chains, tune, draws, target_accept, seed)
        posterior = _sampling.sample(
            self._core, self.names, self._intercept, self.device, prior, settings, progress
        )
        _posterior.warn_about(posterior)
        return posterior

    def __repr__(self) -> str:
        return (
            f"<GLM {self.family} ({self.link}): {self.nobs} rows, {len(self.names)} parameters, "
            f"{self.dtype}, on {self.device.spec}>"
        )
