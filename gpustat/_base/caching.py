"""A cached property that threads and forked children can share."""

import functools
import os
import threading
from typing import Any, Self, TypeVar, overload

_Value = TypeVar("_Value")

# A lock for each value that is being computed, by its object's id and its property's name.
_locks: dict[tuple[int, str], threading.RLock] = {}


class cached_property(functools.cached_property[_Value]):
    """A property that is computed once for each object, while other threads wait for the value.

    Python 3.11's ``cached_property`` has one lock for all the objects of a class, and a forked
    child may inherit it locked. Later versions have no lock, so each thread would compute its
    own copy of the value, which may be a model's whole X.
    """

    @overload
    def __get__(self, instance: None, owner: type | None = None) -> Self: ...
    @overload
    def __get__(self, instance: object, owner: type | None = None) -> _Value: ...
    def __get__(self, instance: object, owner: type | None = None) -> Any:
        if instance is None:
            return self
        assert self.attrname is not None
        attributes, key = vars(instance), (id(instance), self.attrname)
        with _locks.setdefault(key, threading.RLock()):
            try:
                if self.attrname not in attributes:
                    attributes.setdefault(self.attrname, self.func(instance))
            finally:
                _locks.pop(key, None)
        return attributes[self.attrname]


if hasattr(os, "register_at_fork"):
    # The threads that hold the locks do not exist in the child.
    os.register_at_fork(after_in_child=_locks.clear)
