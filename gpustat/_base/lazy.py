"""What is made or imported at first use, in a way that threads and forks can bear."""

import functools
import importlib
import os
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Self, TypeVar, overload

_Value = TypeVar("_Value")

_IMPORTED_LATE = ("formulaic", "gpustat", "pandas", "scipy", "tqdm")
_PATIENCE_SECONDS = 30  # the importing thread might be waiting for the one that forks
_IMPORTING = (0, None)  # a key of _turns that no object has

_turns: dict[tuple[int, str | None], threading.RLock] = {}


class cached_property(functools.cached_property[_Value]):
    """Computes once for each object, while other threads that ask for the same value wait.

    Python 3.11's own has one lock for all the objects of a class, which a forked child may inherit
    locked. Later ones have none, so that each thread would pack its own copy of a model.
    """

    @overload
    def __get__(self, instance: None, owner: Any = None) -> Self: ...
    @overload
    def __get__(self, instance: object, owner: Any = None) -> _Value: ...
    def __get__(self, instance: Any, owner: Any = None) -> Any:
        if instance is None:
            return self
        known, key = vars(instance), (id(instance), self.attrname)
        with _turns.setdefault(key, threading.RLock()):
            try:
                if self.attrname not in known:
                    known.setdefault(self.attrname, self.func(instance))
            finally:
                _turns.pop(key, None)
        return known[self.attrname]


def sheltered(load: Callable[[], _Value]) -> _Value:
    """Import where Ctrl-C cannot leave a package half imported and later calls broken."""
    main = threading.main_thread()
    if threading.current_thread() is not main or not main.is_alive():
        return load()
    with ThreadPoolExecutor(1) as importer:
        return importer.submit(load).result()


def _import_in_turn(name: str) -> Any:
    """Import packages before their modules, one thread at a time.

    Two threads that enter a package by different modules can each wait for the other's. Python
    then gives one of them a half-made module.
    """
    with _turns.setdefault(_IMPORTING, threading.RLock()):
        if package := name.rpartition(".")[0]:
            _import_in_turn(package)
        return importlib.import_module(name)


def imported(name: str) -> Any:
    """Give a module, whose first import is `sheltered`."""
    if name in sys.modules:
        return importlib.import_module(name)
    return sheltered(functools.partial(_import_in_turn, name))


def _import_locks() -> dict[str, Any]:
    """Give CPython's weak references to its modules' locks, which no public name shows."""
    return getattr(getattr(importlib, "_bootstrap", None), "_module_locks", {})


def _imports_elsewhere() -> list[str]:
    """Name the modules that other threads are importing."""
    return [
        name
        for name, lock in _import_locks().copy().items()
        if getattr(lock(), "owner", None) not in (None, threading.get_ident())
    ]


def _await_imports() -> None:
    """Let another thread finish an import that the child could neither finish nor do without."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while time.monotonic() < deadline and any(
        name.partition(".")[0] in _IMPORTED_LATE for name in _imports_elsewhere()
    ):
        time.sleep(0.01)


def _forget_other_threads() -> None:
    _turns.clear()
    for name in _imports_elsewhere():  # one that began too late to be awaited fails, not hangs
        _import_locks().pop(name, None)


if hasattr(os, "register_at_fork"):
    # Its hook takes a lock that imports need, so it must be registered first, to run after this.
    importlib.import_module("logging")
    os.register_at_fork(before=_await_imports, after_in_child=_forget_other_threads)
