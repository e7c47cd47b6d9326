"""How a model read its outcome, so that the outcome of new rows can be read in the same way."""

from __future__ import annotations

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
        """Keep the trained `variable` unless it calls a lambda or a local function.

        Those cannot be pickled, and a result that only predicts does not need them.
        """
        if variable is None or variable.obstacle or variable.private:
            return cls(None, PLAIN, missing)
        is_local = any("<" in getattr(v, "__qualname__", "") for v in variable.context.values())
        return cls(None if is_local else variable.with_levels(None), PLAIN, missing)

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
