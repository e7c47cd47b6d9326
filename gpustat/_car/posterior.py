"""The posterior of a CAR model."""

import os
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from gpustat import _arguments, _arviz, _devices, _draw_tables, _files
from gpustat._car import stored, stored_checks
from gpustat._car.data import check_values
from gpustat._core import Device
from gpustat._lazy import cached_property

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from gpustat._car.model import CAR

_USUAL_FIELDS = 100
_USUAL_PREDICTIONS = 2**25  # values, which is 256 MiB


class CARPosterior:
    """Exact, independent draws from ``CAR.sample``.

    A result for each cell has y's shape and follows y's rows. If y was joined by its labels, any
    cells that it lacked come last, and the means and sds are pandas objects.

    Attributes
    ----------
    tau : ndarray
        Of shape (draws, precisions): the noise's, then one for each structure, or two for Leroux.
    coef : ndarray
        Of shape (draws, columns of X). An aliased column has NaN.
    rho : ndarray or None
        Leroux's ``tau_1 / (tau_1 + tau_2)``.
    draws : ndarray
        Those three side by side, as one chain: (1, draws, parameters).
    names : list of str
        The parameters'.
    phi_mean, phi_sd
        The field's posterior mean and standard deviation, with its overall level.
    acceptance : float
        The share of the candidates that became draws.
    seed : int
        The seed that repeats this run on the same device.
    model : CAR
        What was sampled.
    """

    _kind = "car_posterior"

    def __init__(
        self,
        model: "CAR",
        *,
        log_tau: NDArray[np.float64],
        kept: NDArray[np.float64],
        seed: int,
        acceptance: float,
        coef: NDArray[np.float64],
        phi: NDArray[np.float64],
        is_level: NDArray[np.bool_],
    ) -> None:
        self.model, self.names = model, list(model.names)
        self._log_tau, self._kept, self._phi, self._is_level = log_tau, kept, phi, is_level
        self.seed, self.acceptance, self.coef = seed, acceptance, coef
        self.rho: NDArray[np.float64] | None = None
        with np.errstate(under="ignore"):
            self.tau = np.exp(log_tau)
            if (at := model._rho) is not None:
                self.rho = np.exp(-np.logaddexp(0, log_tau[:, at + 1] - log_tau[:, at]))
        last = [] if self.rho is None else [self.rho]
        self.draws = np.column_stack([self.tau, coef, *last])[None]
        self.phi_mean = model._data.layout.present(phi[0], "phi_mean")
        self.phi_sd = model._data.layout.present(phi[1], "phi_sd")

    @property
    def device(self) -> Device:
        """Where the work ran, or the CPU if this process has no such device."""
        return _devices.or_cpu(self.model._spec)

    def _first(self, count: int) -> tuple[NDArray[np.float64], NDArray[np.float64], int]:
        return self._log_tau[:count], self._kept[:count], self.seed

    def _without_unknown_x(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        is_used = ~self._is_level & ~np.isnan(self.coef[0])
        values[:, np.isnan(self.model._data.x[:, is_used]).any(axis=1)] = np.nan
        return values

    @cached_property
    def _fitted(self) -> NDArray[np.float64]:
        if not self.coef.size:
            return self._phi
        return self._without_unknown_x(self.model._core.summarise(self._first(len(self.tau)), True))

    @property
    def fitted_mean(self) -> Any:
        """The posterior mean of the field plus the covariates' effect, at gaps too."""
        return self.model._data.layout.present(self._fitted[0], "fitted_mean")

    @property
    def fitted_sd(self) -> Any:
        """The posterior standard deviation of the same. A new observation adds the noise's."""
        return self.model._data.layout.present(self._fitted[1], "fitted_sd")

    def _surfaces(self, draws: object, usual: int, which: str) -> NDArray[np.float64]:
        most = len(self.tau)
        count = min(usual, most) if draws is None else _arguments.whole_number(draws, "draws", 1)
        if count > most:
            raise ValueError(f"draws is {count}, but the posterior has only {most}; sample more")
        values = self.model._core.surfaces(self._first(count), which != "phi", which == "response")
        values = values if which == "phi" else self._without_unknown_x(values)
        return self.model._data.layout.arranged(values)

    def phi(self, draws: int | None = None) -> NDArray[np.float64]:
        """Draw the field. Draw i belongs with row i of `tau` and `coef`, and is the same each time.

        After saving or pickling, that needs the same device and number of BLAS threads.

        Parameters
        ----------
        draws
            How many: by default 100, or all if there are fewer.

        Returns
        -------
        ndarray
            An axis for the draws, and then the cells as `phi_mean` has them: in y's order, with
            any that y lacked last.
        """
        return self._surfaces(draws, _USUAL_FIELDS, "phi")

    def predict(self, draws: int | None = None, *, which: str = "response") -> NDArray[np.float64]:
        """Draw from the posterior predictive distribution of every cell, gaps included.

        Parameters
        ----------
        draws
            How many: by default all, or as many as fit in 256 MiB.
        which
            ``"response"`` for new observations, or ``"mean"`` to leave out their noise.

        Returns
        -------
        ndarray
            An axis for the draws, and then the cells as `fitted_mean` has them: in y's order,
            with any that y lacked last. It is NaN where that needs a missing X.
        """
        usual = max(1, _USUAL_PREDICTIONS // len(self.model._data.y))
        return self._surfaces(draws, usual, _arguments.choice(which, "which", ("response", "mean")))

    def summary(self) -> "pd.DataFrame":
        """Tabulate each parameter: moments, quantiles, the mean's Monte Carlo error, and prior."""
        count = len(self.tau)
        sd = self.draws[0].std(axis=0, ddof=1) if count > 1 else np.full(len(self.names), np.nan)
        priors = [*map(str, self.model.prior), *["Flat()"] * self.coef.shape[1]]
        priors += [""] * (self.rho is not None)
        measures = {"sd": sd, "mcse_mean": sd / np.sqrt(count)}
        return _draw_tables.summarise(self.draws, self.names, measures, priors)

    def plot(self, *, points: Any = None, polygons: Any = None, times: Any = None) -> "Figure":
        """Draw the data, the smoothed surface and its sd, as maps, time slices or a line.

        The surface is `fitted_mean`, so that it is on the scale of the data.

        Parameters
        ----------
        points
            For areas: an x and a y, or a point geometry, for each.
        polygons
            For areas: an outline for each, as (k, 2) vertices, a list of such rings, or anything
            with ``__geo_interface__``. For both arguments, a pandas index, an xarray coordinate, a
            mapping's keys or GeoJSON's feature ids are joined to the areas' ids, and so is a column
            with the name of y's index. All else goes by position, if y had the graph's order.
        times
            Up to 12 slices of space-time data, by label, or by position where no label could be
            taken for one. Time is the first line that is not on the map. Further axes are cut at
            their middles, unless a slice is a tuple of the time and an entry for each of them.
        """
        from gpustat._car import plots

        data = self.model._data
        axes = []
        is_joined = data.layout.form != "array"
        for factor, at, index in zip(data.factors, data.given_axes, data.indices, strict=True):
            is_shuffled = at in data.layout.shuffled or (is_joined and factor.is_reordered)
            axes.append(
                plots.Axis(factor.role, factor.ids if index is None else index, is_shuffled)
            )
        shape = [factor.length for factor in data.factors]
        raw, mean, sd = (values.reshape(shape) for values in (data.y, *self._fitted))
        return plots.draw(
            raw, mean, sd, axes, name=data.y_name, points=points, polygons=polygons, times=times
        )

    def to_arviz(self) -> Any:
        """Give the draws to ArviZ, as one chain with a variable for each parameter."""
        return _arviz.convert({"posterior": _arviz.variables(self.draws, self.names)})

    def _content(self) -> dict[str, Any]:
        return {
            "log_tau": self._log_tau,
            "kept": self._kept,
            "seed": self.seed,
            "acceptance": self.acceptance,
            "coef": self.coef,
            "phi": self._phi,
            "is_level": self._is_level,
        }

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a file for ``gpustat.load``.

        Unlike a GLM's, the file holds the training data: all of y and X, with their labels and the
        structures, since fields are drawn from them. Share it only where you may share those.

        A file that is already there is replaced whole, or not at all.
        """
        _files.write(
            path, self._kind, {"model": stored.for_file(self.model), "result": self._content()}
        )

    @classmethod
    def _from_content(cls, content: dict[str, Any]) -> Self:
        from gpustat._car.model import CAR

        stored_checks.check(content["model"], content["result"])
        data, prior, spec = stored.restore(content["model"])
        check_values(data)
        return cls(CAR._restored(data, prior, spec), **content["result"])

    def __getstate__(self) -> dict[str, Any]:
        return {"model": self.model, **self._content()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        CARPosterior.__init__(self, **state)

    def __repr__(self) -> str:
        structures = " + ".join(map(str, self.model.structures))
        return (
            f"<CARPosterior of {structures}: {len(self.tau):,} independent draws, "
            f"{self.acceptance:.0%} accepted, on {self.model._spec}>"
        )
