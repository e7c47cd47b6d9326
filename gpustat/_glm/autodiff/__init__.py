"""A model's log-likelihood as a differentiable function of JAX's or PyTensor's arrays.

Each library's module imports that library, and so is itself imported only when it is asked for.
"""

from gpustat._base.extras import import_optional
from gpustat._glm.autodiff.likelihood import Differentiable, Likelihood


def in_jax(likelihood: Likelihood) -> Differentiable:
    """Return a likelihood's form in JAX."""
    import_optional("jax", "jax")
    from gpustat._glm.autodiff.jax_function import JaxFunction

    return JaxFunction(likelihood)


def in_pytensor(likelihood: Likelihood) -> Differentiable:
    """Return a likelihood's form in PyTensor."""
    import_optional("pytensor", "pytensor")
    from gpustat._glm.autodiff.pytensor_op import LogLikelihoodOp

    return LogLikelihoodOp(likelihood)
