"""How a model read its outcome, so that the outcome of new rows can be read in the same way."""

from __future__ import annotations

import pickle
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

from gpustat._glm.fit_options import FitOptions
from gpustat._input import arguments
from gpustat._io import files

if TYPE_CHECKING:
    from gpustat._formula.variable import Variable

# What a binomial y may hold. Proportions have their trials in `weights`, and shares have none.
PLAIN, PROPORTIONS, SHARES = _FORMS = ("plain", "proportions", "shares")


@dataclass(frozen=True)
class OutcomeSource:
    """The default is that of a result of format version 1, which recorded none of this."""

    variable: Variable | None = None  # a formula's left side, if new rows can be given to it
    form: str = PLAIN
    missing: str = "raise"  # the model's argument

    @classmethod
    def of(cls, variable: Variable | None, missing: str) -> Self:
        """Keep the trained `variable`, if it can be computed for new rows."""
        is_usable = variable is not None and not variable.obstacle
        return cls(variable.with_levels(None) if variable and is_usable else None, PLAIN, missing)

    def __getstate__(self) -> dict[str, Any]:
        """Leave out an outcome that cannot be pickled, as one with a lambda cannot."""
        try:
            pickle.dumps(self.variable)
        except (pickle.PicklingError, AttributeError, TypeError):
            return vars(self) | {"variable": None}
        return vars(self)

    def check_errors(self, options: FitOptions) -> None:
        """Refuse a fit of shares whose standard errors would be those of single trials."""
        has_valid_errors = options.is_robust or options.scale is not None
        if self.form == SHARES and not has_valid_errors and not options.l1_ratio:
            raise ValueError(
                "y holds shares between 0 and 1, whose variance is not the binomial's. Fit with "
                "cov_type='HC0' (a fractional logit) or scale='pearson' (R's quasibinomial), or "
                "give the model each share's number of trials as weights="
            )

    def flatten(self) -> dict[str, Any]:
        """Give the values that a saved file holds."""
        flat = vars(self) | {"variable": None}
        if self.variable:
            from gpustat._formula import design, stored

            factor = (self.variable.text, "outcome")
            flat["variable"] = stored.flatten(design.Design(((factor,),), {factor: self.variable}))
        return flat

    @classmethod
    def restore(cls, flat: Mapping[str, Any], trust: bool, scope: Mapping[str, Any]) -> Self:
        """Undo `flatten`. An outcome that would run untrusted code is left out."""
        missing = arguments.choice(flat["missing"], "missing", ("raise", "drop"))
        source = cls(None, arguments.choice(flat["form"], "the outcome's form", _FORMS), missing)
        if flat["variable"] is None:
            return source
        from gpustat._formula import stored

        try:
            (variable,) = stored.restore(flat["variable"], trust, scope).variables.values()
        except files.RefusedError:
            return source
        return replace(source, variable=variable)
