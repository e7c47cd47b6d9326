"""What fits and posteriors share: access to their model, their device, and saving."""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Protocol, cast

import numpy as np

from gpustat._core import Device
from gpustat._device import selection
from gpustat._glm import prediction_data, stored
from gpustat._glm.fit_result import FitResult
from gpustat._glm.predictor import PredictionData, Predictor
from gpustat._glm.rows import Rows
from gpustat._glm.types import BoolArray
from gpustat._io import files, migrations

if TYPE_CHECKING:
    from gpustat._core import GLMCore


class TrainingData(Protocol):
    """What a result may ask of its model, local or distributed. See `Model` for the meanings."""

    nobs: int
    dtype: np.dtype[Any]

    @property
    def _core(self) -> GLMCore: ...

    def _null_deviance(self, result: FitResult) -> float: ...


class LocalTrainingData(TrainingData, Protocol):
    """What a result may also ask of a model whose rows are in this process. See `GLM`."""

    _rows: Rows

    def _look_up_column(self, value: object, argument: str) -> object: ...

    def _rows_with_weight(self) -> BoolArray: ...


class Result(ABC):
    """The base of `GLMFit`, `GLMMFit` and the posteriors."""

    _kind: str  # names the kind of result in a saved file

    def __init__(self, predictor: Predictor, device_spec: str, model: TrainingData | None) -> None:
        self._predictor, self._device_spec, self._model = predictor, device_spec, model
        self.names, family = list(predictor.names), predictor.family
        self.family, self.link, self.classes = family.name, family.link, list(family.classes)

    __setstate__ = migrations.set_state

    @property
    def model(self) -> Any:
        """The `GLM`, or the distributed GLM, that this result came from.

        Raises ValueError for a result from `gpustat.load`, and for an unpickled result of a
        distributed model.
        """
        return self._require_model("model")

    @property
    def device(self) -> Device:
        """The device on which this was computed, or the CPU if this process has no such device."""
        return selection.device_or_cpu(self._device_spec)

    def _require_model(self, purpose: str) -> TrainingData:
        """Return the model. `purpose` names, for the error, what the user asked for."""
        if self._model is None:
            raise ValueError(
                f"{purpose} needs the training rows, which a result from gpustat.load does not "
                "have, nor a pickled one of a distributed model; it can still predict for new data"
            )
        return self._model

    def _require_local_model(self, purpose: str) -> LocalTrainingData:
        """Return the model. A distributed result calls this only on workers, for one shard."""
        return cast(LocalTrainingData, self._require_model(purpose))

    def _prediction_data(
        self, new: object, needed: Sequence[str], new_levels: str = "raise", **row_arguments: object
    ) -> PredictionData:
        """Read the arguments of `predict`. `needed` names the row data that the prediction uses."""
        passed = {name: value for name, value in row_arguments.items() if value is not None}
        if "weights" in passed and "weights" not in needed:
            raise ValueError(
                "weights are used only for the spread of new outcomes, in a family that has a "
                "dispersion"
            )
        if new is not None:
            return self._new_data(new, needed, new_levels, passed)
        model = self._require_local_model("predict without new")
        passed = {name: model._look_up_column(value, name) for name, value in passed.items()}
        return prediction_data.from_training(self._predictor, model, passed, self._device_spec)

    def _new_data(
        self, new: object, needed: Sequence[str], new_levels: str, passed: Mapping[str, object]
    ) -> PredictionData:
        predictor, device_spec = self._predictor, self._device_spec
        if new_levels == "raise" or not predictor.design:
            return prediction_data.from_new(predictor, new, passed, needed, device_spec)
        from gpustat._glm.new_levels import SubstitutingDesign

        design = SubstitutingDesign.of(predictor.design)
        predictor = replace(predictor, design=design)
        data = prediction_data.from_new(predictor, new, passed, needed, device_spec)
        return design.with_nan(data, predictor.family) if new_levels == "nan" else data

    @abstractmethod
    def _content(self) -> dict[str, Any]:
        """Return the values that a saved file holds for this kind of result."""

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write this result to a small file, which `gpustat.load` opens on any machine.

        The file holds no training rows. The loaded result can predict for new rows, but it has no
        residuals or other results for the training rows. A mixed model's file does describe
        every level, and so reveals much about the rows of a small one.

        Parameters
        ----------
        path : str or path-like
            The file to write. An existing file is replaced whole, or not at all.

        Examples
        --------
        >>> import pathlib, tempfile
        >>> data = pd.DataFrame({"dose": [0, 1, 2, 3, 4, 5], "count": [2, 3, 6, 7, 12, 20]})
        >>> fit = gs.GLM.from_formula("count ~ dose", data, "poisson").fit()
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     path = pathlib.Path(folder, "fit.gpustat")
        ...     fit.save(path)
        ...     loaded = gs.load(path)
        >>> loaded.predict({"dose": [6]}).round(1).tolist()
        [30.7]
        """
        predictor = stored.flatten(self._predictor)
        content = {"device": self._device_spec, "predictor": predictor, "result": self._content()}
        files.write(path, self._kind, content)
