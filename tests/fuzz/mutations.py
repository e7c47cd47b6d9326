"""What is put in place of a valid argument.

A mutation takes the valid value, a small integer that varies it, and all the call's arguments. Its
arrays lie wholly in real memory: NumPy itself crashes on those that do not.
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
from tests.fuzz.calls import places

SALTS = 64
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
VAST = [2**31 - 1025, 2**31, 2**32 + 1, 2**40, 2**55]
SHAPES = [(), (1,), (0,), (0, 0), (1, 1), (0, 3, 3), (3, 0), (1,) * 64, (1,) * 62 + (3, 3)]
SHAPES += [(2**40, 0), (0, 2**40), (2**40, 0, 0), (0, 2**29, 2**29), (2**29, 2**29, 0)]
SHAPES += [(2**62, 2**62, 0), (0, 2**62, 2**62), (2**62, 2**62, 0, 0), (2**63 - 2, 0)]
SHAPES += [(2,) * 40, (2**20, 2**20), (2**28, 2**28), (2**31, 3, 3), (2**55,), (1, 2**55)]
WORDS = ["", "\0", "\ud800", "%s%n%s%n", "\N{SNOWMAN}" * 2000, "y ~ ", "half", "nonsense"]
CLASSES = [gs.GLM, gs.GLMFit, gs.Posterior, gs.CAR, gs.CARPosterior, gs.car.Structure]
CLASSES += [gs.car.Neighbours, gs.priors.Gamma, gs.priors.Normal, pd.DataFrame, pd.Series]
CLASSES += [sparse.csr_array, np.random.Generator, np.ma.MaskedArray]


def pick(choices, salt):
    return choices[salt % len(choices)]


def one_of(choices):
    assert len(choices) <= SALTS
    return lambda value, salt, given: pick(choices, salt)


def fail(*arguments, **keywords):
    raise ZeroDivisionError("from a hostile object")


def having(base=object, /, *arguments, **methods):
    """Make an instance of a subclass, whose special methods give those values or are those."""
    members = {
        f"__{name}__": does if callable(does) else lambda *_, does=does, **__: does
        for name, does in methods.items()
    }
    return type("Hostile", (base,), members)(*arguments)


def meddle(given, salt):
    """Change the other arguments, as a callback can while they are being read."""
    for _, part in list(places(given)):
        with contextlib.suppress(Exception):
            if type(part) in (list, dict):
                part.clear()
            elif type(part) is gs.Array:
                _core.lend(part, given) if salt % 2 else part.fill(-(2**31))
            elif type(part) is np.ndarray and salt % 3 == 0:
                part.fill(2**31 - 1)
            elif type(part) is np.ndarray:
                setattr(part, *pick([("shape", (1, -1, 1)), ("dtype", np.uint8)], salt))


def meddler(value, salt, given):
    """Stands for the value under every protocol, and meddles whenever it is asked."""

    def does(convert):
        return lambda self, *rest, **_: (meddle(given, salt), convert(value, *rest))[1]

    conversions = {"index": int, "float": float, "bool": bool, "len": len, "array": np.asarray}
    conversions |= {"getitem": lambda own, at: own[at], "call": lambda own, *rest: own(*rest)}
    return having(**{name: does(convert) for name, convert in conversions.items()})


def fickle(value, salt, given):
    """Right when first asked, and then wrong."""
    answers = itertools.chain([value], itertools.repeat(pick(INTEGERS, salt)))
    return having(index=lambda _: next(answers), array=lambda *_, **__: np.asarray(next(answers)))


def liar(value, salt, given):
    number, real = pick(INTEGERS, salt), np.arange(3.0)
    makers = [
        lambda: having(index=number),
        lambda: having(index="text", float="text", bool="text", len="text"),
        lambda: having(index=fail, float=fail, bool=fail, len=fail, iter=fail, repr=fail),
        lambda: having(int, 1, index=number, int=number, repr=fail, str=fail),
        lambda: having(np.int64, 1, index=fail, int=fail),
        lambda: having(float, 1.0, float=math.nan),
        lambda: having(str, "sum", eq=fail, hash=0, str=fail),
        lambda: having(tuple, (1, 2), len=2**40, getitem=fail),
        lambda: having(list, [1, 2], len=0),
        lambda: having(len=2**62, getitem=1.0),
        lambda: having(len=3, getitem=lambda _, at: [1.0][at]),
        lambda: having(len=-1, getitem=fail),
        lambda: having(array=None),
        lambda: having(array=lambda self, *_, **__: self),
        lambda: having(array=lambda self, *_, **__: np.asarray(self)),
        lambda: having(array=real, len=2**40),
        lambda: having(getattr=fail),
        lambda: having(dlpack=None, dlpack_device=(1, 0)),
        lambda: having(dlpack=datetime.datetime_CAPI, dlpack_device=(1, 0)),
        lambda: having(dlpack=real.__dlpack__(), dlpack_device=(2**40, -1)),
        lambda: having(dlpack=lambda *_, **own: value.__dlpack__(**own), dlpack_device=(1, 0)),
        lambda: having(dlpack=used_capsule(), dlpack_device=(1, 0)),
        lambda: having(buffer=memoryview(b"odd")),
        lambda: type("Hostile", (), {"__class__": gs.Array, "shape": (3,), "ndim": 1})(),
        lambda: type("Hostile", (), {"__class__": np.ndarray, "dtype": real.dtype})(),
        lambda: type("Hostile", (), {"__array_interface__": {"shape": (9,), "typestr": "<f0"}})(),
    ]
    return pick(makers, salt)()


def used_capsule():
    capsule = np.arange(3.0).__dlpack__()
    np.from_dlpack(having(dlpack=capsule, dlpack_device=(1, 0)))
    return capsule


def buffer(value, salt, given):
    released = memoryview(b"12345678")
    released.release()
    unaligned = memoryview(bytearray(25))[1:].cast("d")
    swapped = (ctypes.c_double.__ctype_be__ * 3)(1, 2, 3)
    return pick(
        [b"", b"\xff" * 8, released, unaligned, unaligned[::-2], swapped, array.array("q")], salt
    )


def tangle(value, salt, given):
    loop = []
    loop.append(loop)
    deep = functools.reduce(lambda inner, _: [inner], range(pick([64, 65, 5000], salt)), 1.0)
    return pick([loop, deep, [[1], [1, 2]], [value, None], (value,) * 65, {0: value}, [[]]], salt)


def vast_host(value, salt, given):
    shapes = [shape for shape in SHAPES if math.prod(filter(None, shape)) < 2**59]
    shapes.remove((2,) * 40)  # NumPy would print all of it, and not see Ctrl-C
    return np.broadcast_to(
        np.ones((), pick(["f8", "i8", "?"], salt // len(shapes))), pick(shapes, salt)
    )


def vast_array(value, salt, given):
    one = gs.ones((), value.dtype if type(value) is gs.Array else "f8")
    return gs.broadcast_to(one, pick(SHAPES, salt))


def half_built(value, salt, given):
    kind = pick(CLASSES, salt)
    return kind.__new__(kind)


def lent(value, salt, given):
    own = value if type(value) is gs.Array else gs.ones(3)
    _core.lend(own, given)
    return own


def other_argument(value, salt, given):
    return pick([part for _, part in places(given)], salt)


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

STRANGERS = {
    "integer": one_of(INTEGERS),
    "real": one_of(REALS),
    "word": one_of(WORDS),
    "shape": one_of(SHAPES),
    "object": one_of(OBJECTS),
    **{f.__name__: f for f in (liar, fickle, meddler, buffer, tangle, half_built, lent)},
    **{f.__name__: f for f in (vast_host, vast_array, other_argument)},
}


def poked(values, salt, given):
    """One element is extreme."""
    values = values.copy()
    for at in {salt % values.size, salt * 7 % values.size} if salt % 5 == 0 else [salt // 3]:
        extreme = pick(REALS if values.dtype.kind == "f" else INTEGERS, salt * 5)
        values.flat[at % values.size] = np.array(extreme).astype(values.dtype)
    return values


def flooded(values, salt, given):
    return np.full_like(values, pick(REALS, salt))


def scaled(values, salt, given):
    return (values * pick(REALS, salt)).astype(values.dtype)


def resized(values, salt, given):
    """One axis, or all, has another length."""
    shape, axis = list(values.shape), salt % (values.ndim + 1)
    for at in range(values.ndim) if axis == values.ndim else [axis]:
        shape[at] = pick([0, 1, 2, shape[at] - 1, shape[at] + 1, 33], salt // (values.ndim + 1))
    return np.resize(values, shape)


def reshaped(values, salt, given):
    shapes = [(-1,), (1, -1), (-1, 1), (1, *values.shape), (1,) * (64 - values.ndim) + values.shape]
    return values.reshape(pick(shapes, salt))


def stretched(values, salt, given):
    """One axis, or a new one, is vast."""
    shape, axis = [1, *values.shape], salt % (values.ndim + 1)
    first = values[None][(slice(None),) * axis + (slice(1),)]
    shape[axis] = pick(VAST, salt // (values.ndim + 1))
    spread = (gs if type(values) is gs.Array else np).broadcast_to(first, shape)
    return spread[0] if axis else spread


def strided(values, salt, given):
    """The strides are zero, negative, overlapping or no multiple of the element's size."""
    size, rng = values.itemsize, np.random.default_rng(salt)
    steps = rng.choice([0, size, -size, 2 * size, -3 * size, 1, -1, size + 1], values.ndim)
    if values.dtype.kind == "U":  # NumPy itself fails on bytes that are no characters
        steps -= steps % size
    steps = [
        2**63 - 1 if n == 1 else int(step) for n, step in zip(values.shape, steps, strict=True)
    ]
    reach = 4 * sum(values.shape) + 1
    return as_strided(np.resize(values, 2 * reach)[reach:], values.shape, steps)


