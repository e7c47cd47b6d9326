"""The mutations, which replace a valid argument with an invalid or awkward one.

A mutation takes the valid value, an integer below CHOICES that picks one of its forms, and all the
call's arguments. Its arrays point only at allocated memory, since NumPy itself crashes otherwise.
"""

import array
import contextlib
import ctypes
import datetime
import functools
import itertools
import math
from collections.abc import Sequence
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import as_strided
from scipy import sparse

import gpustat as gs
from gpustat import _core
from tests.fuzz.calls import walk_arguments

CHOICES = 64
INTEGERS = [0, 1, -1, 2, 3, -2, 7, 63, 64, 65, 256, 257, 501, 4097, 16385, 32769, 10**400]
INTEGERS += [2**bits + step for bits in (31, 32, 63, 64) for step in (-1, 0)]
INTEGERS += [2**40, 2**61, 2**61 + 1, 2**62, -(2**31), -(2**62), -(2**63), -(2**63) - 1]
REALS = [0.0, -1.0, 0.5, 1.0, 2.0, 3.0, 5.0, 5e-324, 1e-300, 1e-30, 1e9, 2.0**53, 1e19, 1e30, 1e155]
REALS += [1.7e308, -1.7e308, -1e30, math.inf, -math.inf, math.nan]
STORED = ["f2", "f4", "f8", "i4", "i8", "?"]
DTYPES = [
    *STORED,
    "i1",
    "u1",
    "i2",
    "u2",
    "u4",
    "u8",
    "g",
    "c16",
    "O",
    "U3",
    "S3",
    "M8[s]",
    "m8[s]",
]
HUGE = [2**31 - 1025, 2**31, 2**32 + 1, 2**40, 2**55]
SHAPES = [(), (1,), (0,), (0, 0), (1, 1), (0, 3, 3), (3, 0), (1,) * 64, (1,) * 62 + (3, 3)]
SHAPES += [(2**40, 0), (0, 2**40), (2**40, 0, 0), (0, 2**29, 2**29), (2**29, 2**29, 0)]
SHAPES += [(2**62, 2**62, 0), (0, 2**62, 2**62), (2**62, 2**62, 0, 0), (2**63 - 2, 0)]
SHAPES += [(2,) * 40, (2**20, 2**20), (2**28, 2**28), (2**31, 3, 3), (2**55,), (1, 2**55)]
WORDS = ["", "\0", "\ud800", "%s%n%s%n", "\N{SNOWMAN}" * 2000, "y ~ ", "half", "nonsense"]
CLASSES = [gs.GLM, gs.GLMFit, gs.Posterior, gs.CAR, gs.CARPosterior, gs.car.Structure]
CLASSES += [gs.car.Neighbours, gs.priors.Gamma, gs.priors.Normal, pd.DataFrame, pd.Series]
CLASSES += [sparse.csr_array, np.random.Generator, np.ma.MaskedArray, gs.GLMM, gs.GLMMFit]


def pick(choices, choice):
    return choices[choice % len(choices)]


def one_of(choices):
    assert len(choices) <= CHOICES
    return lambda value, choice, call_args: pick(choices, choice)


def fail(*arguments, **keywords):
    raise ZeroDivisionError("from a hostile object")


def with_methods(base=object, /, *arguments, **methods):
    """Make an instance of a new subclass. Each keyword is a special method, or its result."""
    members = {
        f"__{name}__": method if callable(method) else lambda *_, method=method, **__: method
        for name, method in methods.items()
    }
    return type("Hostile", (base,), members)(*arguments)


def corrupt(call_args, choice):
    """Change the other arguments, as a callback can while they are being read."""
    for _, part in list(walk_arguments(call_args)):
        with contextlib.suppress(Exception):
            if type(part) in (list, dict):
                part.clear()
            elif type(part) is gs.Array:
                _core.lend(part, call_args) if choice % 2 else part.fill(-(2**31))
            elif type(part) is np.ndarray and choice % 3 == 0:
                part.fill(2**31 - 1)
            elif type(part) is np.ndarray:
                setattr(part, *pick([("shape", (1, -1, 1)), ("dtype", np.uint8)], choice))


def corrupts_others(value, choice, call_args):
    """Act as the value under every protocol, and corrupt the other arguments on each use."""

    def corrupting(convert):
        return lambda self, *rest, **_: (corrupt(call_args, choice), convert(value, *rest))[1]

    conversions = {"index": int, "float": float, "bool": bool, "len": len, "array": np.asarray}
    conversions |= {"getitem": lambda x, key: x[key], "call": lambda x, *rest: x(*rest)}
    return with_methods(**{name: corrupting(convert) for name, convert in conversions.items()})


