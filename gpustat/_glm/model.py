"""Generalised linear models."""

from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from gpustat import _core, _devices, _frames, _inputs
from gpustat._core import Array, Device
from gpustat._glm import beliefs, fitting, posterior, sampling, tables
from gpustat._glm.data import SIDES, Data, read_side
from gpustat._glm.family import Family
from gpustat._glm.fit import GLMFit
from gpustat._glm.posterior import Posterior
from gpustat._glm.predictor import Predictor
from gpustat._glm.rows import Rows

if TYPE_CHECKING:
    from gpustat._core import GLMCore

# A row costs the CPU about as much as this many more columns would.
_ROW_COST = 16
# Below this many rows times columns for each CPU thread, a GPU would save a whole sampling run less
# than loading its driver costs. Threads past the sixteenth add little.
_LEAST_GPU_WORK = 150_000
_USEFUL_THREADS = 16


def _is_worth_a_gpu(table: _inputs.Table) -> bool:
    threads = min(_core.cpu_device().compute_units, _USEFUL_THREADS)
    return table.rows * (len(table.names) + _ROW_COST) >= _LEAST_GPU_WORK * threads


def _given(*sides: Any) -> dict[str, Any]:
    return {name: side for name, side in zip(SIDES, sides, strict=True) if side is not None}


