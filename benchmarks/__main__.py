"""Times gpustat beside whichever peers are installed, and checks that their answers agree."""

import argparse
import os
import platform
from importlib import metadata

import gpustat as gs
from benchmarks import (
    absorbed,
    areas,
    around_fit,
    arrays,
    calibration,
    car,
    car_gaps,
    car_prior,
    distributed,
    effects,
    families,
    fits,
    gradient,
    growth,
    horseshoe,
    interrupt,
    large,
    linalg,
    mixed,
    mixed_coverage,
    multilevel,
    path,
    rating,
    sampling,
    shapes,
    startup,
)

BENCHMARKS = {
    "cold": startup.run_cold,
    "memory": startup.run_memory,
    "interrupt": interrupt.run,
    "shapes": shapes.run,
    "gradient": gradient.run,
    "families": families.run,
    "fits": fits.run,
    "rating": rating.run,
    "path": path.run,
    "path-folds": path.run_folds,
    "absorbed": absorbed.run,
    "mixed": mixed.run,
    "mixed-coverage": mixed_coverage.run,
    "around-fit": around_fit.run,
    "effects": effects.run,
    "classes": around_fit.run_classes,
    "precision": fits.run_precision,
    "calibration": calibration.run,
    "horseshoe": horseshoe.run,
    "sampling": sampling.run,
    "multilevel": multilevel.run,
    "areas": areas.run,
    "large": large.run,
    "memmap": large.run_file,
    "distributed": distributed.run,
    "round-trip": distributed.run_round_trip,
    "client-memory": distributed.run_client_memory,
    "car-density": car.run_density,
    "car": car.run_whole,
    "car-gaps": car_gaps.run,
    "car-coverage": car_prior.run_coverage,
    "car-prior": car_prior.run_speed,
    "car-trial": car.run_trial,
    "car-memory": startup.run_car_memory,
    "growth": growth.run,
    "scans": arrays.run_scans,
    "passes": arrays.run_passes,
    "overheads": arrays.run_overheads,
    "products": linalg.run_products,
    "factorisations": linalg.run_factorisations,
}


def _versions() -> str:
    installed = {package.name.lower(): package.version for package in metadata.distributions()}
    peers = [
        f"{name} {installed[name]}"
        for name in (
            "numpy",
            "scipy",
            "jax",
            "numpyro",
            "torch",
            "cupy-cuda13x",
            "scikit-learn",
            "glum",
            "pyfixest",
            "gpboost",
            "statsmodels",
            "dask",
            "dask-glm",
            "pyopencl",
        )
        if name in installed
    ]
    return ", ".join([f"gpustat {gs.__version__}", f"Python {platform.python_version()}", *peers])


def main() -> None:
    """Run the benchmarks that the command line names."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--device", help="by default, the fastest device")
    parser.add_argument("--only", nargs="+", choices=BENCHMARKS, default=list(BENCHMARKS))
    arguments = parser.parse_args()
    # JAX would take three quarters of the GPU's memory at once.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    device = gs.device(arguments.device) if arguments.device else gs.devices()[0]
    print(f"Device: {device}, {device.compute_units} compute units, {device.driver}")
    print(_versions())
    for name in arguments.only:
        print()
        BENCHMARKS[name](device)


main()