def changes_value(value, choice, call_args):
    """Convert to the right value the first time, and to a wrong one after that."""
    answers = itertools.chain([value], itertools.repeat(pick(INTEGERS, choice)))
    return with_methods(
        index=lambda _: next(answers), array=lambda *_, **__: np.asarray(next(answers))
    )


def breaks_protocol(value, choice, call_args):
    number, real = pick(INTEGERS, choice), np.arange(3.0)
    makers = [
        lambda: with_methods(index=number),
        lambda: with_methods(index="text", float="text", bool="text", len="text"),
        lambda: with_methods(index=fail, float=fail, bool=fail, len=fail, iter=fail, repr=fail),
        lambda: with_methods(int, 1, index=number, int=number, repr=fail, str=fail),
        lambda: with_methods(np.int64, 1, index=fail, int=fail),
        lambda: with_methods(float, 1.0, float=math.nan),
        lambda: with_methods(str, "sum", eq=fail, hash=0, str=fail),
        lambda: with_methods(tuple, (1, 2), len=2**40, getitem=fail),
        lambda: with_methods(list, [1, 2], len=0),
        lambda: with_methods(len=2**62, getitem=1.0),
        lambda: with_methods(len=3, getitem=lambda _, index: [1.0][index]),
        lambda: with_methods(len=-1, getitem=fail),
        lambda: with_methods(array=None),
        lambda: with_methods(array=lambda self, *_, **__: self),
        lambda: with_methods(array=lambda self, *_, **__: np.asarray(self)),
        lambda: with_methods(array=real, len=2**40),
        lambda: with_methods(getattr=fail),
        lambda: with_methods(dlpack=None, dlpack_device=(1, 0)),
        lambda: with_methods(dlpack=datetime.datetime_CAPI, dlpack_device=(1, 0)),
        lambda: with_methods(dlpack=real.__dlpack__(), dlpack_device=(2**40, -1)),
        lambda: with_methods(
            dlpack=lambda *_, **options: value.__dlpack__(**options), dlpack_device=(1, 0)
        ),
        lambda: with_methods(dlpack=used_capsule(), dlpack_device=(1, 0)),
        lambda: with_methods(buffer=memoryview(b"odd")),
        lambda: type("Hostile", (), {"__class__": gs.Array, "shape": (3,), "ndim": 1})(),
        lambda: type("Hostile", (), {"__class__": np.ndarray, "dtype": real.dtype})(),
        lambda: type("Hostile", (), {"__array_interface__": {"shape": (9,), "typestr": "<f0"}})(),
    ]
    return pick(makers, choice)()


def used_capsule():
    capsule = np.arange(3.0).__dlpack__()
    np.from_dlpack(with_methods(dlpack=capsule, dlpack_device=(1, 0)))
    return capsule


def buffer(value, choice, call_args):
    released = memoryview(b"12345678")
    released.release()
    unaligned = memoryview(bytearray(25))[1:].cast("d")
    swapped = (ctypes.c_double.__ctype_be__ * 3)(1, 2, 3)
    return pick(
        [b"", b"\xff" * 8, released, unaligned, unaligned[::-2], swapped, array.array("q")], choice
    )


def bad_nesting(value, choice, call_args):
    loop = []
    loop.append(loop)
    deep = functools.reduce(lambda inner, _: [inner], range(pick([64, 65, 5000], choice)), 1.0)
    return pick([loop, deep, [[1], [1, 2]], [value, None], (value,) * 65, {0: value}, [[]]], choice)


