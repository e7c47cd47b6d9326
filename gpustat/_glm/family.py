"""A GLM's family: a distribution with its link. The C code supplies its properties.

Each distribution is described in csrc/models/glm/families/. Other modules branch on a `Family`'s
properties, and never on the name of its distribution.
"""

import functools
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpustat import _core
from gpustat._base.names import free_name, quote
from gpustat._input import arguments, arrays


@functools.cache
def _table() -> "dict[tuple[str, str], _core.FamilyTraits]":
    """Return the C code's families, keyed by name and link, in the order of their numbers."""
    return {(traits.name, traits.link): traits for traits in _core.families()}


@dataclass(frozen=True)
class Family:
    """The distribution of a GLM's outcome, and the link from its mean to the linear predictor.

    Attributes
    ----------
    name : str
        The distribution.
    link : str
        The link function.
    power : float or None
        The power of the variance function, for a distribution that takes one.
    classes : tuple
        The labels that the outcome takes, in order. Empty if the outcome is a number.
    """

    name: str
    link: str
    power: float | None = None
    classes: tuple[Hashable, ...] = ()

    @classmethod
    def find(cls, family: str, link: str | None, power: float | None) -> "Family":
        """Check a user's arguments, and fill in the default link."""
        table = _table().values()
        matches = [traits for traits in table if isinstance(family, str) and traits.name == family]
        if not matches:
            choices = quote(sorted({traits.name for traits in table}))
            raise ValueError(f"family must be one of {choices}, not {family!r}")
        name, links = matches[0].one_trial_of or family, [traits.link for traits in matches]
        if link is not None and link not in links:
            raise ValueError(
                f"link must be one of {quote(links)} for the {name} family, not {link!r}"
            )
        if matches[0].has_power:
            if power is None:
                raise ValueError(f"the {name} family needs power=, such as 1.5")
            if (power := arguments.number(power, "power")) < 1:
                raise ValueError(f"power must be 1 or more, not {power}")
        elif power is not None:
            takers = " or ".join(cls.names_with("has_power"))
            raise ValueError(f"power is for the {takers} family, not for the {name} family")
        return cls(name, link or links[0], power)

    @classmethod
    def all_with(cls, trait: str) -> list["Family"]:
        """List the families for which the property named `trait` is true, for error messages."""
        families = [cls(*key) for key, traits in _table().items() if not traits.one_trial_of]
        return [family for family in families if getattr(family, trait)]

    @classmethod
    def names_with(cls, trait: str) -> list[str]:
        """List the distinct names of the families for which the property `trait` is true."""
        return list(dict.fromkeys(family.name for family in cls.all_with(trait)))

    @property
    def _traits(self) -> "_core.FamilyTraits":
        return _table()[self.name, self.link]

    # The outcome.

    @property
    def has_classes(self) -> bool:
        """Whether the outcome is one of several labels, each with a probability of its own."""
        return self.has_cutpoints or self.has_class_predictors

    @property
    def has_cutpoints(self) -> bool:
        """Whether the classes are ordered, and cutpoints take the place of the intercept."""
        return self._traits.has_cutpoints

    @property
    def has_class_predictors(self) -> bool:
        """Whether each class after the first has its own linear predictor and coefficients."""
        return self._traits.has_class_predictors

    @property
    def takes_trials(self) -> bool:
        """Whether the outcome is successes: a count out of trials, a proportion, or two labels."""
        return self._traits.has_trials

    @property
    def predictors(self) -> int:
        """The number of linear predictors that a row has."""
        return len(self.classes) - 1 if self.has_class_predictors else 1

    @property
    def cuts(self) -> int:
        """The number of cutpoints. It is valid only once `classes` is set."""
        return len(self.classes) - 1 if self.has_cutpoints else 0

    # The mean and the link.

    @property
    def mean_bounds(self) -> tuple[float, float]:
        """The lower and upper bounds of the mean. Either may be infinite."""
        return self._traits.min_mean, self._traits.max_mean

    @property
    def mean_flattens(self) -> bool:
        """Whether the mean levels off towards its bounds, which are then 0, and 1 or infinity."""
        return self.link not in ("identity", "inverse")

    @property
    def restricts_eta(self) -> bool:
        """Whether some linear predictors give a mean outside `mean_bounds`."""
        return self._traits.restricts_eta

    @property
    def boundary_text(self) -> str | None:
        """The words that complete "some row's fitted" if the maximum is on the boundary.

        None if the maximum cannot be there.
        """
        return self._traits.boundary_text

    @property
    def has_firth(self) -> bool:
        """Whether Firth's bias reduction is available."""
        return self._traits.has_firth

    # The variance and the likelihood.

    @property
    def has_dispersion(self) -> bool:
        """Whether the variance is known only up to a factor."""
        return self._traits.has_dispersion

    @property
    def has_power(self) -> bool:
        """Whether the user gives the power of the variance function."""
        return self._traits.has_power

    @property
    def is_quasi(self) -> bool:
        """Whether there is only a quasi-likelihood, and so no `llf` and no posterior."""
        return self._traits.is_quasi

    @property
    def has_squared_error(self) -> bool:
        """Whether the deviance is the sum of squared residuals, and so Pearson's statistic too."""
        return self._traits.has_squared_error

    @property
    def is_least_squares(self) -> bool:
        """Whether this is the linear model with normal errors."""
        return self.has_squared_error and self.link == "identity"

    # The positive auxiliary parameter that follows the coefficients, if there is one.

    @property
    def aux_name(self) -> str | None:
        """The name of the auxiliary parameter, such as ``"sigma"`` or ``"shape"``, or None."""
        return self._traits.aux_name

    @property
    def has_scalar_aux(self) -> bool:
        """Whether there is an auxiliary parameter, whatever its name."""
        return self.aux_name is not None

    @property
    def has_aux_in_deviance(self) -> bool:
        """Whether the deviance depends on the auxiliary parameter.

        The parameter is then estimated together with the coefficients, and deviances at different
        values of it cannot be compared.
        """
        return self._traits.has_aux_in_deviance

    @property
    def aux_limit(self) -> "Family | None":
        """The family that this one tends to as the auxiliary parameter grows, or None.

        The likelihood levels off there, so a flat prior on the parameter is improper.
        """
        limit = self._traits.aux_limit
        return None if limit is None else Family(limit, self.link)

    # Simulation.

    @property
    def draw_steps(self) -> list[tuple[str, str]]:
        """The calls that simulate an outcome, in order.

        Each is a method of `numpy.random.Generator`, and the NumPy type codes of its arguments.
        """
        return self._traits.draw_steps

    def draw_arguments(
        self,
        step: int,
        values: NDArray[np.float64],
        aux: NDArray[np.float64],
        trials: NDArray[np.float64],
        weights: NDArray[np.float64],
    ) -> list[NDArray[Any]]:
        """Compute the arguments of one of the `draw_steps`, each with the shape of `values`.

        `values` has shape (parameter vectors, rows), and holds the means or the previous step's
        draws. `aux` has an entry for each parameter vector. `trials` and `weights` have one for
        each row.
        """
        inputs = (np.require(x, np.float64, ["C", "A"]) for x in (values, aux, trials, weights))
        results, types = self._traits.draw_arguments(step, *inputs), self.draw_steps[step][1]
        return [array.astype(code, copy=False) for array, code in zip(results, types, strict=True)]

    def number(self, has_trials: bool = True) -> int:
        """Return the family's index in the C code's table.

        A binomial model without trials gets the index of the Bernoulli family, which is faster.
        """
        table = _table()
        cheaper = [traits.name for traits in table.values() if traits.one_trial_of == self.name]
        name = cheaper[0] if cheaper and not has_trials else self.name
        return list(table).index((name, self.link))

    def labels(self) -> NDArray[Any]:
        """Return the classes as an array: of numbers if they are numbers, else of objects."""
        is_numeric = all(isinstance(label, int | float) for label in self.classes)
        return np.array(self.classes) if is_numeric else np.fromiter(self.classes, object)

    def parameter_names(self, coef_names: Sequence[str]) -> list[str]:
        """Name all the parameters, given the names of the intercept and the columns."""
        if self.has_class_predictors:
            return [f"{label}:{name}" for label in self.classes[1:] for name in coef_names]
        cutpoints = [f"{self.classes[c]}|{self.classes[c + 1]}" for c in range(self.cuts)]
        aux_names = [self.aux_name] if self.aux_name else cutpoints
        return [*coef_names, *(free_name(name, coef_names) for name in aux_names)]

    def means(self, eta: NDArray[np.float64], params: NDArray[np.float64]) -> NDArray[np.float64]:
        """Turn linear predictors of shape (parameter vectors, rows, predictors) into means.

        Each row of `params` is a parameter vector, of which only the cutpoints are used. With
        classes, the result has a last axis of their probabilities.
        """
        cutpoints = arrays.contiguous(params[:, params.shape[1] - self.cuts :])
        sets, rows = eta.shape[:2]
        eta = np.ascontiguousarray(eta)
        return _core.means(
            self.number(),
            sets=sets,
            rows=rows,
            classes=len(self.classes),
            eta=eta,
            cutpoints=cutpoints,
        )

    def aux_of(self, params: NDArray[np.float64]) -> NDArray[np.float64]:
        """Return the end of a parameter vector: any cutpoints, sigma or shape."""
        return arrays.contiguous(params[len(params) - self.cuts - self.has_scalar_aux :])

    @property
    def has_tails(self) -> bool:
        """Whether there is a distribution function, at some power if the family takes one."""
        return self._traits.tails is not None

    def tails(
        self,
        eta: NDArray[np.float64],
        y: NDArray[Any],
        trials: NDArray[Any],
        weights: NDArray[Any],
        params: NDArray[np.float64],
        dispersion: float | None,
    ) -> NDArray[np.float64]:
        """Compute each row's tails, as checks/quantiles.py describes them.

        A `dispersion` replaces the one that the parameter vector `params` implies.
        """
        assert self._traits.tails is not None
        rows = (np.require(x, np.float64, ["C", "A"]) for x in (eta, y, trials, weights))
        return self._traits.tails(*rows, self.aux_of(params), self.power or 0, dispersion or 0)

    def __str__(self) -> str:
        power = "" if self.power is None else f", power {self.power:g}"
        return f"{self.name} ({self.link}{power})"
