"""The log-likelihood in PyTensor: an operation whose outputs are the value and its gradients."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from typing import Any

import pytensor.tensor as pt
from pytensor.compile import optdb
from pytensor.gradient import DisconnectedType, grad_not_implemented
from pytensor.graph import Apply, Op
from pytensor.graph.replace import _vectorize_node
from pytensor.graph.rewriting.basic import in2out, node_rewriter

from gpustat._core import DeviceError
from gpustat._glm.autodiff.likelihood import Likelihood, refuse_complex
from gpustat._input.arrays import row_labels


class LogLikelihoodOp(Op):  # type: ignore[misc]
    """A likelihood's form in PyTensor. Its inputs are float64, and have one batch shape."""

    __props__ = ("likelihood",)

    def __init__(self, likelihood: Likelihood) -> None:
        self.likelihood, self._process = likelihood, os.getpid()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.likelihood,)

    def __str__(self) -> str:
        return "LogLikelihood"

    def convert(self, value: Any) -> Any:
        """Return a user's value as a tensor."""
        tensor = pt.as_tensor_variable(value if row_labels(value) is None else value.to_numpy())
        refuse_complex(tensor.dtype)
        return tensor.astype("float64")

    def broadcast(self, scalar: Any, shape: tuple[int, ...]) -> Any:
        """Repeat a scalar."""
        return pt.broadcast_to(scalar, shape)

    def apply(self, inputs: Sequence[Any]) -> Any:
        """Return the log-likelihood."""
        return self.outputs(inputs)[0]

    def outputs(self, inputs: Sequence[Any]) -> list[Any]:
        """Broadcast the inputs' batches together, and apply the operation."""
        pairs = list(zip(inputs, self.likelihood.inputs, strict=False))
        batches = [kind.batch_shape(tensor.type.shape) for tensor, kind in pairs]
        if any(batches):
            firsts = [tensor[(..., *[0] * kind.ndim)] for tensor, kind in pairs]
            batch = pt.broadcast_shape(*firsts)
            inputs = [
                pt.broadcast_to(tensor, (*batch, *tuple(tensor.shape)[-kind.ndim :]))
                for tensor, kind in pairs
            ]
        return list(self(*inputs))

    def make_node(self, *inputs: Any) -> Any:
        """Declare the value, and a gradient of the same type as each input."""
        value = pt.tensor(dtype="float64", shape=inputs[0].type.shape[:-1])
        return Apply(self, inputs, [value, *(tensor.type() for tensor in inputs)])

    def infer_shape(self, *arguments: Any) -> list[Any]:
        """Give the outputs' shapes from the inputs', which are the last argument."""
        shapes = arguments[-1]
        return [shapes[0][:-1], *shapes]

    def perform(self, node: Any, inputs: Sequence[Any], outputs: Sequence[list[Any]]) -> None:
        """Compute the outputs."""
        try:
            results = self.likelihood.evaluate(*inputs)
        except DeviceError as error:
            if os.getpid() != self._process:
                error.add_note("With PyMC, pass mp_ctx='spawn' or cores=1 to pm.sample.")
            raise
        for output, result in zip(outputs, results, strict=True):
            output[0] = result

    def pullback(self, inputs: Sequence[Any], outputs: Sequence[Any], seeds: Any) -> list[Any]:
        """Give the gradient by each input, from the gradient by the value."""
        if not all(isinstance(seed.type, DisconnectedType) for seed in seeds[1:]):
            reason = "gpustat gives only first derivatives; GLM.hessian has the second"
            return [grad_not_implemented(self, i, x, reason) for i, x in enumerate(inputs)]
        return [
            pt.shape_padright(seeds[0], kind.ndim) * gradient
            for gradient, kind in zip(outputs[1:], self.likelihood.inputs, strict=False)
        ]

    L_op = pullback  # its name before PyTensor 3


def _vectorize(op: LogLikelihoodOp, node: Any, *inputs: Any) -> list[Any]:
    """Evaluate a batch in one call. PyTensor's default would loop over it."""
    return op.outputs(inputs)


class _ValueOp(LogLikelihoodOp):
    """The operation where only its value is used, so that JAX may differentiate the graph."""


def _to_jax(op: LogLikelihoodOp, **options: Any) -> Callable[..., Any]:
    from gpustat._glm.autodiff import jax_function

    if isinstance(op, _ValueOp):
        return lambda *inputs: [jax_function.value(op.likelihood, inputs), *[None] * len(inputs)]
    return lambda *inputs: jax_function.value_and_gradients(op.likelihood, inputs)


def _prepare_for_jax(graph: Any, node: Any) -> Any:
    """Rewrite a node of a graph that is about to become JAX's.

    Registering the conversion any sooner would import JAX, and change its precision, for users who
    do not want it.
    """
    from pytensor.link.jax.dispatch import jax_funcify

    jax_funcify.register(LogLikelihoodOp, _to_jax)
    if isinstance(node.op, _ValueOp) or any(graph.clients[out] for out in node.outputs[1:]):
        return None
    return _ValueOp(node.op.likelihood)(*node.inputs)


_vectorize_node.register(LogLikelihoodOp, _vectorize)
_JAX_REWRITE = in2out(node_rewriter([LogLikelihoodOp])(_prepare_for_jax))
optdb.register("gpustat_prepare_for_jax", _JAX_REWRITE, "jax", position=100)