def huge_numpy(value, choice, call_args):
    shapes = [shape for shape in SHAPES if math.prod(filter(None, shape)) < 2**59]
    shapes.remove((2,) * 40)  # NumPy would print all of it, and not see Ctrl-C
    return np.broadcast_to(
        np.ones((), pick(["f8", "i8", "?"], choice // len(shapes))), pick(shapes, choice)
    )


def huge_array(value, choice, call_args):
    one = gs.ones((), value.dtype if type(value) is gs.Array else "f8")
    return gs.broadcast_to(one, pick(SHAPES, choice))


def uninitialised(value, choice, call_args):
    kind = pick(CLASSES, choice)
    return kind.__new__(kind)


def lent(value, choice, call_args):
    a = value if type(value) is gs.Array else gs.ones(3)
    _core.lend(a, call_args)
    return a


def other_argument(value, choice, call_args):
    return pick([part for _, part in walk_arguments(call_args)], choice)


OBJECTS = [None, True, ..., NotImplemented, 1j, Decimal("sNaN"), Fraction(1, 3), object(), gs.Array]
OBJECTS += [len, (), [], {}, set(), range(2**62), slice(None, None, -(2**63)), slice(2**70, "a")]
OBJECTS += [
    np.float16(1),
    np.uint64(2**64 - 1),
    np.timedelta64(1),
    np.datetime64("NaT"),
    np.void(3),
]
OBJECTS += [np.dtype("f8,f8"), np.dtype(">f8"), np.ma.masked, pd.NA, datetime.datetime_CAPI]
OBJECTS += [_core.cpu_device(), sparse.coo_array((2**40, 2**40)), (None,) * 64, (..., ...)]

ANY_TYPE = {
    "integer": one_of(INTEGERS),
    "real": one_of(REALS),
    "word": one_of(WORDS),
    "shape": one_of(SHAPES),
    "object": one_of(OBJECTS),
    **{
        f.__name__: f
        for f in (
            breaks_protocol,
            changes_value,
            corrupts_others,
            buffer,
            bad_nesting,
            uninitialised,
            lent,
        )
    },
    **{f.__name__: f for f in (huge_numpy, huge_array, other_argument)},
}


def one_extreme(values, choice, call_args):
    """One element is extreme."""
    values = values.copy()
    for index in (
        {choice % values.size, choice * 7 % values.size} if choice % 5 == 0 else [choice // 3]
    ):
        extreme = pick(REALS if values.dtype.kind == "f" else INTEGERS, choice * 5)
        values.flat[index % values.size] = np.array(extreme).astype(values.dtype)
    return values


def all_extreme(values, choice, call_args):
    return np.full_like(values, pick(REALS, choice))


def scaled(values, choice, call_args):
    return (values * pick(REALS, choice)).astype(values.dtype)


def resized(values, choice, call_args):
    """One axis, or all, has another length."""
    shape, axis = list(values.shape), choice % (values.ndim + 1)
    for index in range(values.ndim) if axis == values.ndim else [axis]:
        shape[index] = pick(
            [0, 1, 2, shape[index] - 1, shape[index] + 1, 33], choice // (values.ndim + 1)
        )
    return np.resize(values, shape)


def reshaped(values, choice, call_args):
    shapes = [(-1,), (1, -1), (-1, 1), (1, *values.shape), (1,) * (64 - values.ndim) + values.shape]
    return values.reshape(pick(shapes, choice))


def stretched(values, choice, call_args):
    """One axis, or a new one, is huge."""
    shape, axis = [1, *values.shape], choice % (values.ndim + 1)
    first = values[None][(slice(None),) * axis + (slice(1),)]
    shape[axis] = pick(HUGE, choice // (values.ndim + 1))
    spread = (gs if type(values) is gs.Array else np).broadcast_to(first, shape)
    return spread[0] if axis else spread


def strided(values, choice, call_args):
    """The strides are zero, negative, overlapping or no multiple of the element's size."""
    size, rng = values.itemsize, np.random.default_rng(choice)
    steps = rng.choice([0, size, -size, 2 * size, -3 * size, 1, -1, size + 1], values.ndim)
    if values.dtype.kind == "U":  # NumPy itself fails on bytes that are no characters
        steps -= steps % size
    steps = [
        2**63 - 1 if n == 1 else int(step) for n, step in zip(values.shape, steps, strict=True)
    ]
    margin = 4 * sum(values.shape) + 1
    return as_strided(np.resize(values, 2 * margin)[margin:], values.shape, steps)


def other_layout(values, choice, call_args):
    """The same numbers, in another memory layout."""
    unaligned = np.zeros(values.nbytes + 1, "u1")[1:].view(values.dtype).reshape(values.shape)
    unaligned[...] = values
    swapped = values.astype(values.dtype.newbyteorder())
    layouts = [unaligned, swapped, np.flip(np.flip(values).copy()), np.asfortranarray(values)]
    return pick([*layouts, np.broadcast_to(values, values.shape)], choice)


def wrapped(values, choice, call_args):
    def subclass(length, **members):
        return values.view(type("Hostile", (np.ndarray,), {"__len__": lambda _: length, **members}))

    makers = [values.tolist, lambda: np.ma.masked_greater(values, 0), lambda: gs.asarray(values)]
    makers += [lambda: pd.DataFrame(values), lambda: memoryview(values), lambda: subclass(0)]
    makers += [lambda: subclass(2**32), lambda: subclass(2**63 - len(values))]
    makers += [lambda: subclass(len(values), __class__=gs.Array)]
    return pick(makers, choice)()


def retyped(values, choice, call_args):
    return values.astype(pick(STORED if type(values) is gs.Array else DTYPES, choice))


def odd_bools(values, choice, call_args):
    return np.full(values.shape, pick([2, 128, 255], choice), "u1").view(bool)


def odd_view(a, choice, call_args):
    """A writable view whose strides are negative, zero or overlapping."""
    rng = np.random.default_rng(choice)
    steps = rng.choice([0, 1, -1, 2, -3], a.ndim).tolist()
    steps = [2**59 if n == 1 else step for n, step in zip(a.shape, steps, strict=True)]
    margin = 3 * sum(a.shape) + 1
    middle = gs.asarray(np.resize(a.numpy(), 2 * margin))[margin:]
    return _core.view(middle, a.shape, tuple(step * a.itemsize for step in steps))


def through_host(mutation):
    return lambda a, choice, call_args: gs.asarray(mutation(a.numpy(), choice, call_args))


class TemporaryItems(Sequence):
    """A sequence whose items are new objects, which live only while the caller holds them."""

    def __init__(self, items):
        self.items = items

    def __len__(self):
        return len(self.items)

    def __getitem__(self, index):
        item = self.items[index]
        return (
            item.copy()
            if type(item) is np.ndarray
            else functools.partial(item)
            if callable(item)
            else item
        )


def wrong_sequence(items, choice, call_args):
    kind = type(items)
    ways = [items[:-1], items[1:], items + items[-1:], items[::-1], items * 70, kind()]
    return pick([*ways, list(items), tuple(items), iter(items), TemporaryItems(items)], choice)


def wrong_keys(entries, choice, call_args):
    dropped = pick(list(entries), choice // 3)
    rest = {key: value for key, value in entries.items() if key != dropped}
    names = ["trials", "exposure", "offset", "weights", "freq_weights", 0]
    return pick([rest, entries | {pick(names, choice // 3): entries[dropped]}, {}], choice)


def bad_callback(function, choice, call_args):
    """A callback whose results are spoiled, from its first call or from a later one."""
    spoilers = [fail, lambda _: None, lambda _: [], lambda replies: replies * 3, itertools.cycle]
    spoilers += [
        lambda replies: (corrupt(call_args, choice), replies)[1],
        lambda replies: map(fail, replies),
    ]
    spoilers += [
        lambda replies, spoil=spoil: [spoil(reply, choice, call_args) for reply in replies]
        for spoil in (one_extreme, all_extreme, scaled, resized, other_layout, strided)
    ]
    calls = itertools.count()

    def spoiled(*arguments):
        replies = function(*arguments)
        return (
            pick(spoilers, choice)(replies) if next(calls) >= choice // len(spoilers) else replies
        )

    return spoiled


def bad_attribute(instance, choice, call_args):
    """An object of a subclass, with an attribute deleted or swapped for another."""
    other = object.__new__(type("Hostile", (type(instance),), {}))
    vars(other).update(vars(instance))
    name = pick(list(vars(instance)), choice)
    vars(other)[name] = pick(list(vars(instance).values()), choice // 3)
    if choice % 2:
        del vars(other)[name]
    return other


_OF_ELEMENTS = [one_extreme, all_extreme, scaled, resized, odd_bools]
_OF_SHAPES = {f.__name__: f for f in (reshaped, stretched, retyped)}
_SMALL_STEPS = {
    "off_by_a_little": lambda value, choice, call_args: value + pick([-1, 1, -2, 2, 5, 11], choice)
}
_BY_TYPE = {
    np.ndarray: {f.__name__: f for f in (*_OF_ELEMENTS, strided, other_layout, wrapped)}
    | _OF_SHAPES,
    gs.Array: {f"device_{f.__name__}": through_host(f) for f in _OF_ELEMENTS}
    | {"odd_view": odd_view, "huge_array": huge_array, **_OF_SHAPES},
    bool: {"flipped": lambda value, choice, call_args: not value},
    int: {"integer": ANY_TYPE["integer"], **_SMALL_STEPS},
    float: {"real": ANY_TYPE["real"]},
    str: {"dtype": one_of(DTYPES), "word": ANY_TYPE["word"]},
    tuple: {"wrong_sequence": wrong_sequence, "shape": ANY_TYPE["shape"]},
    list: {"wrong_sequence": wrong_sequence},
    dict: {"wrong_keys": wrong_keys},
    type(fail): {"bad_callback": bad_callback},
    **{kind: {"bad_attribute": bad_attribute} for kind in CLASSES[:7]},
}
MUTATIONS = functools.reduce(dict.__or__, _BY_TYPE.values(), ANY_TYPE)


def suited_to(value):
    """Name the mutations for a value's type. Most keep the type, and so pass the first checks."""
    return list(_BY_TYPE.get(type(value), ANY_TYPE))
