"""Fails each allocation and each OpenCL call in turn, and presses Ctrl-C at each poll.

A site is one allocation, OpenCL call or poll, numbered in the order that a workload reaches them.

This script needs the build with tests/c/faults_*.c: run ``python -m tools.check_hardening faults``.
Each fault must end in an exception, or in the right answer for a reason in RECOVERIES. It must
leak nothing, and the next call must give the right answer.
"""

import argparse
import ctypes
import functools
import gc
import importlib
import itertools
import os
import pickle
import signal
import sys
import tempfile
import warnings
from collections import Counter
from dataclasses import dataclass

import numpy as np

import gpustat as gs
from gpustat import _core
from gpustat._glm import storage

KINDS = ["host blocks", "contexts", "queues", "buffers", "programs", "kernels", "events"]
OUT_OF_RESOURCES, OUT_OF_HOST_MEMORY, INVALID_OPERATION = -5, -6, -59
UNLIMITED = 2**62

# The OpenCL error code to return, and how many sites fail in a row.
MODES = [
    (OUT_OF_HOST_MEMORY, 1),
    (OUT_OF_HOST_MEMORY, UNLIMITED),
    (INVALID_OPERATION, 1),
    (OUT_OF_RESOURCES, 1),
]

ON_HOST = {"host memory", "a thread", "a Python object", "Ctrl-C"}  # the error code is unused

# The sites, or the functions above them, where a failure may end in the right answer.
RECOVERIES = {
    "a release": "release ignored",  # nothing depends on it
    "a thread": "thread not started",  # the caller does its share
    "PyImport_ImportModule": "import went on",  # Python tries optional modules
    "gs_buffer_release": "buffer not pooled",
    "gs_find_opencl_devices": "listing retried",
    "passes_check": "check retried",
    "allocate_resident": "chunk streamed",
    "take_slots": "second slot not used",
    "gs_cl_allocate": "allocation retried",
}


class Plan(ctypes.Structure):
    """The struct of tests/c/faults.h, through which faults are chosen and reported."""

    _fields_ = [
        *((name, ctypes.c_int64) for name in ("first", "last", "code", "reached")),
        ("site", ctypes.c_char_p),
        ("alive", ctypes.c_int64 * len(KINDS)),
        ("callers", ctypes.c_void_p * 24),
        ("paths", ctypes.c_void_p),
        ("room", ctypes.c_int64),
    ]


library = ctypes.PyDLL(_core.__file__)
plan = Plan.in_dll(library, "faults")

