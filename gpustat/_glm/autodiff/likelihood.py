"""The log-likelihood as another library's sampler needs it: in batches, and defined everywhere."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from gpustat._glm.predictor import Predictor
from gpustat._glm.rows import Rows
from gpustat._glm.types import BoolArray, FloatArray
from gpustat._input import arrays

if TYPE_CHECKING:
    from gpustat._core import GLMCore


class Source(Protocol):
    """What the likelihood needs of its model."""

    _predictor: Predictor

    @property
    def _core(self) -> GLMCore:
        """The packed rows."""


class Input(NamedTuple):
    """An array that the log-likelihood depends on. Any axes before its own are a batch."""

    name: str
    shapes: tuple[tuple[int, ...], ...]  # those that it may have, all with as many axes

    @property
    def ndim(self) -> int:
        """The number of its own axes."""
        return len(self.shapes[0])

    def batch_shape(self, shape: tuple[Any, ...]) -> tuple[Any, ...]:
        """Check an array's shape, in which None is an unknown length, and return its batch."""
        own_shape = shape[-self.ndim :]
        if len(own_shape) == self.ndim and any(
            all(length in (None, needed) for length, needed in zip(own_shape, valid, strict=True))
            for valid in self.shapes
        ):
            return shape[: -self.ndim]
        valid_shapes = " or ".join(map(str, self.shapes))
        raise ValueError(
            f"{self.name} must have shape {valid_shapes}, after any axes of a batch, not {shape}"
        )


class Differentiable(Protocol):
    """A library's form of a `Likelihood`."""

    def convert(self, value: Any, /) -> Any:
        """Return a user's value as one of the library's arrays."""

    def broadcast(self, scalar: Any, shape: tuple[int, ...]) -> Any:
        """Repeat one of the library's scalars."""

    def apply(self, inputs: Sequence[Any]) -> Any:
        """Return the log-likelihood of converted inputs."""


def refuse_complex(dtype: DTypeLike) -> None:
    """Refuse the one type of number that converting to float would change silently."""
    if np.issubdtype(dtype, np.complexfloating):
        raise TypeError("the log-likelihood takes real numbers, and not complex ones")


