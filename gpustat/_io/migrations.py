"""The table that keeps the pickles of earlier releases opening.

A pickle names each class and function by its module. Public names give their public module, so
they may move freely. Pickles of gpustat 0.1 name private modules, and any pickle may name a private
class. When such a name moves, `MOVED` says where to find it.
"""

import importlib
import sys
from collections.abc import Callable, Sequence
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType

# "old module": "the module that has its names now", or "old module:name": "new module:name".
MOVED = {
    "gpustat._arrays": "gpustat",
    "gpustat._car.neighbour_files": "gpustat.car",
    "gpustat._car.neighbours": "gpustat.car",
    "gpustat._creation": "gpustat",
    "gpustat._devices": "gpustat",
    "gpustat._distributed.recipes": "gpustat._distributed.readers",
    "gpustat._elementwise": "gpustat",
    "gpustat._export:restore_array": "gpustat._array.export:restore_array",
    "gpustat._glm.fitting": "gpustat._glm.estimation",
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
    """Stands in for the modules in `MOVED` that no longer exist. Python asks it last."""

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