rng = np.random.default_rng(0)
X = rng.normal(size=(200, 2))
Y = rng.poisson(np.exp(X[:, 0] / 2)).astype(float)
FIELD = np.where(np.arange(12) == 5, np.nan, rng.normal(size=12).cumsum())
PATH = gs.car.graph(np.eye(3, k=1) + np.eye(3, k=-1))
RING = {area: [(area + 1) % 8, (area - 1) % 8] for area in range(8)}
ROOT = rng.integers(-3, 4, (70, 70)).astype(float)
MATRIX = ROOT @ ROOT.T + np.eye(70)
ROW = np.arange(len(Y))
TABLE = {"x": X[:, 0], "g": ROW % 8, "h": ROW // 50, "f": rng.integers(6, size=len(Y))}
TABLE["y"] = X[:, 1] + np.sin(TABLE["g"]) + np.cos(TABLE["g"]) * X[:, 0] + TABLE["h"] / 2
TABLE["grade"] = np.digitize(TABLE["y"], [0, 1.5])


def glm_fit(spec):
    fit = gs.GLM(X, Y, "poisson", device=spec).fit(cov_type="HC3")
    return fit.params, fit.bse, fit.null_deviance


def refits(spec):
    table = {"g": list("aabbcc"), "x": [1, 2, 4, 3, 1, 5], "y": [0, 0, 1, 3, 4, 2]}
    with warnings.catch_warnings(action="ignore", category=gs.SeparationWarning):
        fit = gs.GLM.from_formula("y ~ g + x", table, "poisson", device=spec).fit()
    refitter = fit._refitter("")
    profiled, held = refitter.profiling([3], 1.0), refitter.holding(3, 0.1)
    return profiled.bounds[3], held.params[3:], refitter.without([1, 2]).params


def streamed_fit(spec):
    with tempfile.TemporaryFile() as file:
        mapped = np.memmap(file, X.dtype, "w+", shape=X.shape)
        mapped[:] = X
        storage._chunk_bytes = 2400
        try:
            model = gs.GLM(mapped, X[:, 0] + Y, device=spec, memory_limit=0)
        finally:
            storage._chunk_bytes = 0
        assert model.is_streaming
        return (model.fit().params,)


def absorbed_fit(spec):
    model = gs.GLM.from_formula("grade ~ x | g + f", TABLE, "poisson", device=spec)
    fit = model.fit(cov_type="cluster", groups="g")
    return fit.params, fit.bse, fit.absorbed["g"]


def mixed_results(model, **options):
    fit = model.fit(max_iter=1, progress=False, **options)
    return fit.params, fit.bse, fit.random_effects_sd["g"]


def mixed_linear(spec):
    model = gs.GLMM("y ~ x + C(f) + (x | g) + (1 | h)", TABLE, device=spec)
    fit = model.fit(tol=1, progress=False)
    return fit.params, fit.df, fit.predict(interval=True)


def mixed_logistic(spec):
    return mixed_results(
        gs.GLMM("I(y > 1) ~ x + (1 | g) + (1 | h)", TABLE, "binomial", device=spec)
    )


def mixed_quadrature(spec):
    model = gs.GLMM("grade ~ x + (1 | g)", TABLE, "ordinal", device=spec)
    return mixed_results(model, quadrature_points=3)


def glm_sample(spec):
    model = gs.GLM(X, Y, "poisson", device=spec)
    return (model.sample(2, tune=2, chains=1, seed=0, progress=False).draws,)


def mixed_sample(spec):
    model = gs.GLMM("y ~ x + (x | g) + (1 | h)", TABLE, device=spec)
    with tempfile.TemporaryDirectory() as folder:  # the second run restores the first's state
        run = {"tune": 1, "chains": 1, "seed": 0, "progress": False, "checkpoint": f"{folder}/run"}
        first, second = (model.sample(1, **run) for _ in range(2))
    return first.draws, second.random_effects["g"]


def structured_fit(spec):
    model = gs.GLMM("y ~ bym2(g, RING) + ar1(f)", TABLE, device=spec)
    return *mixed_results(model), model.sample_prior(1, chains=1, seed=0).draws


def structured_sample(spec):
    """The warm-up is the shortest that refits the quadratic and the proposal."""
    model = gs.GLMM("grade ~ icar(g, RING)", TABLE, "poisson", device=spec)
    return (model.sample(1, tune=20, chains=2, seed=0, progress=False).draws,)


def car_sample(spec):
    model = gs.CAR(FIELD, [PATH, gs.car.rw1(4)], X=X[: len(FIELD), 0], device=spec)
    posterior = model.sample(5, seed=0, progress=False)
    return posterior.draws, posterior.phi_mean, posterior.phi_sd


def sparse_car_sample(spec):
    """It has a gap, a null direction, and a graph whose matrix is factored at each point."""
    x = np.c_[X[: len(FIELD), 0], np.ones(len(FIELD))]
    prior = gs.priors.Gamma(200, 200)  # which needs few exact values
    model = gs.CAR(FIELD, [PATH, gs.car.rw1(4)], X=x, prior=prior, method="sparse", device=spec)
    posterior = model.sample(5, seed=0, progress=False)
    return posterior.draws, posterior.phi_mean, posterior.phi_sd, posterior.predict(2)


def cholesky(spec):
    return (gs.asarray(MATRIX, device=spec).cholesky().numpy(),)


def large_copy(spec):
    """Copy enough that OpenCL transfers two pieces, and that the CPU uses its pool."""
    values = gs.asarray(np.broadcast_to(ROOT[0, :8], (270_000, 8)), device=spec).copy().numpy()
    return values[0], values[-1]


def checked_product(spec):
    a = gs.asarray(ROOT, "single", device=spec)
    return (_core.product(a, a, kernel="clblast")[0].numpy(),)


def first_use(spec):
    device = gs.device(spec)
    facts = device.name, device.driver, device.kind, device.compute_units, device.has_float64
    a = gs.asarray(MATRIX[:3, :3], device=device)
    step = a.cholesky if spec == "cpu" else a.T.copy  # to load LAPACK, or to build one kernel
    return np.array(facts), device.memory > 0, step().numpy()


# These have thousands of sites. Unless --every is given, each fails once, in a loop's first turn.
LONG_WORKLOADS = [absorbed_fit, mixed_logistic, mixed_linear, mixed_quadrature, mixed_sample]
LONG_WORKLOADS += [structured_fit, structured_sample, sparse_car_sample]


@dataclass(frozen=True)
class Fault:
    number: int = 0
    code: int = 0
    length: int = 0


def attempt(work, spec, fault):
    """Return the answer, or None after a proper exception."""
    plan.reached, plan.site, plan.code = 0, None, fault.code
    plan.first, plan.last = fault.number, fault.number + fault.length - 1
    try:
        return work(spec)
    except (MemoryError, gs.DeviceError, KeyboardInterrupt):
        if plan.site is None:
            raise
        return None
    finally:
        plan.first = plan.last = 0


def is_right(answer, expected):
    return all(np.array_equal(a, b) for a, b in zip(answer, expected, strict=True))


def live_resources(spec):
    """Count the live resources. This also puts the caches in the same state before each attempt."""
    gc.collect()
    for device in {gs.device(spec), gs.device("cpu")}:
        assert device.memory_stats()["in_use"] == 0, f"{device} leaks memory"
        device.trim()
    if spec != "cpu":
        library.faults_rewind_devices()
    return dict(zip(KINDS, plan.alive, strict=True))


def references():
    shared = X, Y, FIELD, MATRIX, gs.Array, gs.device("cpu")
    sys._clear_type_cache()
    return {"objects": sys.getallocatedblocks(), "references": sum(map(sys.getrefcount, shared))}


@functools.cache
def functions_at(address):
    """Name the function at an address, and those that it is inlined in."""
    text = ctypes.create_string_buffer(1024)
    ctypes.PyDLL(None)["__sanitizer_symbolize_pc"](ctypes.c_void_p(address), b"%f", text, len(text))
    return [name.decode() for name in text.raw.split(b"\0") if name]


def last_site():
    """Return the name of the site that failed first, and the addresses of its callers."""
    return plan.site and (plan.site.decode(), list(itertools.takewhile(bool, plan.callers))[1:])


def trace(site):
    name, callers = site
    return [name, *(function for address in callers for function in functions_at(address))]


def run_with_fault(work, spec, fault, expected):
    """Call with the fault, then without. Return whether the first succeeded, and its site."""
    answer = attempt(work, spec, fault)
    assert answer is None or is_right(answer, expected), "the answer is wrong"
    assert is_right(work(spec), expected), "the next answer is wrong"
    return answer is not None, last_site()


def try_in_this_process(work, spec, expected, fault):
    before = live_resources(spec) | references()
    outcome = run_with_fault(work, spec, fault, expected)
    # A cache may grow once or twice, but a leak grows every time.
    grown = set(before)
    for _ in range(6):
        after = live_resources(spec) | references()
        grown, before = {kind for kind in grown if after[kind] > before[kind]}, after
        if not grown:
            return outcome
        run_with_fault(work, spec, fault, expected)
    raise AssertionError(f"it leaks {', '.join(grown)}")


def in_child(task):
    """Return the result of a task in a copy of this process."""
    reading, writing = os.pipe()
    if (child := os.fork()) == 0:
        try:
            os.write(writing, pickle.dumps(task()))
        finally:
            os._exit(0)
    os.close(writing)
    with open(reading, "rb") as pipe:
        result = pipe.read()
    os.waitpid(child, 0)
    assert result, "the child failed"
    return pickle.loads(result)


def outcome_of(try_one, *arguments):
    """Return a trial's outcome and site. If it raises, the outcome is the error's text."""
    try:
        return try_one(*arguments)
    except Exception as error:
        return f"{type(error).__name__}: {error}", last_site()


def list_sites(work, spec):
    """Return the answer, and for each site in turn a hash of its callers."""
    paths = np.zeros(1_000_000, np.uint64)
    plan.paths, plan.room = paths.ctypes.data, len(paths)
    answer = attempt(work, spec, Fault())
    plan.room = 0
    return answer, paths[: plan.reached].tolist()


def sweep(work, spec, paths, try_one):
    """Try the faults at each site, print the outcomes, and return how many ended badly."""
    numbers, modes = range(1, len(paths) + 1), MODES
    if not options.every:
        firsts, lasts = (dict(zip(paths[::s], numbers[::s], strict=True)) for s in (-1, 1))
        numbers = sorted({*firsts.values(), *lasts.values()})
        if work in LONG_WORKLOADS:
            numbers, modes = sorted(firsts.values()), MODES[:1]
    outcomes = Counter()
    for number in numbers:
        for code, length in modes:
            fault = Fault(number, code, length)
            outcome, site = try_one(fault)
            if site is None:  # a thread's timing has made this run shorter
                assert outcome is True, outcome
                break
            if outcome is True:
                reasons = (reason for name, reason in RECOVERIES.items() if name in trace(site))
                outcome = next(reasons, "the failure was swallowed")
            if outcome and outcome not in RECOVERIES.values():
                print(f"{fault}: {outcome}, at {' < '.join(trace(site))}", flush=True)
                outcome = "WRONG"
            outcomes[outcome or "raised"] += 1
            if length > 1 and site[0] in ON_HOST:
                break
    counts = ", ".join(f"{outcome} {count}" for outcome, count in outcomes.most_common())
    print(f"{work.__name__} on {spec}, {len(numbers)} of {len(paths)} sites: {counts}", flush=True)
    assert outcomes["raised"], "no fault was reached"
    return outcomes["WRONG"]


def sweep_first_use(spec):
    """Each fault needs a process that has not used the device yet."""

    def clean():
        expected, paths = list_sites(first_use, spec)
        first_use(spec)
        return expected, paths, live_resources(spec)

    expected, paths, baseline = in_child(clean)

    def try_in_new_process(fault):
        outcome = run_with_fault(first_use, spec, fault, expected)
        assert live_resources(spec) == baseline, f"it leaves {live_resources(spec)}, not {baseline}"
        return outcome

    return sweep(
        first_use,
        spec,
        paths,
        lambda fault: in_child(lambda: outcome_of(try_in_new_process, fault)),
    )


def sweep_later_use(work, spec):
    work(spec)
    gc.freeze()  # or each collection would go through all that is imported
    live_resources(spec)
    expected, paths = list_sites(work, spec)
    try_one = functools.partial(outcome_of, try_in_this_process, work, spec, expected)
    return sweep(work, spec, paths, try_one)


def main(spec, names):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    warnings.simplefilter("error")
    for expected in (gs.ConvergenceWarning, gs.StreamingWarning):
        warnings.simplefilter("ignore", expected)
    importlib.import_module("scipy.linalg")
    gc.freeze()
    if spec == "cpu":  # the binding is the same for every device
        library.faults_watch_python()
    workloads = [first_use, cholesky, large_copy, glm_fit, streamed_fit, glm_sample, car_sample]
    workloads += [refits]
    # On a device each long workload takes minutes, so all but two run there only if named.
    workloads += LONG_WORKLOADS if names or spec == "cpu" else LONG_WORKLOADS[:2]
    wrong = 0
    for work in workloads + [checked_product] * (spec != "cpu"):
        if not names or work.__name__ in names:
            wrong += sweep_first_use(spec) if work is first_use else sweep_later_use(work, spec)
    sys.exit(f"{wrong} faults ended badly" if wrong else 0)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device")
    parser.add_argument("workloads", nargs="*", help="such as cholesky; by default all")
    parser.add_argument(
        "--every",
        action="store_true",
        help="fail a site in each turn of a loop, and not just in the first and the last",
    )
    options = parser.parse_args()
    main(options.device, options.workloads)