def relaid(values, salt, given):
    """The same numbers, laid out otherwise."""
    unaligned = np.zeros(values.nbytes + 1, "u1")[1:].view(values.dtype).reshape(values.shape)
    unaligned[...] = values
    swapped = values.astype(values.dtype.newbyteorder())
    layouts = [unaligned, swapped, np.flip(np.flip(values).copy()), np.asfortranarray(values)]
    return pick([*layouts, np.broadcast_to(values, values.shape)], salt)


def wrapped(values, salt, given):
    def subclass(length, **members):
        return values.view(type("Hostile", (np.ndarray,), {"__len__": lambda _: length, **members}))

    makers = [values.tolist, lambda: np.ma.masked_greater(values, 0), lambda: gs.asarray(values)]
    makers += [lambda: pd.DataFrame(values), lambda: memoryview(values), lambda: subclass(0)]
    makers += [lambda: subclass(2**32), lambda: subclass(2**63 - len(values))]
    makers += [lambda: subclass(len(values), __class__=gs.Array)]
    return pick(makers, salt)()


def retyped(values, salt, given):
    return values.astype(pick(STORED if type(values) is gs.Array else DTYPES, salt))


def odd_bools(values, salt, given):
    return np.full(values.shape, pick([2, 128, 255], salt), "u1").view(bool)


