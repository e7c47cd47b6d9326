"""value_and_grad of every family and link, beside JAX."""

from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import Any

import numpy as np
from scipy.special import gammaln

import gpustat as gs
from benchmarks import measure, problem
from benchmarks.problem import Floats

JaxArray = Any

ROWS, COLUMNS = 1_000_000, 20


def _constant(family: str, y: Floats) -> float:
    """Sum the log-likelihood's terms that have no parameters, which JAX's version leaves out."""
    if family == "binomial":
        n = problem.TRIALS
        return float((gammaln(n + 1) - gammaln(y + 1) - gammaln(n - y + 1)).sum())
    if family == "tweedie":
        return float((y ** (2 - problem.POWER)).sum() / (problem.POWER - 1) / (2 - problem.POWER))
    return -float(gammaln(y + 1).sum()) if family in ("poisson", "negative_binomial") else 0.0


def _log_probabilities(jax: ModuleType, link: str, eta: JaxArray) -> tuple[JaxArray, JaxArray]:
    """Return the log probabilities of success and of failure."""
    jnp = jax.numpy
    if link == "logit":
        failure = -jnp.logaddexp(0, eta)
        return eta + failure, failure
    if link == "probit":
        return jax.scipy.special.log_ndtr(eta), jax.scipy.special.log_ndtr(-eta)
    if link == "cloglog":
        return jnp.log(-jnp.expm1(-jnp.exp(eta))), -jnp.exp(eta)
    if link == "identity":
        return jnp.log(eta), jnp.log1p(-eta)
    return eta, jnp.log(-jnp.expm1(eta))


def _row_log_likelihoods(
    jax: ModuleType, family: str, link: str, eta: JaxArray, y: JaxArray, shape: JaxArray
) -> JaxArray:
    jnp, log_gamma = jax.numpy, jax.scipy.special.gammaln
    if family in ("bernoulli", "binomial"):
        success, failure = _log_probabilities(jax, link, eta)
        return y * success + ((problem.TRIALS if family == "binomial" else 1) - y) * failure
    mean = {"identity": eta, "inverse": 1 / eta, "log": jnp.exp(eta)}[link]
    log_mean = eta if link == "log" else jnp.log(mean)
    if family == "gaussian":
        return -(((y - mean) / shape) ** 2) / 2 - jnp.log(shape * np.sqrt(2 * np.pi))
    if family == "poisson":
        return y * log_mean - mean
    if family == "tweedie":
        a, b = 1 - problem.POWER, 2 - problem.POWER
        return y * jnp.exp(a * eta) / a - jnp.exp(b * eta) / b
    shared = shape * jnp.log(shape) - log_gamma(shape)
    if family == "gamma":
        return shared + (shape - 1) * jnp.log(y) - shape * (log_mean + y / mean)
    return shared + log_gamma(y + shape) + y * eta - (y + shape) * jnp.log(mean + shape)


def _log_likelihood(
    jax: ModuleType,
    family: str,
    link: str,
    transposed: bool,
    params: JaxArray,
    X: JaxArray,
    y: JaxArray,
) -> JaxArray:
    """Sum the log-likelihood. Masks select the classes: a gather's gradient is a slow scatter."""
    jnp = jax.numpy
    if family == "multinomial":
        class_params = params.reshape(-1, COLUMNS + 1)
        eta = class_params[:, :1] + (
            class_params[:, 1:] @ X if transposed else (X @ class_params[:, 1:].T).T
        )
        observed_eta = jnp.where(y == jnp.arange(1, problem.CLASSES)[:, None], eta, 0).sum(axis=0)
        return jnp.sum(observed_eta - jax.nn.logsumexp(jnp.vstack([jnp.zeros(ROWS), eta]), axis=0))
    slopes = params[:COLUMNS] if family == "ordinal" else params[1 : COLUMNS + 1]
    eta = slopes @ X if transposed else X @ slopes
    if family != "ordinal":
        return jnp.sum(_row_log_likelihoods(jax, family, link, params[0] + eta, y, params[-1]))
    cuts = [-1e3, *params[COLUMNS:], 1e3]
    cdf = jax.nn.sigmoid if link == "logit" else jax.scipy.special.ndtr
    lower, upper = (
        sum(jnp.where(y == c, cuts[c + step], 0) for c in range(problem.CLASSES)) for step in (0, 1)
    )
    return jnp.sum(jnp.log(cdf(upper - eta) - cdf(lower - eta)))


def _peer(
    jax: ModuleType, family: str, link: str, X: Floats, y: Floats, transposed: bool
) -> Callable[[Floats], tuple[Floats, Floats]]:
    compiled = jax.jit(jax.value_and_grad(partial(_log_likelihood, jax, family, link, transposed)))
    data = jax.device_put((np.ascontiguousarray(X.T) if transposed else X, y))
    return lambda params: jax.device_get(compiled(params, *data))


def run(device: gs.Device) -> None:
    """Time each family, against the faster of JAX's two layouts of X."""
    print(f"value_and_grad by family, {ROWS:,} x {COLUMNS}, {problem.CLASSES} classes, float64")
    jax = measure.jax_on(device)
    for family, link in problem.KINDS:
        X, y, params, options = problem.family_problem(family, link, ROWS, COLUMNS)
        model = gs.GLM(X, y, device=device, **options)
        ours = measure.median_seconds(partial(model.value_and_grad, params), 0.15)
        times = []
        for transposed in (False, True) if jax else ():
            peer = _peer(jax, family, link, X, y, transposed)
            value, gradient = peer(params)
            answer = np.r_[value + _constant(family, y), gradient]
            measure.check_agreement(
                "JAX", np.hstack(model.value_and_grad(params)), answer, 1e-11 * ROWS
            )
            times.append(measure.median_seconds(partial(peer, params), 0.15))
        remark = f"JAX {measure.duration(min(times))}, {min(times) / ours:.1f}x" if times else ""
        measure.row(f"{family}, {link}", measure.duration(ours), remark)