def _make_core(data: Data, intercept: bool, dtype: DTypeLike, device: Device) -> "GLMCore":
    family, table = data.family, data.table
    kind = family.number("trials" in data.sides), len(family.classes), family.power or 0.0
    return _core.make_glm(
        table.data,
        table.rows,
        table.names,
        data.sides,
        data.rows.kept,
        kind,
        intercept,
        dtype,
        device,
    )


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
        Each family's default link is its first: ``"gaussian"`` (identity, log); ``"binomial"`` or
        ``"bernoulli"`` (logit, probit, cloglog, log); ``"poisson"`` (log, identity);
        ``"negative_binomial"`` (log); ``"gamma"`` (log, inverse); ``"tweedie"`` (log);
        ``"multinomial"`` (logit); ``"ordinal"`` (logit, probit).
    intercept
        Whether the first parameter is an intercept. An ordinal model has cutpoints in its place.
    offset
        A known term of each row's linear predictor. A multinomial's has a column for each class
        after the first.
    exposure
        What multiplies each row's rate, such as time at risk. Its log joins the offset.
    trials
        For the binomial family, the trials in which y counts successes.
    weights
        Variance weights. They multiply a Gaussian row's precision, a gamma row's shape, and the
        log-likelihood of a row in the other families. If a binomial y is a share of successes,
        they are its trials, as in R.
    freq_weights
        How many times each row was observed.
    power
        For the Tweedie family, the power of the mean in the variance: 1 or more.
    classes
        The values that y may take, in order, if the data may not show them all. For the binomial
        family, ``[failure, success]``.
    missing
        ``"raise"``, or ``"drop"`` to leave out the rows that have NaN anywhere, with a warning.
    dtype
        How X is stored: ``"double"``, ``"single"`` or ``"half"``. Rows are computed in that
        precision, but half in single, and totals are wider. By default X's own floating type.
    device
        By default X's own if it is an Array, else the chosen device, else the best GPU unless the
        model is too small to gain from one.

    Attributes
    ----------
    names : list of str
        What a parameter vector holds: ``Intercept``, the columns of X, and then ``sigma``,
        ``shape`` or the cutpoints. A multinomial has the first two for each class after the first.
    family, link, power, classes, dtype, device
        As above, with the defaults resolved.
    nobs : int
        The number of rows that were kept.
    """

    _pickled: tuple[str, Data]  # the device's spec and the data, if this came from a pickle

    def __init__(
        self,
        X: Any,
        y: Any,
        family: str = "gaussian",
        *,
        link: str | None = None,
        intercept: bool = True,
        offset: Any = None,
        exposure: Any = None,
        trials: Any = None,
        weights: Any = None,
        freq_weights: Any = None,
        power: float | None = None,
        classes: Any = None,
        missing: str = "raise",
        dtype: DTypeLike | None = None,
        device: str | Device | None = None,
    ) -> None:
        found = Family.find(family, link, power)
        intercept = _inputs.flag(intercept, "intercept") and found.name != "ordinal"
        table, sides = _inputs.table(X), _given(offset, exposure, trials, weights, freq_weights)
        for name, side in sides.items():
            if isinstance(side, str):
                raise TypeError(f"{name} can be a column's name only in GLM.from_formula")
        rows = Rows(table.rows, None, _frames.index(X, y, *sides.values()))
        data = Data.read(found, table, y, sides, rows, classes, missing)
        carried = dict.fromkeys(side for side in SIDES if side in data.sides)
        predictor = Predictor(data.family, intercept, table.names, table.is_named, carried)
        device = X.device if device is None and isinstance(X, Array) else device
        self._set_up(data, predictor, {}, dtype, device)

    @classmethod
    def from_formula(
        cls,
        formula: str,
        data: Any,
        family: str = "gaussian",
        *,
        link: str | None = None,
        offset: Any = None,
        exposure: Any = None,
        trials: Any = None,
        weights: Any = None,
        freq_weights: Any = None,
        power: float | None = None,
        classes: Any = None,
        missing: str = "raise",
        dtype: DTypeLike | None = None,
        device: str | Device | None = None,
    ) -> Self:
        """Make a model from a formula, such as ``"claims ~ bs(age, df=4) + C(zone) * sex"``.

        Parameters
        ----------
        formula
            In formulaic's language, which is close to R's. ``- 1`` removes the intercept. It may
            use your own variables and functions, ``offset(...)`` terms, and for the binomial
            family the outcome ``cbind(successes, failures)``.
        data
            A pandas or Polars frame, or a dict of columns.
        offset, exposure, trials, weights, freq_weights
            As for `GLM`, or the name of a column of `data`.
        family, link, power, classes, missing, dtype, device
            As for `GLM`. X is stored in double unless `dtype` says otherwise.
        """
        found, columns = Family.find(family, link, power), _frames.columns(data, "data")
        sides = _given(offset, exposure, trials, weights, freq_weights)
        index, scope = _frames.index(data, *columns.values()), _inputs.callers_scope()
        model = cls.__new__(cls)
        read = tables.read(formula, columns, index, scope, found, sides, classes, missing)
        model._set_up(*read, columns, dtype, device)
        return model

    def _set_up(
        self,
        data: Data,
        predictor: Predictor,
        columns: Mapping[str, Any],
        dtype: DTypeLike | None,
        device: str | Device | None,
    ) -> None:
        if twice := _inputs.repeated(predictor.block) or _inputs.repeated(predictor.names):
            raise ValueError(
                f"more than one parameter is named {_inputs.quote(twice)}; rename the columns of "
                "X, or pass intercept=False if it has its own intercept"
            )
        family = data.family
        self._predictor, self._rows, self._columns = predictor, data.rows, columns
        self.names, self.nobs = list(predictor.names), data.rows.count
        self.family, self.link, self.power = family.name, family.link, family.power
        self.classes = list(family.classes)
        self.dtype = data.table.dtype if dtype is None else _core.storable_dtype(dtype)
        place = _devices.place(device, self.dtype, worth_a_gpu=_is_worth_a_gpu(data.table))
        self._placed = place, _make_core(data, predictor.intercept, self.dtype, place)

    @cached_property
    def _placed(self) -> tuple[Device, "GLMCore"]:
        """Made at first use after unpickling, so that a pickled result opens with no device."""
        spec, data = self._pickled

        def make(device: Device) -> tuple[Device, "GLMCore"]:
            return device, _make_core(data, self._predictor.intercept, self.dtype, device)

        return _devices.restore(spec, "a model", make)

    @property
    def device(self) -> Device:
        """Where the data is."""
        return self._placed[0]

    @property
    def _core(self) -> "GLMCore":
        return self._placed[1]

    def _data(self, x: NDArray[np.float64], names: tuple[str, ...]) -> Data:
        """Give this model's outcomes and sides, with other columns."""
        sides = {
            name: side for name in ("y", *SIDES) if (side := self._core.side(name)) is not None
        }
        table = _inputs.Table(tuple(x.T), len(x), names, False, x.dtype)
        return Data(self._predictor.family, table, sides, self._rows)

    def _without_columns(self, intercept: bool) -> "GLMCore":
        return _make_core(
            self._data(np.empty((self.nobs, 0)), ()), intercept, "f8", _core.cpu_device()
        )

    def __getstate__(self) -> dict[str, Any]:
        state = {name: value for name, value in vars(self).items() if name != "_placed"}
        if "_pickled" not in state:
            x = self._core.columns(0, self.nobs)
            state["_pickled"] = self.device.spec, self._data(x, self._predictor.columns)
        return state

    def _column(self, obj: Any, name: str) -> Any:
        """Look a name up in a formula's data. Anything else is given back."""
        if not isinstance(obj, str):
            return obj
        if not self._columns:
            raise TypeError(f"{name} can be a column's name only for a model from a formula")
        _frames.require([obj], self._columns, "data")
        return self._columns[obj]

    def _arguments(self, params: ArrayLike, offset: Any) -> tuple[NDArray[Any], Any]:
        if offset is not None:
            offset = self._column(offset, "offset")
            offset = read_side(self._rows, self._predictor.family, "offset", offset).reshape(-1)
        return _inputs.parameters(params, self.names), offset

    def _need_likelihood(self, purpose: str) -> None:
        if self.family == "tweedie":
            raise ValueError(
                f"the tweedie family has only a quasi-likelihood, so it has no {purpose}"
            )

    def value_and_grad(
        self, params: ArrayLike, *, offset: Any = None
    ) -> tuple[Any, NDArray[np.float64]]:
        """Compute the log-likelihood and its gradient in one pass over X.

        For the Tweedie family it is the quasi-likelihood: minus half the deviance.

        Parameters
        ----------
        params
            One vector, or a matrix of them that share the pass. Results then gain a first axis.
        offset
            Used in place of the model's offset, for this call. The exposure stays.
        """
        return self._core.value_and_grad(*self._arguments(params, offset))

    def log_likelihood(self, params: ArrayLike, *, offset: Any = None) -> Any:
        """Compute the log-likelihood, with all constants. Arguments are as in `value_and_grad`."""
        self._need_likelihood("log_likelihood")
        return self.value_and_grad(params, offset=offset)[0]

    def pointwise(self, params: ArrayLike, *, offset: Any = None) -> NDArray[np.float64]:
        """Compute each row's term of the log-likelihood. Arguments are as in `value_and_grad`."""
        self._need_likelihood("pointwise log-likelihood")
        return self._core.rows("likelihood", *self._arguments(params, offset))

    def row_score(self, params: ArrayLike, *, offset: Any = None) -> NDArray[np.float64]:
        """Compute the log-likelihood's derivative by each row's linear predictor.

        That is the gradient for per-row intercepts. A multinomial's has a column for each class
        after the first. Arguments are as in `value_and_grad`.
        """
        return self._core.rows("scores", *self._arguments(params, offset))

    def hessian(self, params: ArrayLike) -> NDArray[np.float64]:
        """Compute the log-likelihood's second derivatives, by all the parameters."""
        return self._core.hessian(_inputs.parameters(params, self.names))

    def fit(
        self,
        *,
        cov_type: str = "nonrobust",
        groups: Any = None,
        scale: str | float | None = None,
        penalty: float = 0.0,
        l1_ratio: float = 0.0,
        standardize: bool = False,
        firth: bool = False,
        tol: float = 1e-8,
        max_iter: int = 100,
    ) -> GLMFit:
        """Maximise the likelihood by Newton's method.

        Parameters
        ----------
        cov_type
            ``"nonrobust"``; ``"HC0"`` to ``"HC3"``, for errors that do not rely on the family's
            variance; or ``"cluster"``, for those that also allow dependence within `groups`.
        groups
            Each row's cluster, or a column's name if the model is from a formula.
        scale
            The dispersion: ``"pearson"`` or ``"deviance"`` to estimate it, as in a quasi-Poisson
            fit, or a known number. By default Pearson's if the family has one, and else 1.
        penalty, l1_ratio
            glmnet's lambda and alpha: ridge at an `l1_ratio` of 0, and lasso at 1. Intercepts and
            cutpoints are free.
        standardize
            Penalise each coefficient per standard deviation of its column, not per unit.
        firth
            Use Firth's penalty, which removes the leading bias and stays finite under separation.
            For the binomial family with the logit link, and the Poisson with the log.
        tol
            Stop when the next step is shorter than this many standard errors, or than the model's
            precision can resolve.
        max_iter
            Stop after this many steps, with a ConvergenceWarning.
        """
        options = fitting.Options.read(cov_type, scale, penalty, l1_ratio, standardize, firth)
        tol, max_iter = (
            _inputs.number(tol, "tol", above=0),
            _inputs.whole_number(max_iter, "max_iter", 1),
        )
        found, hat = fitting.run(self, options, groups, tol, max_iter)
        return GLMFit(self._predictor, self.device.spec, options, found, self, hat)

    def sample(
        self,
        draws: int = 1000,
        *,
        tune: int | None = None,
        chains: int = 4,
        prior: beliefs.Choice = None,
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
            One of ``gpustat.priors`` for the intercept and all coefficients, or a dict of them
            keyed by a parameter's name, ``"coef"`` (the other columns) or ``"cutpoints"``. Whatever
            is left gets the default: weakly informative, scaled to the data, and shown in the
            summary.
        seed
            The same seed gives the same draws on the same device.
        target_accept
            The acceptance rate to tune for. Higher means smaller steps and fewer divergences.
        progress
            Whether to show a progress bar.
        """
        self._need_likelihood("posterior to sample")
        settings = sampling.Settings.read(chains, tune, draws, target_accept, seed)
        found = sampling.sample(self, prior, settings, progress)
        posterior.warn_about(found)
        return found

    def __repr__(self) -> str:
        return (
            f"<GLM {self._predictor.family}: {self.nobs} rows, {len(self.names)} parameters, "
            f"{self.dtype}, on {self.device.spec}>"
        )
