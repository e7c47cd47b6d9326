"""The default prior of CAR models: how often its intervals cover the truth, and its speed."""

import functools

import numpy as np

import gpustat as gs
from benchmarks import car_problem, measure
from benchmarks.problem import Floats

RATIOS = (0.03, 0.1, 0.3, 1, 3, 10)
SIDE, RUNS, MIN_COVERAGE = 30, 1000, 0.85


def coverage(ratio: float, runs: int, device: gs.Device | str, draws: int = 1000) -> Floats:
    """Return the proportions of 95% intervals that cover the noise's sd, the field's, and both."""
    rng, truth, is_covered = np.random.default_rng(0), np.array([1, ratio]), []
    for run in range(runs):
        y = car_problem.draw_lattice((SIDE, SIDE), [ratio**-2] * 2, rng)
        model = gs.CAR(y, gs.car.grid(SIDE, SIDE), device=device)
        sds = model.sample(draws, seed=run, progress=False).tau ** -0.5
        low, high = np.quantile(sds, [0.025, 0.975], axis=0)
        is_covered.append((low <= truth) & (truth <= high))
    return np.append(np.mean(is_covered, axis=0), np.all(is_covered, axis=1).mean())


def run_coverage(device: gs.Device) -> None:
    """Measure the coverage at each ratio of the field's sd to the noise's."""
    print(f"CAR, default prior, {SIDE} x {SIDE} grid: coverage of 95% intervals in {RUNS:,} runs")
    lowest = 1.0
    for ratio in RATIOS:
        noise, field, both = coverage(ratio, RUNS, device)
        measure.row(f"ratio {ratio}", f"{both:.1%}", f"noise {noise:.1%}, field {field:.1%}")
        lowest = min(lowest, both)
    if lowest < MIN_COVERAGE:
        raise SystemExit("the intervals are too narrow")


def _sample(y: Floats, structures: list[gs.car.Structure], device: gs.Device) -> gs.CARPosterior:
    return gs.CAR(y, structures, device=device).sample(car_problem.DRAWS, seed=1, progress=False)


def run_speed(device: gs.Device) -> None:
    """Time whole runs, on a field as large as the noise and on noise alone."""
    print(f"CAR, default prior, {car_problem.DRAWS:,} draws")
    grid, walk = gs.car.grid(SIDE, SIDE), gs.car.rw1(SIDE)
    models = [([grid], 0), ([walk] * 2, 0), ([gs.car.leroux(grid)], 0), ([gs.car.rw1(20)] * 3, 0)]
    for structures, missing_count in [
        *models,
        ([grid], 50),
        ([walk] * 2, 50),
        ([gs.car.rw1(8)] * 3, 10),
    ]:
        shape = sum((structure.shape for structure in structures), ())
        for name, precision in [("field", 1), ("noise", 1e12)]:
            rng = np.random.default_rng(0)
            y = car_problem.draw_lattice(shape, [precision] * len(shape), rng)
            y.flat[rng.choice(y.size, missing_count, replace=False)] = np.nan
            work = functools.partial(_sample, y, structures, device)
            seconds, posterior = sorted(
                (measure.timed(work) for _ in range(3)), key=lambda r: r[0]
            )[1]
            remark = (
                f"{posterior.acceptance:.0%} accepted, {len(posterior.model._envelope):,} boxes"
            )
            label = f"{structures[0]} x {len(structures)}, {missing_count} gaps, {name}"
            measure.row(label, measure.duration(seconds), remark)
