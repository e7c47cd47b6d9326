"""CAR models: the density's rate, whole runs, and effective draws a second."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from arviz_stats.base import array_stats

import gpustat as gs
from benchmarks import car_peers, car_problem, measure, moments
from benchmarks.problem import Floats


def _sample(
    y: Floats,
    structures: gs.car.Structure | list[gs.car.Structure],
    device: gs.Device,
    seed: int = 1,
    **options: Any,
) -> gs.CARPosterior:
    model = gs.CAR(y, structures, prior=car_problem.PRIOR, device=device, **options)
    return model.sample(car_problem.DRAWS, seed=seed, progress=False)


def run_density(device: gs.Device) -> None:
    """Time log_density from host to host, beside the plain kernel."""
    side, count = (256, 2**20) if device.kind == "gpu" else (128, 2**14)
    print(f"CAR.log_density, two structures, {side} x {side} cells, {count:,} points")
    y, structures = car_problem.lattice((side, side))
    weights = np.random.default_rng(0).dirichlet([2, 2, 2], count)[:, 1:].copy()
    model, terms = (
        gs.CAR(y, structures, prior=car_problem.PRIOR, device=device),
        count * (y.size - 1),
    )
    ours = measure.median_seconds(lambda: model.log_density(weights))
    measure.row("gpustat", measure.duration(ours), f"{terms / ours / 1e9:,.1f}e9 terms a second")
    if device.spec == "cpu" or not measure.is_installed("pyopencl"):
        return
    plain = car_peers.plain_density(device, y, weights)
    theirs = measure.median_seconds(plain)
    remark = (
        f"{terms / theirs / 1e9:,.1f}e9 terms a second; gpustat is {theirs / ours:.2f}x as fast"
    )
    measure.row("plain kernel", measure.duration(theirs), remark)
    logs, weighted = plain().T
    shape, rate = car_problem.SHAPE, car_problem.RATE + weighted / 2
    prior = (shape - 1) * (np.log(weights).sum(axis=1) + np.log(1 - weights.sum(axis=1)))
    density = prior + logs / 2 - (3 * shape + (y.size - 1) / 2) * np.log(rate)
    measure.check_agreement("the plain kernel", model.log_density(weights)[0], density, 1e-5)


def _time_full_run(label: str, work: Callable[[], gs.CARPosterior]) -> None:
    first, _ = measure.timed(work)
    seconds, posterior = sorted((measure.timed(work) for _ in range(3)), key=lambda run: run[0])[1]
    remark = f"{posterior.acceptance:.0%} accepted, {len(posterior.model._envelope):,} boxes"
    measure.row(label, measure.duration(seconds), f"{remark}; first call {measure.duration(first)}")
    low, high = np.quantile(posterior.tau, [0.0005, 0.9995], axis=0)
    truth = np.array([1, *car_problem.PRECISIONS])[: len(low)]
    measure.check_agreement("the true precisions", truth, (low + high) / 2, (high - low) / 2)


def run_whole(device: gs.Device) -> None:
    """Time everything from host arrays: the model, its envelope, the draws, and the field."""
    print(f"CAR, {car_problem.DRAWS:,} draws with the field's mean and sd")
    is_gpu = device.kind == "gpu"
    for shape in [(256, 256), (1024, 1024), (100, 100, 100) if is_gpu else (40, 40, 40)]:
        work = functools.partial(_sample, *car_problem.lattice(shape), device)
        _time_full_run(" x ".join(map(str, shape)), work)
    for count in [3000, 10_000][: 1 + is_gpu]:
        y, adjacency = car_problem.areas(count)
        _time_full_run(
            f"a graph of {count:,} areas",
            lambda y=y, adjacency=adjacency: _sample(y, gs.car.graph(adjacency), device),
        )
    rng = np.random.default_rng(1)
    y, structures = car_problem.lattice((1024, 1024) if is_gpu else (256, 256))
    work = functools.partial(_sample, y, structures, device, X=rng.normal(size=(y.size, 5)))
    _time_full_run(f"{len(y)} x {len(y)}, 5 covariates", work)
    y, structures = car_problem.lattice((100, 100) if is_gpu else (40, 40))
    y.flat[rng.choice(y.size, 300, replace=False)] = np.nan
    work = functools.partial(_sample, y, structures, device)
    _time_full_run(f"{len(y)} x {len(y)}, 300 gaps", work)


def _rate(name: str, draw: Callable[[int], Floats]) -> tuple[Floats, float]:
    """Warm up, and time three calls. Return the last one's draws, and the median ESS a second."""
    first, _ = measure.timed(lambda: draw(0))
    runs = [measure.timed(lambda seed=seed: draw(seed)) for seed in (1, 2, 3)]
    rates = [array_stats.ess(draws, 0, 1, method="bulk").min() / seconds for seconds, draws in runs]
    seconds, rate = np.median([run[0] for run in runs]), float(np.median(rates))
    remark = f"smallest bulk ESS {rate:,.0f} a second; first call {measure.duration(first)}"
    measure.row(name, measure.duration(seconds), remark)
    return runs[-1][1], rate


def run_trial(device: gs.Device) -> None:
    """Compare effective draws of the precisions on a field trial with NumPyro's."""
    print(f"CAR, a 20 x 25 field trial, {car_problem.DRAWS:,} draws")
    y, structures = car_problem.lattice((20, 25))
    ours, our_rate = _rate("gpustat", lambda seed: _sample(y, structures, device, seed).draws)
    if (
        device.kind == "gpu"
        or not measure.is_installed("numpyro")
        or not (jax := measure.jax_on(device))
    ):
        return
    for name, draw in car_peers.nuts_samplers(jax, y).items():
        theirs, rate = _rate(f"NumPyro, {name}", draw)
        means, errors = zip(*(moments.mean(np.log(draws)) for draws in (ours, theirs)), strict=True)
        measure.check_agreement("NumPyro", *means, 4.5 * np.hypot(*errors))
        measure.row("gpustat's ESS a second over that", f"{our_rate / rate:,.0f}x")
