"""The result of a maximum-likelihood fit."""

import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from gpustat import _core, _inputs
from gpustat._core import Device
from gpustat._warnings import ConvergenceWarning, DataWarning, SeparationWarning

if TYPE_CHECKING:
    from gpustat._core import Estimate


class GLMFit:
    """Maximum-likelihood estimates, from ``GLM.fit``.

    Attributes
    ----------
    params, bse
        The estimates and their standard errors: pandas Series if X had column names, else NumPy
        arrays. Both are NaN for an aliased column.
    llf : float
        The log-likelihood at the estimates.
    converged : bool
        Whether a finite maximum was reached.
    nobs : int
        The number of rows.
    names : list of str
        The parameters' names.
    device : Device
        Where the fit ran.
    """

    def __init__(
        self, estimate: "Estimate", names: Sequence[str], is_named: bool, nobs: int, device: Device
    ) -> None:
        self.names = list(names)
        self.nobs = nobs
        self.device = device
        self.llf = estimate["llf"]
        self.converged = estimate["outcome"] == _core.CONVERGED
        self.params: Any = estimate["params"]
        self.bse: Any = estimate["bse"]
        self._covariance: Any = estimate["covariance"]
        if is_named:
            import pandas as pd

            self.params = pd.Series(self.params, index=self.names)
            self.bse = pd.Series(self.bse, index=self.names)
            self._covariance = pd.DataFrame(self._covariance, index=self.names, columns=self.names)

    def cov_params(self) -> Any:
        """Give the estimates' covariance: a DataFrame if X had column names, else an array."""
        return self._covariance.copy()

    def __repr__(self) -> str:
        state = "converged" if self.converged else "not converged"
        return (
            f"<GLMFit of {len(self.names)} parameters to {self.nobs} rows: {state}, "
            f"llf {self.llf:.6g}, on {self.device.spec}>"
        )


def having(standing: Any, wanted: int, names: Sequence[str]) -> list[str]:
    """Name the parameters that have a standing. The intercept is named only if it is alone."""
    found = [name for name, own in zip(names, standing, strict=True) if own == wanted]
    return [name for name in found if name != "Intercept"] or found


def warn_about(estimate: "Estimate", names: Sequence[str], precision: str) -> None:
    """Warn the caller of ``GLM.fit`` of whatever makes the estimates less than they seem."""
    if aliased := having(estimate["standing"], _core.ALIASED, names):
        warnings.warn(
            f"X is rank deficient: to {precision} precision, the other columns already explain "
            f"{_inputs.quote(aliased)}. Those were left out, and their estimates are NaN. If "
            "that is unexpected, look for rows of huge values, such as codes for missing data",
            DataWarning,
            stacklevel=3,
        )
    if estimate["outcome"] == _core.UNBOUNDED:
        runaways = having(estimate["standing"], _core.RUNAWAY, names)
        warnings.warn(
            f"the outcomes are separated by {_inputs.quote(runaways)}, so the likelihood has no "
            "finite maximum, and those estimates and errors mean nothing. Drop or merge the "
            "columns, or use sample() with a proper prior",
            SeparationWarning,
            stacklevel=3,
        )
    elif estimate["outcome"] != _core.CONVERGED:
        warnings.warn(
            f"the fit had not converged when it stopped after {estimate['iterations']} iterations",
            ConvergenceWarning,
            stacklevel=3,
        )
