"""The posterior of the standard problem, as effective draws a second, beside NumPyro.

The effective size is the least of the coefficients' bulk and tail sizes. A time runs from the
DataFrame to the draws, warm-up included, and leaves out compiling.

`python -m benchmarks.sampling` runs chosen variants of NumPyro, at any size.
"""

import argparse
import os
from collections.abc import Sequence
from functools import partial
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import gpustat as gs
from benchmarks import measure, moments, problem, samplers
from benchmarks.problem import CHAINS, COLUMNS, DRAWS, ROWS, Floats

RUNS = 3  # a tail ESS moves by a tenth or more with the seed
NAMES = ["Intercept", *(f"x{j + 1}" for j in range(COLUMNS))]


class Variant(NamedTuple):
    """One way to run NumPyro."""

    chains: str  # one of samplers.CHAIN_METHODS
    mass: str  # "diagonal" or "dense"
    warmup: int

    @classmethod
    def parse(cls, text: str) -> "Variant":
        """Read the fields, joined by commas."""
        chains, mass, warmup = text.split(",")
        if chains not in samplers.CHAIN_METHODS or mass not in ("diagonal", "dense"):
            raise ValueError(text)
        return cls(chains, mass, int(warmup))

    def __str__(self) -> str:
        return ",".join(map(str, self))


# NumPyro's usual warm-up, and one that is just long enough. A dense mass matrix takes more steps.
VARIANTS = {
    "cpu": [Variant("threads", "diagonal", 200)],
    "gpu": [Variant("vectorised", "diagonal", 1000), Variant("vectorised", "diagonal", 200)],
}


def sample(X: Floats | pd.DataFrame, y: Floats, device: gs.Device, seed: int) -> gs.Posterior:
    """Do the whole job from the host: the upload, the warm-up, the draws and their checks."""
    model = gs.GLM(X, y, "binomial", device=device)
    prior = gs.priors.Normal(0, 1)
    return model.sample(DRAWS, chains=CHAINS, prior=prior, seed=seed, progress=False)


def _gpustat(X: pd.DataFrame, y: Floats, device: gs.Device, runs: int) -> tuple[Floats, float]:
    def draw(seed: int) -> tuple[Floats, float]:
        posterior = sample(X, y, device, seed)
        return posterior.draws, posterior.stats["n_steps"].mean()

    measure.row("gpustat, first call", measure.duration(measure.timed(partial(draw, 0))[0]))
    return samplers.rate("gpustat", draw, runs, NAMES)


def _numpyro(jax: ModuleType, X: pd.DataFrame, y: Floats, variant: Variant) -> samplers.Sampler:
    import numpyro
    from numpyro import distributions

    def model(rows: tuple[Any, Any]) -> None:
        columns, y = rows
        params = numpyro.sample("params", distributions.Normal(0, 1).expand([len(NAMES)]))
        eta = params[0] + params[1:] @ columns
        numpyro.factor("y", samplers.bernoulli_log_likelihood(jax, y, eta))

    return samplers.compile_nuts(
        jax,
        model,
        lambda: (np.ascontiguousarray(X.T), y),
        ["params"],
        variant.chains,
        variant.warmup,
        DRAWS,
        dense_mass=variant.mass == "dense",
    )


def run(
    device: gs.Device, rows: int = ROWS, runs: int = RUNS, variants: Sequence[Variant] | None = None
) -> None:
    """Time both samplers, and compare their posteriors."""
    print(f"logistic posterior, {rows:,} rows, {CHAINS} chains of {DRAWS:,} draws, float64")
    matrix, y = problem.make_data(rows)
    X = pd.DataFrame(matrix, columns=NAMES[1:])
    ours, our_rate = _gpustat(X, y, device, runs)
    variants = VARIANTS[device.kind] if variants is None else variants
    if not (variants and measure.is_installed("numpyro") and (jax := measure.jax_on(device))):
        return
    for variant in variants:
        draw = _numpyro(jax, X, y, variant)
        theirs, their_rate = samplers.rate(f"NumPyro, {variant}", draw, runs, NAMES)
        measure.row("gpustat's ESS a second over that", f"{our_rate / their_rate:.1f}x")
        moments.check_agreement("NumPyro", ours, theirs)


def main() -> None:
    """Run the variants that the command line names."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.sampling", description=__doc__)
    parser.add_argument("--device", help="by default, the fastest device")
    parser.add_argument("--rows", type=int, default=ROWS)
    parser.add_argument("--runs", type=int, default=RUNS, help="of each sampler")
    parser.add_argument(
        "--variants", nargs="*", type=Variant.parse, help="NumPyro's, such as threads,dense,200"
    )
    arguments = vars(parser.parse_args())
    # JAX would take three quarters of the GPU's memory at once.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    spec = arguments.pop("device")
    device = gs.device(spec) if spec else gs.devices()[0]
    print(f"Device: {device}")
    run(device, **arguments)


if __name__ == "__main__":
    main()
