"""Checkpoints: the files from which a sampler resumes after its process has ended."""

import os
import time
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpustat._base.warnings import warn
from gpustat._input import arguments
from gpustat._io import checkpoint_file, files
from gpustat._io.checkpoint_file import CheckpointFile, Contents, Rows, Table

SAMPLERS = {
    "glm_checkpoint": "GLM.sample",
    "glmm_checkpoint": "GLMM.sample",
    "car_checkpoint": "CAR.sample",
}

_MIN_SECONDS = 2.0  # between two writes
_MAX_WRITING_FRACTION = 0.05  # of a run's time that goes on writing

Migration = Callable[[Mapping[str, Any], Mapping[str, Any]], Mapping[str, Any]]


@dataclass(frozen=True)
class Near:
    """Numbers that a file must match only within a tolerance, as machines round differently."""

    values: NDArray[np.float64]
    tolerance: NDArray[np.float64]


def _agree(saved: Any, current: Any) -> bool:
    if not isinstance(current, Near):
        return bool(saved == current)
    with np.errstate(all="ignore"):
        return (
            saved.shape == current.values.shape
            and not (np.abs(saved - current.values) > current.tolerance).any()
        )


def _require_same(name: str, saved: object, current: object) -> None:
    if saved != current:
        raise files.RefusedError(
            f"its run has {name}={saved!r}, and this one has {name}={current!r}; "
            "pass the same, or another path"
        )


class Progress(NamedTuple):
    """How far a run had got."""

    state: dict[str, Any]  # with the constants
    rows: Rows


def _read_archive(path: Path) -> Contents:
    """Read a checkpoint of version 1, whose draws are part of its state, or a saved result."""
    kind, content = files.read(path)
    last = {"sampler": content.get("state"), "finished": content.get("finished")}
    return Contents(kind, content | {"constants": {}}, last, {})


class Checkpoint:
    """A run's file, which need not exist yet. With no path, it holds nothing and writes nothing.

    Parameters
    ----------
    path, kind
        The file, and a key of `SAMPLERS`.
    model, settings
        A function that describes the model, and a description of the run. A file must agree with
        each entry of both, and the error for an entry that differs quotes its key.
    seed
        The caller's seed. If it is None, the file's seed is used, or else a new one.
    migrate
        Takes the caller's description of the model and the file's. Returns the caller's
        description as the release that wrote the file would have made it.

    Attributes
    ----------
    progress : Progress or None
        The sampler's state and rows in the file, or None if there was no file to resume from.
    saved_model : dict or None
        The model's description in the file, or None likewise.
    """

    def __init__(
        self,
        path: str | os.PathLike[str] | None,
        kind: str,
        model: Callable[[], Mapping[str, Any]],
        settings: Mapping[str, Any],
        seed: int | None,
        migrate: Migration | None = None,
    ) -> None:
        self.seed = arguments.seed(seed)
        self.progress: Progress | None = None
        self.saved_model: dict[str, Any] | None = None
        self._migrate = migrate
        self._kind, self._next_write, self._is_finished = kind, 0.0, False
        if path is None:
            self._path = None
            return
        if not isinstance(path, str | os.PathLike):
            raise TypeError(f"checkpoint must be the path of a file, not {path!r}")
        self._path = files.absolute_path(path)
        if not self._path.parent.is_dir():
            raise FileNotFoundError(f"the checkpoint's folder, {self._path.parent}, does not exist")
        self._model, self._settings = model(), dict(settings)
        self._file = CheckpointFile(self._path)
        if self._path.exists() and (self._path.stat().st_size or not self._path.is_file()):
            with self.reading():
                self._open(self._path, seed is None)
        files.remove_partials(self._path)

    def reading(self) -> AbstractContextManager[None]:
        """Give a context in which errors are blamed on the file, for code that reads `progress`."""
        return files.explaining_errors(
            f"cannot resume from {str(self._path)!r}, which is left as it is"
        )

    def _open(self, path: Path, uses_saved_seed: bool) -> None:
        is_archive = not checkpoint_file.has_this_format(path)
        kind, content, last, rows = _read_archive(path) if is_archive else self._file.read()
        if kind != self._kind:
            what = f"a checkpoint of {SAMPLERS[kind]}" if kind in SAMPLERS else "a saved result"
            raise files.RefusedError(f"it is {what}, not a checkpoint of {SAMPLERS[self._kind]}")
        # The settings come first, as a mixed model's description depends on them.
        for name, current in self._settings.items():
            _require_same(name, content["settings"][name], current)
        self.saved_model = saved_model = content["model"]
        if self._migrate is not None:
            self._model = self._migrate(self._model, saved_model)
        for name, current in self._model.items():
            if not _agree(saved_model[name], current):
                raise another_model(f"its {name}")
        self.seed = content["seed"] if uses_saved_seed else self.seed
        _require_same("seed", content["seed"], self.seed)
        self.progress = Progress(content["constants"] | last["sampler"], rows)
        self._is_finished = last["finished"]

    def _description(self, constants: Mapping[str, Any]) -> dict[str, Any]:
        model = {
            name: current.values if isinstance(current, Near) else current
            for name, current in self._model.items()
        }
        return {
            "model": model,
            "settings": self._settings,
            "seed": self.seed,
            "constants": constants,
        }

    def keep(
        self,
        state: Callable[[], Mapping[str, Any]],
        tables: Callable[[], Mapping[str, Table]],
        is_last: bool,
        constants: Callable[[], Mapping[str, Any]] = dict,
    ) -> None:
        """Save a run on the first and last calls, and now and then in between.

        Each write replaces the `state`, and adds the new rows of the `tables`. The `constants` are
        the part of the state that never changes, and are written once.
        """
        started = time.monotonic()
        if self._path is None or self._is_finished or (started < self._next_write and not is_last):
            return
        last = {"sampler": state(), "finished": is_last}
        try:
            self._file.write(
                self._kind, lambda: self._description(constants()), last, tables(), is_last
            )
        except OSError as error:
            if not is_last:
                raise
            warn(f"the run is complete, but its checkpoint is not: {error}", UserWarning)
        self._next_write = started + max(
            _MIN_SECONDS, (time.monotonic() - started) / _MAX_WRITING_FRACTION
        )


def another_model(difference: str) -> files.RefusedError:
    """Make the error for a file that was written for another model."""
    return files.RefusedError(
        f"it is from another model, which differs in {difference}; pass another path"
    )


def read_result(path: str | os.PathLike[str]) -> tuple[str, dict[str, Any]]:
    """Read a saved result as `files.read` does, and refuse a checkpoint."""
    path = files.absolute_path(path)
    is_archive = not checkpoint_file.has_this_format(path)
    kind, content = files.read(path) if is_archive else CheckpointFile(path).read()[:2]
    if kind in SAMPLERS:
        raise files.RefusedError(
            f"it is a checkpoint; pass it as checkpoint= to {SAMPLERS[kind]}, "
            "which finishes the run and gives the posterior"
        )
    return kind, content
