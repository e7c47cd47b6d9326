"""A distribution with its link, and the parameters that it has."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpustat import _core
from gpustat._base.names import free_name, quote
from gpustat._input import arguments, arrays

_SHAPES = {"gaussian": "sigma", "negative_binomial": "shape", "gamma": "shape"}


@dataclass(frozen=True)
class Family:
    """What the outcomes are taken to be."""

    name: str
    link: str
    power: float | None = None
    classes: tuple[Any, ...] = ()

    @classmethod
    def find(cls, family: str, link: str | None, power: float | None) -> "Family":
        """Check the arguments, and fill in the default link."""
        known = _core.families()
        name = "binomial" if isinstance(family, str) and family == "bernoulli" else family
        links = [own_link for own, own_link in known if isinstance(name, str) and own == name]
        if not links:
            choices = quote(sorted({own for own, _ in known}))
            raise ValueError(f"family must be one of {choices}, not {family!r}")
        if link is not None and link not in links:
            raise ValueError(
                f"link must be one of {quote(links)} for the {name} family, not {link!r}"
            )
        if name != "tweedie" and power is not None:
            raise ValueError(f"power is for the tweedie family, not for the {name} family")
        if name == "tweedie":
            if power is None:
                raise ValueError("the tweedie family needs power=, such as 1.5")
            if (power := arguments.number(power, "power")) < 1:
                raise ValueError(f"power must be 1 or more, not {power}")
        return cls(name, link or links[0], power)

    @property
    def has_classes(self) -> bool:
        """Whether an outcome is one of several labels."""
        return self.name in ("multinomial", "ordinal")

    @property
    def has_dispersion(self) -> bool:
        """Whether the variance is known only up to a factor."""
        return self.name in ("gaussian", "gamma", "tweedie")

    @property
    def has_shape(self) -> bool:
        """Whether the last parameter is a sigma or a shape."""
        return self.name in _SHAPES

    @property
    def has_firth(self) -> bool:
        """Whether Jeffreys' prior removes the leading bias, as it does for these links."""
        return (self.name, self.link) in (("binomial", "logit"), ("poisson", "log"))

    @property
    def predictors(self) -> int:
        """The linear predictors of a row."""
        return len(self.classes) - 1 if self.name == "multinomial" else 1

    @property
    def cuts(self) -> int:
        """The number of cutpoints."""
        return len(self.classes) - 1 if self.name == "ordinal" else 0

    def number(self, has_trials: bool = True) -> int:
        """Give the core's number for the family."""
        name = "bernoulli" if self.name == "binomial" and not has_trials else self.name
        return _core.families().index((name, self.link))

    def labels(self) -> NDArray[Any]:
        """Give the classes as an array: of numbers if they are numbers, else of objects."""
        is_numeric = all(isinstance(label, int | float) for label in self.classes)
        return np.array(self.classes) if is_numeric else np.fromiter(self.classes, object)

    def parameter_names(self, block: Sequence[str]) -> list[str]:
        """Name a parameter vector, given the names of the intercept and the columns."""
        if self.name == "multinomial":
            return [f"{label}:{name}" for label in self.classes[1:] for name in block]
        extras = [f"{self.classes[c]}|{self.classes[c + 1]}" for c in range(self.cuts)]
        names = list(block)
        for extra in [_SHAPES[self.name]] if self.has_shape else extras:
            names.append(free_name(extra, block))
        return names

    def means(self, eta: NDArray[np.float64], params: NDArray[np.float64]) -> NDArray[np.float64]:
        """Turn (sets, rows, predictors) into means, or into chances with an axis for the classes.

        `params` has a vector for each set.
        """
        cuts = arrays.packed(params[:, params.shape[1] - self.cuts :])
        sets, rows = eta.shape[:2]
        eta = np.ascontiguousarray(eta)
        return _core.means(self.number(), sets, rows, len(self.classes), eta, cuts)

    def __str__(self) -> str:
        power = "" if self.power is None else f", power {self.power:g}"
        return f"{self.name} ({self.link}{power})"
