"""The posterior of a CAR model."""

import os
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from gpustat._base.caching import cached_property
from gpustat._car import file_checks, serialization
from gpustat._car.data import check_values
from gpustat._car.metadata import Outline, gammas
from gpustat._car.plots.figure import Axis, draw
from gpustat._core import Device
from gpustat._device import selection
from gpustat._input import arguments
from gpustat._io import files
from gpustat._report import draw_tables, inference_data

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
    """

    __module__ = "gpustat"

    _kind = "car_posterior"

    def __init__(
        self,
        model: "CAR",
        *,
        kept: NDArray[np.float64],
        is_level: NDArray[np.bool_],
        **learnt: Any,
    ) -> None:
        self._own_model: CAR | None = model
        self._kept, self._is_level = kept, is_level
        self._present(model._outline, **learnt)

    def _present(
        self,
        outline: Outline,
        *,
        log_tau: NDArray[np.float64],
        seed: int,
        acceptance: float,
        coef: NDArray[np.float64],
        phi: NDArray[np.float64],
    ) -> None:
        self._outline, self.names = outline, list(outline.names)
        self._log_tau, self._phi = log_tau, phi
        self.seed, self.acceptance, self.coef = seed, acceptance, coef
        self.rho: NDArray[np.float64] | None = None
        with np.errstate(under="ignore"):
            self.tau = np.exp(log_tau)
            if (at := outline.rho) is not None:
                self.rho = np.exp(-np.logaddexp(0, log_tau[:, at + 1] - log_tau[:, at]))
        last = [] if self.rho is None else [self.rho]
        self.draws = np.column_stack([self.tau, coef, *last])[None]
        self.phi_mean = outline.layout.present(phi[0], "phi_mean")
        self.phi_sd = outline.layout.present(phi[1], "phi_sd")

    def _model(self, purpose: str) -> "CAR":
        if self._own_model is None:
            raise ValueError(
                f"{purpose} needs the training data, which this posterior's file did not hold; "
                "it was saved with data=False"
            )
        return self._own_model

    @property
    def model(self) -> "CAR":
        """What was sampled. A posterior that was saved without its data has none."""
        return self._model("model")

    @property
    def device(self) -> Device:
        """Where the work ran, or the CPU if this process has no such device."""
        return selection.or_cpu(self._outline.device)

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
        return self._outline.layout.present(self._fitted[0], "fitted_mean")

    @property
    def fitted_sd(self) -> Any:
        """The posterior standard deviation of the same. A new observation adds the noise's."""
        return self._outline.layout.present(self._fitted[1], "fitted_sd")

    def _surfaces(self, draws: object, usual: int, which: str) -> NDArray[np.float64]:
        model, most = self._model("phi" if which == "phi" else "predict"), len(self.tau)
        count = min(usual, most) if draws is None else arguments.whole_number(draws, "draws", 1)
        if count > most:
            raise ValueError(f"draws is {count}, but the posterior has only {most}; sample more")
        values = model._core.surfaces(self._first(count), which != "phi", which == "response")
        values = values if which == "phi" else self._without_unknown_x(values)
        return self._outline.layout.arranged(values)

    def phi(self, draws: int | None = None) -> NDArray[np.float64]:
        """Draw the field. Draw i belongs with row i of `tau` and `coef`, and is the same each time.

        Once pickled or saved with its data, that needs the same device and number of BLAS threads.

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
        usual = max(1, _USUAL_PREDICTIONS // self._phi.shape[1])
        return self._surfaces(draws, usual, arguments.choice(which, "which", ("response", "mean")))

    def summary(self) -> "pd.DataFrame":
        """Tabulate each parameter: moments, quantiles, the mean's Monte Carlo error, and prior."""
        count = len(self.tau)
        sd = self.draws[0].std(axis=0, ddof=1) if count > 1 else np.full(len(self.names), np.nan)
        priors = [*map(str, gammas(self._outline.prior)), *["Flat()"] * self.coef.shape[1]]
        priors += [""] * (self.rho is not None)
        measures = {"sd": sd, "mcse_mean": sd / np.sqrt(count)}
        return draw_tables.summarise(self.draws, self.names, measures, priors)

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
        data = self._model("plot")._data
        axes = []
        is_joined = data.layout.form != "array"
        for factor, at, index in zip(data.factors, data.given_axes, data.indices, strict=True):
            is_shuffled = at in data.layout.shuffled or (is_joined and factor.is_reordered)
            axes.append(Axis(factor.role, factor.ids if index is None else index, is_shuffled))
        shape = [factor.length for factor in data.factors]
        raw, mean, sd = (values.reshape(shape) for values in (data.y, *self._fitted))
        return draw(
            raw, mean, sd, axes, name=data.y_name, points=points, polygons=polygons, times=times
        )

    def to_arviz(self) -> Any:
        """Give the draws to ArviZ, as one chain with a variable for each parameter."""
        return inference_data.convert(
            {"posterior": inference_data.variables(self.draws, self.names)}
        )

    def _learnt(self) -> dict[str, Any]:
        return {
            "log_tau": self._log_tau,
            "seed": self.seed,
            "acceptance": self.acceptance,
            "coef": self.coef,
            "phi": self._phi,
        }

    def _result(self) -> dict[str, Any]:
        """Give what the constructor takes beside the model."""
        return {"kept": self._kept, "is_level": self._is_level, **self._learnt()}

    def _without_data(self) -> dict[str, Any]:
        return {
            "outline": serialization.outline_for_file(self._outline),
            "result": {"fitted": self._fitted, **self._learnt()},
        }

    def _restore_without_data(self, outline: dict[str, Any], result: dict[str, Any]) -> None:
        file_checks.check_without_data(outline, result)
        learnt = dict(result)
        self._own_model, self._fitted = None, learnt.pop("fitted")
        self._present(serialization.restore_outline(outline), **learnt)

    def save(self, path: str | os.PathLike[str], *, data: bool = True) -> None:
        """Write a file for ``gpustat.load``.

        Unlike a GLM's, it holds y, X and the structures, since fields are drawn from them.

        Parameters
        ----------
        path
            A file that is already there is replaced whole, or not at all.
        data
            False leaves those out, so that the loaded posterior has no `phi`, `predict`, `plot` or
            `model`. Each cell's means and sds remain, and they follow the data closely.
        """
        if arguments.flag(data, "data") and self._own_model is not None:
            content = {"model": serialization.for_file(self._own_model), "result": self._result()}
        else:
            content = self._without_data()
        files.write(path, self._kind, content)

    @classmethod
    def _from_content(cls, content: dict[str, Any]) -> Self:
        from gpustat._car.model import CAR

        if "outline" in content:
            posterior = cls.__new__(cls)
            posterior._restore_without_data(**content)
            return posterior
        file_checks.check_with_data(content["model"], content["result"])
        data, prior, spec = serialization.restore(content["model"])
        check_values(data)
        return cls(CAR._restored(data, prior, spec), **content["result"])

    def __getstate__(self) -> dict[str, Any]:
        if self._own_model is None:
            return self._without_data()
        return {"model": self._own_model, **self._result()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "outline" in state:
            self._restore_without_data(**state)
        else:
            CARPosterior.__init__(self, **state)

    def __repr__(self) -> str:
        return (
            f"<CARPosterior of {self._outline.structures}: {len(self.tau):,} independent draws, "
            f"{self.acceptance:.0%} accepted, on {self._outline.device}>"
        )
