"""A GLM's methods that evaluate its log-likelihood at given parameters."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from numpy.typing import ArrayLike, NDArray

from gpustat._glm import autodiff
from gpustat._glm.autodiff.likelihood import Likelihood, LogLikelihood
from gpustat._glm.predictor import Predictor
from gpustat._glm.rows import Rows
from gpustat._glm.types import FloatArray, RowValues
from gpustat._input import arrays

if TYPE_CHECKING:
    from gpustat._core import GLMCore
    from gpustat._glm.absorbed.groups import Groups

_RowArray = TypeVar("_RowArray")  # holds a result for each row: a NumPy array or a Dask array


class LikelihoodMethods(ABC, Generic[_RowArray]):
    """The base of `Model`, which sets these attributes."""

    names: list[str]
    family: str
    nobs: int
    _predictor: Predictor
    _absorbed: Groups | None = None  # the factors after a formula's bar, if it has one

    @property
    @abstractmethod
    def _core(self) -> GLMCore:
        """The packed rows."""

    @abstractmethod
    def _value_and_grad(
        self, params: NDArray[Any], offset: RowValues | None
    ) -> tuple[float | FloatArray, FloatArray]:
        """Compute `value_and_grad` for `params` that are already an array in `names` order."""

    @abstractmethod
    def _row_result(self, name: str, params: NDArray[Any], offset: RowValues | None) -> _RowArray:
        """Compute one of the core's results for each row, such as "likelihood"."""

    def _local_rows(self) -> Rows | None:
        """Return the record of the kept rows, or None if the rows are not in this process."""
        return None

    def _refuse_absorbed(self, method: str) -> None:
        if self._absorbed:
            raise ValueError(
                f"{method} is not available with absorbed effects, which are not among the "
                "parameters; put the factors among the terms, as in C(firm)"
            )

    def _require_likelihood(self, purpose: str) -> None:
        if self._predictor.family.is_quasi:
            raise ValueError(
                f"the {self.family} family has only a quasi-likelihood, so it has no {purpose}"
            )

    def value_and_grad(
        self, params: ArrayLike, *, offset: RowValues | None = None
    ) -> tuple[float | FloatArray, FloatArray]:
        """Compute the log-likelihood and its gradient in one pass over X.

        For the Tweedie family, the value is the quasi-likelihood: minus half the deviance.

        Parameters
        ----------
        params : array_like
            A parameter vector in the order of `names`, or a matrix with one such vector in each
            row. The vectors share the pass. A pandas object labelled with `names` may be in any
            order.
        offset : array_like or str, optional
            Replaces the model's offset for this call. The exposure still applies. For a model from
            a formula, it may be the name of a column.

        Returns
        -------
        value : float or ndarray
            The log-likelihood, for each vector if there are several.
        gradient : ndarray
            Its derivatives with respect to the parameters, in the shape of `params`.

        Examples
        --------
        >>> model = gs.GLM([0, 1, 2, 3], [2, 3, 6, 7], "poisson")
        >>> value, gradient = model.value_and_grad([1.0, 0.0])
        >>> round(float(value), 2), gradient.round(2).tolist()
        (-10.46, [7.13, 19.69])
        """
        self._refuse_absorbed("value_and_grad")
        return self._value_and_grad(arrays.parameters(params, self.names), offset)

    def log_likelihood(
        self, params: ArrayLike, *, offset: RowValues | None = None
    ) -> float | FloatArray:
        """Compute the log-likelihood, including its constant terms.

        The Tweedie family has only a quasi-likelihood, so it raises ValueError.

        Parameters
        ----------
        params : array_like
            A parameter vector, or a matrix of them, as for `value_and_grad`.
        offset : array_like or str, optional
            Replaces the model's offset for this call.

        Returns
        -------
        float or ndarray
            The log-likelihood, for each vector if there are several.

        Examples
        --------
        >>> model = gs.GLM([0, 1, 2, 3], [2, 3, 6, 7], "poisson")
        >>> model.log_likelihood([[1.0, 0.0], [0.8, 0.4]]).round(2).tolist()
        [-10.46, -6.68]
        """
        self._refuse_absorbed("log_likelihood")
        self._require_likelihood("log_likelihood")
        return self.value_and_grad(params, offset=offset)[0]

    def pointwise(self, params: ArrayLike, *, offset: RowValues | None = None) -> _RowArray:
        """Compute each row's term of the log-likelihood.

        Parameters
        ----------
        params : array_like
            A parameter vector, or a matrix of them, as for `value_and_grad`.
        offset : array_like or str, optional
            Replaces the model's offset for this call.

        Returns
        -------
        ndarray or dask.array.Array
            Of shape (rows,), or (vectors, rows) if there are several vectors.

        Examples
        --------
        >>> model = gs.GLM([0, 1, 2, 3], [2, 3, 6, 7], "poisson")
        >>> model.pointwise([0.8, 0.4]).round(2).tolist()
        [-1.32, -1.51, -1.93, -1.91]
        """
        self._refuse_absorbed("pointwise")
        self._require_likelihood("pointwise log-likelihood")
        return self._row_result("likelihood", arrays.parameters(params, self.names), offset)

    def row_score(self, params: ArrayLike, *, offset: RowValues | None = None) -> _RowArray:
        """Compute the log-likelihood's derivative with respect to each row's linear predictor.

        This is also the gradient with respect to the offset. You can therefore add terms of your
        own to the model through `offset`, and get their gradients by the chain rule.

        Parameters
        ----------
        params : array_like
            A parameter vector, or a matrix of them, as for `value_and_grad`.
        offset : array_like or str, optional
            Replaces the model's offset for this call.

        Returns
        -------
        ndarray or dask.array.Array
            Of shape (rows,), or (vectors, rows) if there are several vectors. A multinomial model
            adds a last axis, with an entry for each class after the first.

        Examples
        --------
        For a Poisson model with the log link, the score is y minus its mean.

        >>> model = gs.GLM([0, 1, 2, 3], [2, 3, 6, 7], "poisson")
        >>> model.row_score([0.0, 0.0]).round(2).tolist()
        [1.0, 2.0, 5.0, 6.0]
        """
        self._refuse_absorbed("row_score")
        return self._row_result("scores", arrays.parameters(params, self.names), offset)

    def hessian(self, params: ArrayLike) -> FloatArray:
        """Compute the log-likelihood's second derivatives.

        Parameters
        ----------
        params : array_like
            A parameter vector in the order of `names`.

        Returns
        -------
        ndarray
            A symmetric matrix, with a row and a column for each parameter.

        Examples
        --------
        >>> model = gs.GLM([0, 1, 2, 3], [2, 3, 6, 7], "poisson")
        >>> model.hessian([0.0, 0.0]).round(2).tolist()
        [[-4.0, -6.0], [-6.0, -14.0]]
        """
        self._refuse_absorbed("hessian")
        return self._core.hessian(arrays.parameters(params, self.names))

    def _likelihood_for(self, method: str) -> Likelihood:
        self._refuse_absorbed(method)
        self._require_likelihood(f"log-likelihood for {method}")
        return Likelihood(self, self._local_rows())

    def to_jax(self) -> LogLikelihood:
        """Make `log_likelihood` a function of JAX's arrays, as for a NumPyro model.

        It works under ``jax.jit``, ``jax.grad`` and ``jax.vmap``, and a batch shares the passes
        over X. It needs the ``jax`` extra. Enable JAX's float64 for more than a few thousand rows.

        Returns
        -------
        callable
            ``f(params, offset=None)``, which has first derivatives by both arguments. `params` is
            in the order of `names`. `offset` has a number for each row, and replaces the model's.
            Impossible values, such as a negative sigma or a NaN, give -inf and a gradient of 0.

        Examples
        --------
        >>> import jax
        >>> f = gs.GLM([0, 1, 2, 3], [2, 3, 6, 7], "poisson").to_jax()
        >>> [round(x, 2) for x in jax.grad(f)(np.array([1.0, 0.0])).tolist()]
        [7.13, 19.69]
        """
        likelihood = self._likelihood_for("to_jax")
        return LogLikelihood(likelihood, autodiff.in_jax(likelihood))

    def to_pytensor(self) -> LogLikelihood:
        """Make `log_likelihood` a function of PyTensor's variables, as for a PyMC model.

        It needs the ``pytensor`` extra. On a GPU, give ``pm.sample`` either ``cores=1`` or
        ``mp_ctx="spawn"``, as a forked process cannot use OpenCL.

        Returns
        -------
        callable
            ``f(params, offset=None)``, as for `to_jax`. Pass its result to ``pm.Potential``.

        Examples
        --------
        >>> f = gs.GLM([0, 1, 2, 3], [2, 3, 6, 7], "poisson").to_pytensor()
        >>> round(float(f([1.0, 0.0]).eval(mode="FAST_COMPILE")), 2)
        -10.46
        """
        likelihood = self._likelihood_for("to_pytensor")
        return LogLikelihood(likelihood, autodiff.in_pytensor(likelihood))
