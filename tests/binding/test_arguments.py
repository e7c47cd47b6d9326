"""The binding rejects invalid calls that the fuzz test would be slow to find."""

import importlib.util
import itertools
import pickle
import signal
import sys

import numpy as np
import pytest

import gpustat as gs
from gpustat import _core
from tests.fuzz.core_calls import COLUMNS, KINDS, ROWS, TYPES, glm_arguments
from tests.fuzz.mutations import TemporaryItems, fail, with_methods
from tests.support.common import run_python


@pytest.fixture(autouse=True)
def _on_the_cpu():
    with gs.use_device("cpu"):
        yield


@pytest.mark.parametrize("kind", TYPES)
def test_the_cores_objects_cannot_be_half_built(kind):
    class Plain:
        pass

    attempts = [kind, lambda: kind.__new__(kind), lambda: object.__new__(kind)]
    attempts += [lambda: type("Child", (kind,), {}), lambda: setattr(Plain(), "__class__", kind)]
    attempts += [lambda: setattr(kind, "__new__", object.__new__)]
    for protocol_2 in (b")\x81.", b")R."):  # NEWOBJ and REDUCE, with no arguments
        stream = pickle.dumps(kind, 2)[:-1] + protocol_2
        attempts.append(lambda stream=stream: pickle.loads(stream))
    for attempt in attempts:
        with pytest.raises((TypeError, pickle.UnpicklingError)):
            attempt()


def test_a_module_that_was_never_run_has_nothing_to_call():
    bare = importlib.util.module_from_spec(_core.__spec__)
    assert [name for name in vars(bare) if not name.startswith("__")] == []


def test_a_long_chain_of_models_is_freed():
    script = """
    import threading
    def chain():
        model = gs.GLM(np.empty((4, 0)), [0, 1, 0, 1], "binomial", device="cpu")._core
        summaries = (model.shard_summary(),)
        spec = dict(family=0, classes=0, power=0.0, intercept=True, dtype="f8")
        for _ in range(30_000):
            model = gs._core.join_glm(summaries, 0, spec, model)
        del model
        print("freed")
    threading.stack_size(256 << 10)
    threading.Thread(target=chain).start()
    """
    assert run_python(script) == "freed"


def test_an_ordinal_model_takes_no_intercept():
    arguments = glm_arguments(*KINDS["ordinal"])
    arguments["spec"]["intercept"] = True
    with pytest.raises(ValueError, match="in place of an intercept"):
        _core.make_glm(**arguments)


def test_sizes_do_not_wrap():
    none, ordinal = np.empty(0), _core.families().index(("ordinal", "logit"))
    with pytest.raises(ValueError, match="eta must hold"):
        _core.means(0, 2**32, 2**32, 0, none, none)
    with pytest.raises(ValueError, match="out of range"):
        _core.means(ordinal, 1, 1, 1, np.zeros(1), none)
    with pytest.raises(ValueError, match="root must hold"):
        _core.covariance(np.empty((2**32, 0)))


def test_an_error_in_reading_an_argument_is_passed_on():
    a = gs.ones(3)
    with pytest.raises(ZeroDivisionError):
        a[with_methods(np.int64, 1, index=fail)]
    with pytest.raises(TypeError, match="expected a tuple"):
        _core.reshape(a, [3])

    class Interrupted:
        @property
        def dtype(self):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        a.astype(Interrupted())


def test_a_sequence_that_would_not_keep_its_items_alive_is_refused():
    arguments = glm_arguments(*KINDS["poisson"])
    with pytest.raises(TypeError, match="must be tuple"):
        _core.make_glm(**arguments | {"names": TemporaryItems(arguments["names"])})
    with pytest.raises(ValueError, match="a tuple with one column"):
        _core.make_glm(**arguments | {"x": TemporaryItems(arguments["x"])})


def test_a_streaming_model_copies_its_row_indices():
    arguments = glm_arguments(*KINDS["poisson"])
    model = _core.make_glm(**arguments)
    assert model.facts()["streams_from_file"]
    before = model.columns(0, ROWS)
    arguments["selected_rows"].fill(2**40)
    np.testing.assert_array_equal(model.columns(0, ROWS), before)


needs_timers = pytest.mark.skipif(sys.platform == "win32", reason="there is no setitimer")


@pytest.fixture
def on_signal():
    """Runs a handler after each millisecond of processor time."""

    def start(handler):
        signal.signal(signal.SIGVTALRM, lambda *_: handler())
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.001, 0.001)

    before = signal.getsignal(signal.SIGVTALRM)
    yield start
    signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    signal.signal(signal.SIGVTALRM, before)


@needs_timers
def test_listing_an_array_can_be_interrupted(on_signal):
    rows, listed = iter(gs.zeros(200_000, device="cpu")), []
    errors = iter([ZeroDivisionError()])

    def stop_once():
        for error in errors if listed else ():
            raise error

    on_signal(stop_once)
    with pytest.raises(ZeroDivisionError):
        listed.extend(rows)
    assert len(listed) < 200_000


@needs_timers
def test_endless_replies_can_be_interrupted(on_signal):
    arguments = glm_arguments(*KINDS["gaussian"])
    errors = iter([ZeroDivisionError()])

    def stop_once():
        for error in errors:
            raise error

    def send(message, size):
        on_signal(stop_once)
        return itertools.repeat(np.zeros(size))

    joined = _core.join_glm(
        (_core.make_glm(**arguments).shard_summary(),), COLUMNS, arguments["spec"], send
    )
    with pytest.raises(ZeroDivisionError):
        joined.value_and_grad(np.ones(COLUMNS + 2), None)


def test_recursion_through_the_binding_ends_in_an_exception():
    script = """
    import threading
    gs.set_device("cpu")
    a = gs.ones((2, 2))
    works = [
        lambda x: a + x, lambda x: gs.add(x, x), lambda x: a.__setitem__(..., x), lambda x: a[x:],
        lambda x: a.__setitem__(slice(x), 0), lambda x: a @ x, lambda x: a.astype(x), a.reshape,
        lambda x: gs._core.view(a, (x,), (8,)), lambda x: gs._core.qr(a, vectors=x),
    ]
    def try_all():
        for work in works:
            again = lambda self, *_, **__: work(self)
            members = {"__array__": again, "__index__": again, "dtype": property(again)}
            try:
                work(type("Endless", (), members)())
            except (RecursionError, TypeError):
                print(end=".")
    thread = threading.Thread(target=try_all)
    thread.start()
    thread.join()
    """
    assert run_python(script) == "." * 10
