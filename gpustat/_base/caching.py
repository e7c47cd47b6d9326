"""A cached property that threads and forked children can share."""

import functools
import os
import threading
from typing import Any, Self, TypeVar, overload

_Value = TypeVar("_Value")

_locks: dict[tuple[int, str | None], threading.RLock] = {}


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
        attributes, key = vars(instance), (id(instance), self.attrname)
        with _locks.setdefault(key, threading.RLock()):
            try:
                if self.attrname not in attributes:
                    attributes.setdefault(self.attrname, self.func(instance))
            finally:
                _locks.pop(key, None)
        return attributes[self.attrname]


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_locks.clear)  # their owners do not exist in the child
