"""Prior distributions for ``GLM.sample``. They hold on the parameters' natural scales."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from gpustat import _core, _inputs

__all__ = ["Flat", "Normal", "Prior"]


class Prior(ABC):
    """The base of the distributions in this module. It is not for subclassing elsewhere."""

    @abstractmethod
    def _encode(self) -> tuple[int, float, float]:
        """Give the core's (kind, location, scale)."""


@dataclass(frozen=True)
class Flat(Prior):
    """The improper uniform prior on the whole real line."""

    def _encode(self) -> tuple[int, float, float]:
        return _core.PRIOR_FLAT, 0.0, 1.0


@dataclass(frozen=True)
class Normal(Prior):
    """The normal distribution with mean `loc` and standard deviation `scale`."""

    loc: float = 0.0
    scale: float = 1.0

    def __post_init__(self) -> None:
        _inputs.number(self.loc, "loc")
        _inputs.number(self.scale, "scale", above=0)

    def __str__(self) -> str:
        return f"Normal({self.loc:.4g}, {self.scale:.4g})"

    def _encode(self) -> tuple[int, float, float]:
        return _core.PRIOR_NORMAL, self.loc, self.scale
