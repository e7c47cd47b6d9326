"""The log-likelihood in JAX: a callback to the host, which gives the gradient with the value."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray

from gpustat._base.warnings import warn
from gpustat._glm.autodiff.likelihood import Likelihood, refuse_complex

# A log-likelihood is about as large as the number of observations. From here on, float32 rounds it
# by 0.001 or more, and JAX adds the priors and the kinetic energy at that precision too.
_MAX_SINGLE_OBSERVATIONS = 2**14

_NO_SECOND_DERIVATIVES = (
    "gpustat gives JAX only the log-likelihood's first derivatives; GLM.hessian has the second"
)


def _on_host(likelihood: Likelihood, dtype: np.dtype[Any], *words: Any) -> list[NDArray[Any]]:
    inputs = [np.ascontiguousarray(array).view(dtype)[..., 0] for array in words]
    with np.errstate(over="ignore"):
        results = [result.astype(dtype, copy=False) for result in likelihood.evaluate(*inputs)]
    return [result[..., None].view(np.uint32) for result in results]


@partial(jax.custom_jvp, nondiff_argnums=(0,))
def value_and_gradients(likelihood: Likelihood, inputs: Sequence[Any]) -> list[Any]:
    """Do what `Likelihood.evaluate` does, for JAX's arrays of one floating type.

    The numbers cross as 32-bit words. A callback may run on another thread, and JAX would there
    round them to float32 if float64 is enabled only for the caller's thread.
    """
    dtype, batch = inputs[0].dtype, likelihood.batch_shape([array.shape for array in inputs])
    own_shapes = [
        array.shape[-kind.ndim :] for array, kind in zip(inputs, likelihood.inputs, strict=False)
    ]
    shapes, width = [batch + shape for shape in [(), *own_shapes]], dtype.itemsize // 4
    words = [
        jnp.broadcast_to(array, shape)[..., None].view(jnp.uint32)
        for array, shape in zip(inputs, shapes[1:], strict=True)
    ]
    results = jax.pure_callback(
        partial(_on_host, likelihood, dtype),
        [jax.ShapeDtypeStruct((*shape, width), jnp.uint32) for shape in shapes],
        *words,
        vmap_method="expand_dims",
    )
    return [result.view(dtype)[..., 0] for result in results]


def _refuse_second_derivatives(likelihood: Likelihood, primals: Any, tangents: Any) -> Any:
    raise TypeError(_NO_SECOND_DERIVATIVES)


@partial(jax.custom_jvp, nondiff_argnums=(0,))
def value(likelihood: Likelihood, inputs: Sequence[Any]) -> Any:
    """Give the first result of `value_and_gradients`, as a differentiable function."""
    return value_and_gradients(likelihood, inputs)[0]


def _value_and_tangent(likelihood: Likelihood, primals: Any, tangents: Any) -> tuple[Any, Any]:
    values, *gradients = value_and_gradients(likelihood, *primals)
    return values, sum(
        jnp.sum(gradient * tangent, axis=tuple(range(values.ndim, gradient.ndim)))
        for gradient, tangent in zip(gradients, *tangents, strict=True)
    )


value_and_gradients.defjvp(_refuse_second_derivatives)
value.defjvp(_value_and_tangent)


class JaxFunction:
    """A likelihood's form in JAX. Its arrays have JAX's default floating type."""

    def __init__(self, likelihood: Likelihood) -> None:
        self._likelihood = likelihood

    def convert(self, argument: Any) -> Any:
        """Return a user's value as an array."""
        array = jnp.asarray(argument)
        refuse_complex(array.dtype)
        return array.astype(float)

    def broadcast(self, scalar: Any, shape: tuple[int, ...]) -> Any:
        """Repeat a scalar."""
        return jnp.broadcast_to(scalar, shape)

    def apply(self, inputs: Sequence[Any]) -> Any:
        """Return the log-likelihood, with a warning if float32 is too coarse for it."""
        is_single = inputs[0].dtype != np.float64
        if is_single and (count := self._likelihood.observations) > _MAX_SINGLE_OBSERVATIONS:
            warn(
                f"JAX is working in float32, which is too coarse for a sampler to compare "
                f"log-likelihoods of {count:,.0f} observations. First call numpyro.enable_x64(), "
                "or jax.config.update('jax_enable_x64', True)",
                UserWarning,
            )
        return value(self._likelihood, list(inputs))
