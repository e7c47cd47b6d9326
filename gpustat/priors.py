"""Prior distributions for ``GLM.sample`` and ``CAR``. They hold on the parameters' natural scales.

On a parameter that must be positive, a prior for the whole line is cut off at 0. A prior for
positive values keeps any parameter positive.
"""

import abc as _abc
import dataclasses as _dataclasses
import typing as _typing

from gpustat import _core
from gpustat._input import arguments as _arguments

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


class _Encoded(_typing.NamedTuple):
    """The core's gs_prior."""

    kind: int
    loc: float = 0.0
    scale: float = 1.0
    shape: float = 1.0
    is_positive: bool = False


@_dataclasses.dataclass(frozen=True)
class Prior(_abc.ABC):
    """The base of the distributions in this module. It is not for subclassing elsewhere."""

    def __post_init__(self) -> None:
        for field in _dataclasses.fields(self):
            if field.name == "loc":
                _arguments.number(getattr(self, field.name), field.name)
            else:
                _arguments.number(getattr(self, field.name), field.name, above=0)

    def __str__(self) -> str:
        values = ", ".join(f"{value:.4g}" for value in _dataclasses.astuple(self))
        return f"{type(self).__name__}({values})"

    @_abc.abstractmethod
    def _encode(self) -> _Encoded:
        """Give the core's form."""


@_dataclasses.dataclass(frozen=True)
class Flat(Prior):
    """The improper uniform prior, over all the values that the parameter can take."""

    def _encode(self) -> _Encoded:
        return _Encoded(_core.PRIOR_FLAT)


@_dataclasses.dataclass(frozen=True)
class Normal(Prior):
    """The normal distribution with mean `loc` and standard deviation `scale`."""

    loc: float = 0.0
    scale: float = 1.0

    def _encode(self) -> _Encoded:
        return _Encoded(_core.PRIOR_NORMAL, self.loc, self.scale)


@_dataclasses.dataclass(frozen=True)
class StudentT(Prior):
    """Student's t with `df` degrees of freedom, stretched by `scale` and moved to `loc`."""

    df: float
    loc: float = 0.0
    scale: float = 1.0

    def _encode(self) -> _Encoded:
        return _Encoded(_core.PRIOR_STUDENT, self.loc, self.scale, self.df)


@_dataclasses.dataclass(frozen=True)
class Cauchy(Prior):
    """The Cauchy distribution with median `loc`, whose quartiles lie `scale` to each side."""

    loc: float = 0.0
    scale: float = 1.0

    def _encode(self) -> _Encoded:
        return _Encoded(_core.PRIOR_STUDENT, self.loc, self.scale)


@_dataclasses.dataclass(frozen=True)
class HalfNormal(Prior):
    """The positive half of ``Normal(0, scale)``."""

    scale: float = 1.0

    def _encode(self) -> _Encoded:
        return _Encoded(_core.PRIOR_NORMAL, scale=self.scale, is_positive=True)


@_dataclasses.dataclass(frozen=True)
class HalfCauchy(Prior):
    """The positive half of ``Cauchy(0, scale)``."""

    scale: float = 1.0

    def _encode(self) -> _Encoded:
        return _Encoded(_core.PRIOR_STUDENT, scale=self.scale, is_positive=True)


@_dataclasses.dataclass(frozen=True)
class Exponential(Prior):
    """The exponential distribution, whose mean is ``1 / rate``."""

    rate: float = 1.0

    def _encode(self) -> _Encoded:
        return Gamma(1.0, self.rate)._encode()


@_dataclasses.dataclass(frozen=True)
class Gamma(Prior):
    """The gamma distribution, whose mean is ``shape / rate``."""

    shape: float
    rate: float = 1.0

    def _encode(self) -> _Encoded:
        return _Encoded(_core.PRIOR_GAMMA, 0.0, 1 / self.rate, self.shape, True)