def viewed(own, salt, given):
    """A view that steps backwards, repeats or overlaps, and may be written to."""
    rng = np.random.default_rng(salt)
    steps = rng.choice([0, 1, -1, 2, -3], own.ndim).tolist()
    steps = [2**59 if n == 1 else step for n, step in zip(own.shape, steps, strict=True)]
    reach = 3 * sum(own.shape) + 1
    middle = gs.asarray(np.resize(own.numpy(), 2 * reach))[reach:]
    return _core.view(middle, own.shape, tuple(step * own.itemsize for step in steps))


def through_host(mutation):
    return lambda own, salt, given: gs.asarray(mutation(own.numpy(), salt, given))


class Conjured(Sequence):
    """Its items are new, and live only while the caller holds them."""

    def __init__(self, items):
        self.items = items

    def __len__(self):
        return len(self.items)

    def __getitem__(self, at):
        item = self.items[at]
        return (
            item.copy()
            if type(item) is np.ndarray
            else functools.partial(item)
            if callable(item)
            else item
        )


def relisted(items, salt, given):
    kind = type(items)
    ways = [items[:-1], items[1:], items + items[-1:], items[::-1], items * 70, kind()]
    return pick([*ways, list(items), tuple(items), iter(items), Conjured(items)], salt)


def rekeyed(entries, salt, given):
    lost = pick(list(entries), salt // 3)
    rest = {key: value for key, value in entries.items() if key != lost}
    names = ["trials", "exposure", "offset", "weights", "freq_weights", 0]
    return pick([rest, entries | {pick(names, salt // 3): entries[lost]}, {}], salt)


def misanswering(function, salt, given):
    """A callback whose results are spoiled, from its first call or from a later one."""
    spoilers = [fail, lambda _: None, lambda _: [], lambda found: found * 3, itertools.cycle]
    spoilers += [lambda found: (meddle(given, salt), found)[1], lambda found: map(fail, found)]
    spoilers += [
        lambda found, spoil=spoil: [spoil(each, salt, given) for each in found]
        for spoil in (poked, flooded, scaled, resized, relaid, strided)
    ]
    calls = itertools.count()

    def spoiled(*arguments):
        found = function(*arguments)
        return pick(spoilers, salt)(found) if next(calls) >= salt // len(spoilers) else found

    return spoiled


def stripped(own, salt, given):
    """An object of a subclass, with an attribute lost or swapped for another."""
    other = object.__new__(type("Hostile", (type(own),), {}))
    vars(other).update(vars(own))
    name = pick(list(vars(own)), salt)
    vars(other)[name] = pick(list(vars(own).values()), salt // 3)
    if salt % 2:
        del vars(other)[name]
    return other


_OF_ELEMENTS = [poked, flooded, scaled, resized, odd_bools]
_OF_SHAPES = {f.__name__: f for f in (reshaped, stretched, retyped)}
_NUDGED = {"nudged": lambda value, salt, given: value + pick([-1, 1, -2, 2, 5, 11], salt)}
_NEAR = {
    np.ndarray: {f.__name__: f for f in (*_OF_ELEMENTS, strided, relaid, wrapped)} | _OF_SHAPES,
    gs.Array: {f"its {f.__name__}": through_host(f) for f in _OF_ELEMENTS}
    | {"viewed": viewed, "vast_array": vast_array, **_OF_SHAPES},
    bool: {"flipped": lambda value, salt, given: not value},
    int: {"integer": STRANGERS["integer"], **_NUDGED},
    float: {"real": STRANGERS["real"]},
    str: {"dtype": one_of(DTYPES), "word": STRANGERS["word"]},
    tuple: {"relisted": relisted, "shape": STRANGERS["shape"]},
    list: {"relisted": relisted},
    dict: {"rekeyed": rekeyed},
    type(fail): {"misanswering": misanswering},
    **{kind: {"stripped": stripped} for kind in CLASSES[:7]},
}
MUTATIONS = functools.reduce(dict.__or__, _NEAR.values(), STRANGERS)


def near(value):
    """Name the mutations that keep a value's type, and so get past the first checks."""
    return list(_NEAR.get(type(value), STRANGERS))
