"""What a fit and a posterior share: their model, their device, and their file."""

import os
from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, Self, cast

from gpustat._core import Device
from gpustat._device import selection
from gpustat._glm import stored
from gpustat._glm.predictor import Cases, Predictor
from gpustat._io import files

if TYPE_CHECKING:
    from gpustat._glm.base import Model
    from gpustat._glm.model import GLM


class Result(ABC):
    """The base of GLMFit and Posterior."""

    _kind: str  # in a file

    def __init__(self, predictor: Predictor, spec: str, model: "Model | None") -> None:
        self._predictor, self._spec, self._own_model = predictor, spec, model
        self.names, family = list(predictor.names), predictor.family
        self.family, self.link, self.classes = family.name, family.link, list(family.classes)

    @property
    def model(self) -> Any:
        """The model that this came from. A result from ``gpustat.load`` has none."""
        return self._model("model")

    @property
    def device(self) -> Device:
        """Where the work ran, or the CPU if this process has no such device."""
        return selection.or_cpu(self._spec)

    def _model(self, purpose: str) -> "Model":
        if self._own_model is None:
            raise ValueError(
                f"{purpose} needs the training rows, which a result from gpustat.load does not "
                "have, nor a pickled one of a distributed model; it can still predict for new data"
            )
        return self._own_model

    def _local(self, purpose: str) -> "GLM":
        """Give the model, where a distributed result has first turned to one partition's."""
        return cast("GLM", self._model(purpose))

    def _cases(self, new: Any, needs: tuple[str, ...], **sides: Any) -> Cases:
        given = {side: obj for side, obj in sides.items() if obj is not None}
        if "weights" in given and "weights" not in needs:
            raise ValueError(
                "weights are used only for the spread of new gaussian or gamma outcomes"
            )
        if new is not None:
            return self._predictor.new_cases(new, given, needs)
        model = self._local("predict without new")
        given = {side: model._column(obj, side) for side, obj in given.items()}
        return self._predictor.own_cases(model._core, model._rows, given)

    @abstractmethod
    def _content(self) -> dict[str, Any]:
        """Give what a file holds of this kind of result."""

    @classmethod
    @abstractmethod
    def _from_content(cls, content: dict[str, Any], predictor: Predictor, spec: str) -> Self:
        """Make a result, with no model, from what `_content` gave."""

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a small file, from which ``gpustat.load`` gives a result that predicts anywhere.

        It holds no training data. A file that is already there is replaced whole, or not at all.
        """
        predictor = stored.flatten(self._predictor)
        content = {"device": self._spec, "predictor": predictor, "result": self._content()}
        files.write(path, self._kind, content)
