"""Prior distributions for ``GLM.sample`` and ``CAR``. They hold on the parameters' natural scales.

On a parameter that must be positive, a prior for the whole line is cut off at 0. A prior for
positive values keeps any parameter positive.
"""

from abc import ABC, abstractmethod
from dataclasses import astuple, dataclass, fields
from typing import NamedTuple

from gpustat import _core, _inputs

__all__ = [
    "Cauchy",
    "Exponential",
    "Flat",
    "Gamma",
    "HalfCauchy",
    "HalfNormal",
    "Normal",
    "Prior",
    "StudentT",
]


class _Encoded(NamedTuple):
    """The core's gs_prior."""

    kind: int
    loc: float = 0.0
    scale: float = 1.0
    shape: float = 1.0
    is_positive: bool = False


@dataclass(frozen=True)
class Prior(ABC):
    """The base of the distributions in this module. It is not for subclassing elsewhere."""

    def __post_init__(self) -> None:
        for field in fields(self):
            if field.name == "loc":
                _inputs.number(getattr(self, field.name), field.name)
            else:
                _inputs.number(getattr(self, field.name), field.name, above=0)

    def __str__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{value:.4g}' for value in astuple(self))})"

    @abstractmethod
    def _encode(self) -> _Encoded:
        """Give the core's form."""


@dataclass(frozen=True)
class Flat(Prior):
    """The improper uniform prior, over all the values that the parameter can take."""

    def _encode(self) -> _Encoded:
        return _Encoded(_core.PRIOR_FLAT)


@dataclass(frozen=True)
class Normal(Prior):
    """The normal distribution with mean `loc` and standard deviation `scale`."""

    loc: float = 0.0
    scale: float = 1.0

    def _encode(self) -> _Encoded:
        return _Encoded(_core.PRIOR_NORMAL, self.loc, self.scale)


@dataclass(frozen=True)
class StudentT(Prior):
    """Student's t with `df` degrees of freedom, stretched by `scale` and moved to `loc`."""

    df: float
    loc: float = 0.0
    scale: float = 1.0

    def _encode(self) -> _Encoded:
        return _Encoded(_core.PRIOR_STUDENT, self.loc, self.scale, self.df)


@dataclass(frozen=True)
class Cauchy(Prior):
    """The Cauchy distribution with median `loc`, whose quartiles lie `scale` to each side."""

    loc: float = 0.0
    scale: float = 1.0

    def _encode(self) -> _Encoded:
        return _Encoded(_core.PRIOR_STUDENT, self.loc, self.scale)


@dataclass(frozen=True)
class HalfNormal(Prior):
    """The positive half of ``Normal(0, scale)``."""

    scale: float = 1.0

    def _encode(self) -> _Encoded:
        return _Encoded(_core.PRIOR_NORMAL, scale=self.scale, is_positive=True)


@dataclass(frozen=True)
class HalfCauchy(Prior):
    """The positive half of ``Cauchy(0, scale)``."""

    scale: float = 1.0

    def _encode(self) -> _Encoded:
        return _Encoded(_core.PRIOR_STUDENT, scale=self.scale, is_positive=True)


@dataclass(frozen=True)
class Exponential(Prior):
    """The exponential distribution, whose mean is ``1 / rate``."""

    rate: float = 1.0

    def _encode(self) -> _Encoded:
        return Gamma(1.0, self.rate)._encode()


@dataclass(frozen=True)
class Gamma(Prior):
    """The gamma distribution, whose mean is ``shape / rate``."""

    shape: float
    rate: float = 1.0

    def _encode(self) -> _Encoded:
        return _Encoded(_core.PRIOR_GAMMA, 0.0, 1 / self.rate, self.shape, True)
