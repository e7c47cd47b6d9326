"""The process that runs the fuzzed calls, so that a crash fails only one test.

It first prints the path of the extension that it has loaded. Then it reads a line for each call,
and writes a line with the outcome.
"""

import ast
import contextlib
import faulthandler
import functools
import os
import re
import resource
import signal
import sys
import time
import warnings
from pathlib import Path

import numpy as np

import gpustat as gs
from gpustat import _core
from tests.fuzz import core_calls, public_calls
from tests.fuzz.calls import fresh_copy, replace_at
from tests.fuzz.mutations import MUTATIONS

MAX_BYTES = 1 << 30
DRIVER_BYTES = 2 << 30  # for its compiler and its programs
KILL_SECONDS = 20  # of processor time, after which work that ignores Ctrl-C is killed


class Interrupt(BaseException):
    """Ends work that is valid but huge, as Ctrl-C would."""


@functools.cache
def valid_calls():
    calls = {}
    with warnings.catch_warnings(action="ignore"):
        for name, valid in [*core_calls.calls(), *public_calls.calls()]:
            calls.setdefault(name, []).append(valid)
    return calls


def _use_array(a):
    yield lambda: a[(slice(None, None, -1),) * a.ndim][(slice(2),) * min(a.ndim, 8)].sum()
    yield lambda: a.size < 10_000 and (a.T.numpy(), a.strides)


def _use_glm(core):
    yield from (core.facts, core.shard_summary, core.standardization, lambda: core.columns(0, 1))
    yield lambda: core.hessian(np.arange(1.0, 1 + len(core.default_priors())))
    yield lambda: core.fit(**core_calls.FIT, is_robust=True)
    yield lambda: core.start_sampler(core_calls.wide_priors(core), 1, 2, 2, 0.8, 1)[0].run(1)


def _use_car(core):
    def draw():
        batch = core.try_candidates(core.envelope(), seed=1, first=0, count=8)
        core.summarise(**core_calls.accepted_draws(batch), is_fitted=True)

    yield from (core.facts, draw)


_USES = {
    gs.Array: _use_array,
    _core.GLMCore: _use_glm,
    _core.CARCore: _use_car,
    _core.Sampler: lambda obj: [lambda: obj.run(1), obj.results, obj.snapshot, obj.effects],
    gs.GLM: lambda obj: [obj.fit],
    gs.GLMFit: lambda obj: [obj.predict, obj.cov_params, lambda: obj.leverage],
    gs.GLMM: lambda obj: [obj.fit, lambda: obj.sample(2, tune=2, chains=1, seed=1, progress=False)],
    gs.GLMMPosterior: lambda obj: [obj.predict, obj.summary],
    gs.GLMMFit: lambda obj: [lambda: obj.predict(interval=True), obj.summary],
    gs.Posterior: lambda obj: [obj.predict, obj.summary],
    gs.CAR: lambda obj: [lambda: obj.sample(3, seed=1, progress=False)],
    gs.CARPosterior: lambda obj: [obj.predict, lambda: obj.fitted_sd],
    gs.car.Structure: lambda obj: [lambda: gs.CAR(np.sin(np.arange(obj.shape[0])), obj)],
}


def _use(result):
    """Call the result's methods, since an object made from bad arguments may crash only later."""
    for obj in result if type(result) is tuple else [result]:
        for use in _USES.get(type(obj), lambda _: [])(obj):
            try:
                use()
            except SystemError:
                raise
            except Exception:
                continue


def _interrupt(number, frame):
    raise Interrupt


@contextlib.contextmanager
def _interrupted_after(seconds):
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds + KILL_SECONDS)
    signal.setitimer(signal.ITIMER_PROF, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


def _run(function, arguments):
    keywords = {key: value for key, value in arguments.items() if isinstance(key, str)}
    _use(function(*(arguments[key] for key in arguments if key not in keywords), **keywords))
    if function is _core.Sampler.restore:
        _use(arguments[0])


@functools.cache
def _time_limit(name, variant):
    """Time the valid call, which also does its imports, and return a limit for mutated calls."""
    valid, start = valid_calls()[name][variant], time.process_time()
    signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    with contextlib.suppress(Exception):
        _run(valid.function, fresh_copy(valid.arguments))
    return 0.02 + min(3 * (time.process_time() - start), 0.5)


def mutate(arguments, path, mutation, choice):
    """Apply a mutation, and return whether it applied. An earlier one may have ruled it out."""
    change = functools.partial(MUTATIONS[mutation], choice=choice, call_args=arguments)
    try:
        with warnings.catch_warnings(action="ignore"):
            arguments.update(replace_at(arguments, path, change))
    except Exception:
        return False
    return True


def _is_internal(error):
    """Tell whether an error is a bug. CPython's iterators raise one SystemError that is not."""
    if not isinstance(error, SystemError):
        return False
    is_iterator = re.match(r"<class '(zip|itertools\.\w+)'>", str(error))
    return not (is_iterator and "released memoryview" in str(error.__cause__))


def attempt(name, variant, changes):
    """Make a call with some (path, mutation, choice) applied, and say how it ended."""
    valid, seconds = valid_calls()[name][variant], _time_limit(name, variant)
    arguments = fresh_copy(valid.arguments)
    for path, mutation, choice in changes:
        mutate(arguments, path, mutation, choice)
    try:
        with _interrupted_after(seconds) if changes else contextlib.nullcontext():
            _run(valid.function, arguments)
    except Interrupt:
        return "interrupted"
    except Exception as error:
        is_reported = _is_internal(error) or not changes
        return f"{type(error).__name__}: {error!a}" if is_reported else "refused"
    return "returned"


def prepare():
    """Bound the time and the memory that a call can take."""
    warnings.simplefilter("ignore")
    faulthandler.enable()
    faulthandler.register(signal.SIGVTALRM, chain=True)
    signal.signal(signal.SIGPROF, _interrupt)
    valid_calls()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    in_use = re.search(r"VmData:\s*(\d+) kB", Path("/proc/self/status").read_text())
    if "asan" not in os.environ.get("LD_PRELOAD", ""):  # which has a limit of its own
        allowance = MAX_BYTES + (0 if os.environ["GPUSTAT_DEVICE"] == "cpu" else DRIVER_BYTES)
        resource.setrlimit(resource.RLIMIT_DATA, (1024 * int(in_use[1]) + allowance,) * 2)


def main():
    replies, sys.stdout = sys.stdout, sys.stderr
    prepare()
    print(Path(_core.__file__).resolve(), file=replies, flush=True)
    for line in sys.stdin:
        print(attempt(*ast.literal_eval(line)), file=replies, flush=True)


if __name__ == "__main__":
    main()
