"""The process that makes the calls, so that a crash fails one test and can be shrunk.

It names the extension that it has loaded. Then it reads a line for each attempt, and writes a line
with its outcome.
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
from tests.fuzz.calls import changed, renewed
from tests.fuzz.mutations import MUTATIONS

MAX_BYTES = 1 << 30
DRIVER_BYTES = 2 << 30  # for its compiler and its programs
DEAF_SECONDS = 20  # of processor time, after which work that ignores Ctrl-C is killed


class Interrupt(BaseException):
    """Ends work that is valid but vast, as Ctrl-C would."""


@functools.cache
def table():
    found = {}
    with warnings.catch_warnings(action="ignore"):
        for name, valid in [*core_calls.calls(), *public_calls.calls()]:
            found.setdefault(name, []).append(valid)
    return found


def _use_array(a):
    yield lambda: a[(slice(None, None, -1),) * a.ndim][(slice(2),) * min(a.ndim, 8)].sum()
    yield lambda: a.size < 10_000 and (a.T.numpy(), a.strides)


def _use_glm(core):
    yield from (core.facts, core.sketch, core.frame, lambda: core.columns(0, 1))
    yield lambda: core.hessian(np.arange(1.0, 1 + len(core.default_priors())))
    yield lambda: core.fit(*core_calls.FIT[:4], (True, 0, None), 0.0)
    yield lambda: core.start_sampler(core_calls.flat_priors(core), 1, 2, 2, 0.8, 1)[0].run(1)


def _use_car(core):
    def draw():
        count, (log_tau, kept, _) = core.try_candidates(core.envelope(), 1, 0, 8)
        core.summarise((log_tau[:count], kept[:count], 1), True)

    yield from (core.facts, draw)


_USES = {
    gs.Array: _use_array,
    _core.GLMCore: _use_glm,
    _core.CARCore: _use_car,
    _core.Sampler: lambda own: [lambda: own.run(1), own.results],
    gs.GLM: lambda own: [own.fit],
    gs.GLMFit: lambda own: [own.predict, own.cov_params, lambda: own.leverage],
    gs.Posterior: lambda own: [own.predict, own.summary],
    gs.CAR: lambda own: [lambda: own.sample(3, seed=1, progress=False)],
    gs.CARPosterior: lambda own: [own.predict, lambda: own.fitted_sd],
    gs.car.Structure: lambda own: [lambda: gs.CAR(np.sin(np.arange(own.shape[0])), own)],
}


def _use(result):
    """An object that was made from bad arguments may crash only later."""
    for own in result if type(result) is tuple else [result]:
        for use in _USES.get(type(own), lambda _: [])(own):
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
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds + DEAF_SECONDS)
    signal.setitimer(signal.ITIMER_PROF, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


def _run(function, given):
    keywords = {key: value for key, value in given.items() if isinstance(key, str)}
    _use(function(*(given[key] for key in given if key not in keywords), **keywords))
    if function is _core.Sampler.restore:
        _use(given[0])


@functools.cache
def _patience(name, variant):
    """Give the seconds to wait, from the valid call's. That also does its imports."""
    valid, start = table()[name][variant], time.process_time()
    signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    with contextlib.suppress(Exception):
        _run(valid.function, renewed(valid.given))
    return 0.02 + min(3 * (time.process_time() - start), 0.5)


def mutate(given, path, mutation, salt):
    """Say whether it could be made. It may not suit what an earlier one has left."""
    change = functools.partial(MUTATIONS[mutation], salt=salt, given=given)
    try:
        with warnings.catch_warnings(action="ignore"):
            given.update(changed(given, path, change))
    except Exception:
        return False
    return True


def _is_internal(error):
    """CPython's own iterators give a SystemError for a released memoryview, with no gpustat."""
    if not isinstance(error, SystemError):
        return False
    is_iterator = re.match(r"<class '(zip|itertools\.\w+)'>", str(error))
    return not (is_iterator and "released memoryview" in str(error.__cause__))


def attempt(name, variant, changes):
    """Make a call with some (path, mutation, salt) applied, and say how it ended."""
    valid, seconds = table()[name][variant], _patience(name, variant)
    given = renewed(valid.given)
    for path, mutation, salt in changes:
        mutate(given, path, mutation, salt)
    try:
        with _interrupted_after(seconds) if changes else contextlib.nullcontext():
            _run(valid.function, given)
    except Interrupt:
        return "interrupted"
    except Exception as error:
        shown = _is_internal(error) or not changes
        return f"{type(error).__name__}: {error!a}" if shown else "refused"
    return "returned"


def prepare():
    """Bound the time and the memory that a call can take."""
    warnings.simplefilter("ignore")
    faulthandler.enable()
    faulthandler.register(signal.SIGVTALRM, chain=True)
    signal.signal(signal.SIGPROF, _interrupt)
    table()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    held = re.search(r"VmData:\s*(\d+) kB", Path("/proc/self/status").read_text())
    if "asan" not in os.environ.get("LD_PRELOAD", ""):  # which has a limit of its own
        room = MAX_BYTES + (0 if os.environ["GPUSTAT_DEVICE"] == "cpu" else DRIVER_BYTES)
        resource.setrlimit(resource.RLIMIT_DATA, (1024 * int(held[1]) + room,) * 2)


def main():
    replies, sys.stdout = sys.stdout, sys.stderr
    prepare()
    print(Path(_core.__file__).resolve(), file=replies, flush=True)
    for line in sys.stdin:
        print(attempt(*ast.literal_eval(line)), file=replies, flush=True)


if __name__ == "__main__":
    main()
