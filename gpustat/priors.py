"""Prior distributions for ``GLM.sample`` and ``CAR``.

``GLM.sample`` takes any of them. ``CAR`` takes only `Gamma` and `Exponential`, for its precisions.

A prior applies to a parameter on the scale on which it is reported, whatever transformation the
sampler uses internally.

If a parameter must be positive, a prior on the whole real line is truncated at 0. A prior on the
positive numbers, such as `HalfNormal`, constrains any parameter to be positive.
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
    """A prior in the form that the core takes: the fields of ``gs_prior``."""

    kind: int
    loc: float = 0.0
    scale: float = 1.0
    shape: float = 1.0
    is_positive: bool = False


@_dataclasses.dataclass(frozen=True)
class Prior(_abc.ABC):
    """The base class of the priors in this module, for type hints and ``isinstance``.

    Priors are immutable, and equal if their classes and parameters are. Their densities are
    evaluated in C, so you cannot define a new prior by subclassing.

    Examples
    --------
    >>> isinstance(gs.priors.Normal(0, 2.5), gs.priors.Prior)
    True
    """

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
        """Return the prior in the form that the core takes."""


@_dataclasses.dataclass(frozen=True)
class Flat(Prior):
    """The improper uniform prior over all the values that a parameter can take.

    The posterior is then proper only if the data determine the parameter.

    Examples
    --------
    >>> print(gs.priors.Flat())
    Flat()
    """

    def _encode(self) -> _Encoded:
        return _Encoded(_core.PRIOR_FLAT)


@_dataclasses.dataclass(frozen=True)
class Normal(Prior):
    """The normal distribution.

    Parameters
    ----------
    loc : float, default 0.0
        The mean.
    scale : float, default 1.0
        The standard deviation, which must be positive.

    Examples
    --------
    >>> gs.priors.Normal(0, 2.5)
    Normal(loc=0, scale=2.5)
    """

    loc: float = 0.0
    scale: float = 1.0

    def _encode(self) -> _Encoded:
        return _Encoded(_core.PRIOR_NORMAL, self.loc, self.scale)


@_dataclasses.dataclass(frozen=True)
class StudentT(Prior):
    """Student's t distribution, with a location and a scale.

    Parameters
    ----------
    df : float
        The degrees of freedom, which must be positive. Fewer give heavier tails.
    loc : float, default 0.0
        The median.
    scale : float, default 1.0
        The scale, which must be positive. ``(x - loc) / scale`` has the standard t distribution.

    Examples
    --------
    >>> gs.priors.StudentT(3, scale=2.5)
    StudentT(df=3, loc=0.0, scale=2.5)
    """

    df: float
    loc: float = 0.0
    scale: float = 1.0

    def _encode(self) -> _Encoded:
        return _Encoded(_core.PRIOR_STUDENT, self.loc, self.scale, self.df)


@_dataclasses.dataclass(frozen=True)
class Cauchy(Prior):
    """The Cauchy distribution, which is Student's t with one degree of freedom.

    Parameters
    ----------
    loc : float, default 0.0
        The median.
    scale : float, default 1.0
        The distance from the median to each quartile, which must be positive.

    Examples
    --------
    >>> gs.priors.Cauchy(0, 2.5)
    Cauchy(loc=0, scale=2.5)
    """

    loc: float = 0.0
    scale: float = 1.0

    def _encode(self) -> _Encoded:
        return _Encoded(_core.PRIOR_STUDENT, self.loc, self.scale)


@_dataclasses.dataclass(frozen=True)
class HalfNormal(Prior):
    """The distribution ``Normal(0, scale)``, restricted to positive values.

    Parameters
    ----------
    scale : float, default 1.0
        The standard deviation of the unrestricted normal, which must be positive.

    Examples
    --------
    >>> gs.priors.HalfNormal(5)
    HalfNormal(scale=5)
    """

    scale: float = 1.0

    def _encode(self) -> _Encoded:
        return _Encoded(_core.PRIOR_NORMAL, scale=self.scale, is_positive=True)


@_dataclasses.dataclass(frozen=True)
class HalfCauchy(Prior):
    """The distribution ``Cauchy(0, scale)``, restricted to positive values.

    Parameters
    ----------
    scale : float, default 1.0
        The scale, which is also the median. It must be positive.

    Examples
    --------
    >>> gs.priors.HalfCauchy(5)
    HalfCauchy(scale=5)
    """

    scale: float = 1.0

    def _encode(self) -> _Encoded:
        return _Encoded(_core.PRIOR_STUDENT, scale=self.scale, is_positive=True)


@_dataclasses.dataclass(frozen=True)
class Exponential(Prior):
    """The exponential distribution.

    Parameters
    ----------
    rate : float, default 1.0
        The rate, which must be positive. The mean is ``1 / rate``.

    Examples
    --------
    >>> gs.priors.Exponential(0.5)
    Exponential(rate=0.5)
    """

    rate: float = 1.0

    def _encode(self) -> _Encoded:
        return Gamma(1.0, self.rate)._encode()


@_dataclasses.dataclass(frozen=True)
class Gamma(Prior):
    """The gamma distribution, with a shape and a rate as in Stan.

    Parameters
    ----------
    shape : float
        The shape, which must be positive.
    rate : float, default 1.0
        The rate, which must be positive. It is the reciprocal of SciPy's ``scale``. The mean is
        ``shape / rate``.

    Examples
    --------
    >>> gs.priors.Gamma(2, 0.1)
    Gamma(shape=2, rate=0.1)
    """

    shape: float
    rate: float = 1.0

    def _encode(self) -> _Encoded:
        return _Encoded(_core.PRIOR_GAMMA, 0.0, 1 / self.rate, self.shape, True)
