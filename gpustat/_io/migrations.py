"""The tables that keep the pickles of earlier releases opening.

A pickle names each class and function by its module. Public names are pickled under their public
module, so their definitions may move freely. Pickles of gpustat 0.1 name private modules, and any
pickle may name a private class. When such a name moves, `MOVED` says where to find it.

A pickle also holds an object's attributes by name. When one is renamed, `RENAMED` has its new name,
and the class sets ``__setstate__ = migrations.set_state``.
"""

import importlib
import sys
from collections.abc import Callable, Mapping, Sequence
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

# "old module": "the module that has its names now", or "old module:name": "new module:name".
MOVED = {
    "gpustat._arrays": "gpustat",
    "gpustat._car.neighbour_files": "gpustat.car",
    "gpustat._car.neighbours": "gpustat.car",
    "gpustat._creation": "gpustat",
    "gpustat._devices": "gpustat",
    "gpustat._distributed.recipes:FormulaRecipe": "gpustat._distributed.readers:FormulaReader",
    "gpustat._distributed.recipes:MatrixRecipe": "gpustat._distributed.readers:MatrixReader",
    "gpustat._elementwise": "gpustat",
    "gpustat._export:restore_array": "gpustat._array.export:restore_array",
    "gpustat._glm.fitting:Findings": "gpustat._glm.fit_result:FitResult",
    "gpustat._glm.fitting:Options": "gpustat._glm.fit_options:FitOptions",
    "gpustat._glm.formula:_restore": "gpustat._formula.version1:from_pickle",
    "gpustat._indexing": "gpustat",
    "gpustat._inputs:Table": "gpustat._input.arrays:Table",
    "gpustat._joining": "gpustat",
    "gpustat._loading": "gpustat",
    "gpustat._reductions": "gpustat",
    "gpustat._scans": "gpustat",
    "gpustat._summary": "gpustat",
    "gpustat._views": "gpustat",
    "gpustat._warnings": "gpustat",
}

# "module:class": {"old attribute": "new attribute"}. The module is the class's `__module__` today,
# and the entry applies to its subclasses too.
RENAMED = {
    "gpustat:GLM": {"_is_part": "_is_shard", "_used": "_used_columns"},
    "gpustat:GLMFit": {"_found": "_result"},
    "gpustat._distributed.readers:MatrixReader": {"names": "column_names"},
    "gpustat._glm.data:Data": {"sides": "row_data"},
    "gpustat._glm.fit_result:FitResult": {
        "clusters": "cluster_count",
        "errors": "standard_errors",
        "freedom": "edf",
        "has_level": "has_intercept",
        "notes": "warnings",
        "root": "cov_root",
        "shape_error": "shape_se",
        "witness": "null_vector",
    },
    "gpustat._glm.predictor:Predictor": {"block": "coef_names", "sides": "row_sources"},
    "gpustat._glm.result:Result": {"_own_model": "_model", "_spec": "_device_spec"},
    "gpustat._glm.rows:Rows": {"given": "original_count"},
    "gpustat._glm.tables:Plan": {"named": "row_columns"},
    "gpustat.distributed:GLM": {
        "given": "row_arguments",
        "recipe": "reader",
        "used": "used_columns",
    },
}


def with_current_names(cls: type, state: Mapping[str, Any]) -> dict[str, Any]:
    """Return the saved attributes of an instance of `cls`, under the names that they have today."""
    new_names: dict[str, str] = {}
    for base in cls.__mro__:
        new_names |= RENAMED.get(f"{base.__module__}:{base.__qualname__}", {})
    return {new_names.get(name, name): value for name, value in state.items()}


def set_state(instance: object, state: Mapping[str, Any]) -> None:
    """Set an unpickled object's attributes, under their current names. It may be frozen."""
    vars(instance).update(with_current_names(type(instance), state))


def moved_from(module: str) -> Callable[[str], object]:
    """Make the ``__getattr__`` of a module that has lost a name in `MOVED`."""

    def look_up(name: str) -> object:
        target = MOVED.get(f"{module}:{name}", MOVED.get(module))
        if target is None or name.startswith("__"):
            raise AttributeError(f"module {module!r} has no attribute {name!r}")
        new_module, _, new_name = target.partition(":")
        return getattr(importlib.import_module(new_module), new_name or name)

    return look_up


class _RemovedModules(MetaPathFinder, Loader):
    """Stands in for the modules in `MOVED` that no longer exist. It is Python's last finder."""

    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        is_listed = any(old.partition(":")[0] == fullname for old in MOVED)
        return ModuleSpec(fullname, self) if is_listed else None

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = moved_from(module.__name__)


def install() -> None:
    """Let ``pickle`` import the removed modules."""
    sys.meta_path.append(_RemovedModules())