class Likelihood:
    """Evaluates a model. The inputs are `params`, then any effects, and perhaps an offset."""

    def __init__(self, model: Source, rows: Rows | None, effects: Sequence[Input] = ()) -> None:
        """`rows` is None for a distributed model. The core has `effects` as its last columns."""
        self._model, self._rows, self._effect_count = model, rows, len(effects)
        self.names = list(model._predictor.names)
        self.inputs = [Input("params", ((len(self.names),),)), *effects]
        if rows is not None:
            family = model._predictor.family
            classes = (family.predictors,) * family.has_class_predictors
            counts = dict.fromkeys([rows.count, rows.original_count])
            self.inputs.append(Input("offset", tuple((count, *classes) for count in counts)))

    @property
    def observations(self) -> float:
        """The number of rows, each counted as often as its frequency weight says."""
        return self._model._core.facts()["observations"]

    def call(self, form: Differentiable, params: Any, effects: Sequence[Any], offset: Any) -> Any:
        """Read a user's arguments, and give the log-likelihood in a library's form."""
        if arrays.row_labels(params) is not None:
            params = arrays.parameters(params, self.names)
        inputs = [form.convert(params), *effects]
        if offset is not None:
            inputs.append(self._read_offset(form, offset))
        return form.apply(inputs)

    def _read_offset(self, form: Differentiable, offset: Any) -> Any:
        if self._rows is None:
            raise ValueError(
                "a distributed model's log-likelihood takes no offset, which would have to go to "
                "the workers for each gradient; give the model a fixed offset, or use gpustat.GLM"
            )
        if isinstance(offset, str):
            raise TypeError(f"offset must be numbers here, and not a column's name: {offset!r}")
        if arrays.row_labels(offset) is not None:
            self._rows.check_match(len(offset), offset, "offset")
        offset = form.convert(offset)
        return offset if offset.ndim else form.broadcast(offset, self.inputs[-1].shapes[0])

    def batch_shape(self, shapes: Sequence[tuple[int, ...]]) -> tuple[int, ...]:
        """Check the inputs' shapes, and broadcast their batches together."""
        return np.broadcast_shapes(*map(Input.batch_shape, self.inputs, shapes))

    def evaluate(self, *inputs: ArrayLike) -> list[FloatArray]:
        """Return the values, and their gradients by each input.

        Wherever a value or its gradient is not finite, they are -inf and 0.
        """
        values = [np.asarray(value, np.float64) for value in inputs]
        batch = self.batch_shape([value.shape for value in values])
        shapes = [
            value.shape[-kind.ndim :] for value, kind in zip(values, self.inputs, strict=False)
        ]
        flat = [
            np.broadcast_to(value, batch + shape).reshape(np.prod(batch, dtype=int), np.prod(shape))
            for value, shape in zip(values, shapes, strict=True)
        ]
        offsets = flat.pop() if len(flat) > 1 + self._effect_count else None
        results = self._evaluate_flat(flat[0], flat[1:], offsets)
        return [
            result.reshape(batch + shape)
            for result, shape in zip(results, [(), *shapes], strict=True)
        ]

    def _evaluate_flat(
        self, params: FloatArray, effects: list[FloatArray], offsets: FloatArray | None
    ) -> list[FloatArray]:
        """Do the work of `evaluate`, for matrices that have a row for each member of the batch."""
        family = self._model._predictor.family
        aux_count = family.cuts + family.has_scalar_aux
        coefs, aux = np.split(params, [params.shape[1] - aux_count], axis=1)
        parts = [coefs, *effects, aux]
        vectors = np.hstack(parts)
        is_possible = np.isfinite(vectors).all(axis=1) & self._is_in_range(aux)
        vectors[~is_possible] = np.r_[np.zeros(vectors.shape[1] - aux_count), 1 : aux_count + 1]
        values, gradients, *scores = self._ask_core(vectors, offsets)
        is_possible &= np.isfinite(values) & np.isfinite(gradients).all(axis=1)
        values[~is_possible] = -np.inf
        for derivatives in (gradients, *scores):
            derivatives[~is_possible] = 0
        ends = np.cumsum([part.shape[1] for part in parts[:-1]])
        by_coefs, *by_effects, by_aux = np.split(gradients, ends, axis=1)
        return [values, np.hstack([by_coefs, by_aux]), *by_effects, *scores]

    def _is_in_range(self, aux: FloatArray) -> BoolArray:
        """Mark the vectors whose cutpoints rise, or whose sigma or shape is above 0."""
        has_cutpoints = self._model._predictor.family.has_cutpoints
        return np.asarray((aux[:, 1:] > aux[:, :-1] if has_cutpoints else aux > 0).all(axis=1))

    def _ask_core(self, vectors: FloatArray, offsets: FloatArray | None) -> Sequence[FloatArray]:
        core, rows, width = self._model._core, self._rows, self._model._predictor.family.predictors
        if offsets is None or rows is None:
            return core.value_and_grad(vectors, None)
        if offsets.shape[1] == rows.count * width:
            return core.value_and_scores(vectors, arrays.contiguous(offsets))
        kept = (rows.positions[:, None] * width + np.arange(width)).ravel()
        values, gradients, kept_scores = core.value_and_scores(vectors, offsets.take(kept, axis=1))
        scores = np.zeros(offsets.shape)
        scores[:, kept] = kept_scores
        return values, gradients, scores


class LogLikelihood:
    """The function that `to_jax` and `to_pytensor` return for a GLM."""

    def __init__(self, likelihood: Likelihood, form: Differentiable) -> None:
        self._likelihood, self._form, self.names = likelihood, form, list(likelihood.names)

    def __call__(self, params: Any, offset: Any = None) -> Any:
        """Return the log-likelihood at `params`. An `offset` replaces the model's."""
        return self._likelihood.call(self._form, params, (), offset)
