"""The CAR model."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from gpustat import _core
from gpustat._base.caching import cached_property
from gpustat._base.names import free_name, quote
from gpustat._car import data as reading
from gpustat._car import data_warnings, placement, sampling, serialization
from gpustat._car import structures as structuring
from gpustat._car.data import Data
from gpustat._car.metadata import Outline, gammas
from gpustat._car.posterior import CARPosterior
from gpustat._car.structures import Structure
from gpustat._core import Device
from gpustat._device import selection
from gpustat._graph.neighbours import counted
from gpustat._input import arguments, arrays
from gpustat.priors import Exponential, Gamma

if TYPE_CHECKING:
    from gpustat._core import CARCore

Spectra = dict[int, NDArray[np.float64]]  # the core's, by axis


def _read_prior(prior: object, names: Sequence[str]) -> NDArray[np.float64] | None:
    """Give a row of shapes and a row of rates."""
    if prior is None:
        return None
    listed: list[Any] = list(prior) if isinstance(prior, list | tuple) else [prior] * len(names)
    for each in listed:
        if not isinstance(each, Gamma | Exponential):
            raise TypeError(f"prior must be a gs.priors.Gamma, or a list of them, but has {each!r}")
    if len(listed) != len(names):
        raise ValueError(
            f"prior has {len(listed)} entries, but the model has {len(names)} precisions: "
            f"{quote(names)}"
        )
    return np.array([[getattr(p, "shape", 1) for p in listed], [p.rate for p in listed]], "f8")


def _make_core(
    data: Data, prior: NDArray[np.float64] | None, device: Device, spectra: Spectra | None = None
) -> "CARCore":
    axes: list[Any] = []
    ratios, identity = 0, -1
    for each in data.structures:
        axes += [factor.encode(ratios) for factor in each._factors]
        identity = ratios + 1 if each._is_leroux else identity
        ratios += each._precisions
    axes = [(*axis, (spectra or {}).get(at)) for at, axis in enumerate(axes)]
    x = np.nan_to_num(data.x)
    return _core.make_car(device, tuple(axes), ratios, identity, data.y, x, x.shape[1], prior)


class CAR:
    """A Gaussian conditional autoregressive model, whose posterior is drawn exactly.

    ``y = phi + X beta + noise``. The noise has precision ``tau[0]``. The field phi has the
    precision matrix ``sum tau[j] Q_j``, where structure j acts along axis j of y, and is flat where
    that is 0. The coefficients have flat priors.

    Parameters
    ----------
    y
        A value for each cell, in the structures' shape or flat in C order, with NaN for a gap. A
        pandas or xarray object is joined to a graph's ids by its labels, and a Series may have a
        level of its index for each axis. Labels are needed if the graph's ids are not sorted.
    structures
        One from ``gpustat.car``, or a list. They may have three precisions in all.
    X
        Covariates: a row for each value of y, or y's shape and then an axis for the columns. A
        pandas or xarray object is aligned with y by its labels and names.
    prior
        One ``gpustat.priors.Gamma`` for every precision, or a list with the noise's first. The
        default is scaled to the data.
    device
        Where to work. By default that is the best GPU, or the CPU for a small model.

    Attributes
    ----------
    structures : list of Structure
        As given.
    names : list of str
        Those of the posterior's draws: the precisions, X's columns, and Leroux's ``rho``.
    prior : list of Gamma
        The prior of each precision, whether given or by default.
    """

    __module__ = "gpustat"

    def __init__(
        self,
        y: Any,
        structures: Structure | Sequence[Structure],
        *,
        X: Any = None,
        prior: Gamma | Sequence[Gamma] | None = None,
        device: str | Device | None = None,
    ) -> None:
        self._describe(reading.read(y, structuring.read(structures), X))
        given = _read_prior(prior, self.names[: self._precisions])
        place = placement.choose(device, y, self._data)
        self._placed = place, _make_core(self._data, given, place)
        self._spec, self._given_prior = place.spec, given
        facts = self._core.facts()
        self._prior = np.array([facts["shape"], facts["rate"]])
        data_warnings.warn_about(self._data, facts)

    def _describe(self, data: Data) -> None:
        self._data, self.structures = data, list(data.structures)
        self.names = ["tau_noise"]
        self._rho: int | None = None  # the place of the first of Leroux's precisions
        for each in data.structures:
            self._rho = len(self.names) if each._is_leroux else self._rho
            self.names += [f"tau_{len(self.names) + j}" for j in range(each._precisions)]
        self._precisions = len(self.names)
        last = [] if self._rho is None else ["rho"]
        for name in data.x_names:
            self.names.append(free_name(name, self.names, last))
        self.names += last

    @classmethod
    def _restored(cls, data: Data, prior: NDArray[np.float64], spec: str) -> Self:
        model = cls.__new__(cls)
        model._describe(data)
        model._prior, model._given_prior, model._spec = prior, prior, spec
        return model

    @cached_property
    def _placed(self) -> tuple[Device, "CARCore"]:
        """Made at first use after loading, so that a saved result opens with no device."""
        return selection.restore(
            self._spec, "a model", lambda place: (place, _make_core(self._data, self._prior, place))
        )

    @property
    def _core(self) -> "CARCore":
        return self._placed[1]

    @property
    def _outline(self) -> Outline:
        text = " + ".join(map(str, self.structures))
        return Outline(text, self.names, self._rho, self._prior, self._data.layout, self._spec)

    def _spectra(self) -> Spectra:
        """Give what an eigensolver found, whose bits depend on its threads and on the device."""
        solved = [at for at, each in enumerate(self._data.factors) if each.entries is not None]
        return {at: self._core.spectrum(at) for at in solved}

    def _with_spectra(self, spectra: Spectra) -> Self:
        """Give this model if it has these, or else a twin that has."""
        if all(np.array_equal(self._core.spectrum(at), own) for at, own in spectra.items()):
            return self
        twin = self._restored(self._data, self._prior, self._spec)
        twin._placed = self.device, _make_core(self._data, self._given_prior, self.device, spectra)
        return twin

    @cached_property
    def _envelope(self) -> NDArray[np.float64]:
        return self._core.envelope()

    @property
    def device(self) -> Device:
        """Where the work runs."""
        return self._placed[0]

    @property
    def prior(self) -> list[Gamma]:
        """The prior of each precision, with the noise's first."""
        return gammas(self._prior)

    def log_density(self, s: Any) -> tuple[Any, Any]:
        """Evaluate the posterior of the precisions' proportions, up to a constant.

        Parameters
        ----------
        s
            A row for each point, of ``tau[j] / sum(tau)`` for every precision but the noise's. A
            row is positive, with a sum below 1. With one such precision, `s` may be flat.

        Returns
        -------
        log_density, rate : ndarray
            One of each for a row. Given the row, ``sum(tau)`` is gamma with that rate.
        """
        shares, width = arrays.real_numbers(s, "s"), self._precisions - 1
        is_flat = width == 1 and shares.ndim < 2
        if not is_flat and (shares.ndim not in (1, 2) or shares.shape[-1] != width):
            raise ValueError(
                f"s must have shape (m, {width}), with a column for each precision but the "
                f"noise's, not {shares.shape}"
            )
        found = self._core.log_density(np.ascontiguousarray(shares.reshape(-1, width), np.float64))
        density, rate = found.reshape(2, *(shares.shape if is_flat else shares.shape[:-1]))
        return density, rate

    def sample(
        self,
        draws: int = 4000,
        *,
        seed: int | None = None,
        progress: bool = True,
        checkpoint: str | os.PathLike[str] | None = None,
    ) -> CARPosterior:
        """Draw from the posterior. The draws are exact and independent, so none is a warm-up.

        Parameters
        ----------
        draws
            How many.
        seed
            The same seed gives the same draws on the same device.
        progress
            Whether to show a progress bar.
        checkpoint
            A file that keeps the run as it goes. If the run is stopped or killed, the same call
            goes on from there, and gives the draws of an unbroken run.
        """
        draws = arguments.whole_number(draws, "draws", 1)
        return sampling.sample(self, draws, seed, arguments.flag(progress, "progress"), checkpoint)

    def __getstate__(self) -> dict[str, Any]:
        return serialization.flatten(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(vars(self._restored(*serialization.restore(state))))

    def __repr__(self) -> str:
        gaps, columns = int(np.isnan(self._data.y).sum()), len(self._data.x_names)
        parts = [counted(len(self._data.y), "cell")]
        parts += [counted(gaps, "gap")] * (gaps > 0) + [counted(columns, "covariate")] * (
            columns > 0
        )
        return f"<CAR {self._outline.structures}: {', '.join(parts)}, on {self._spec}>"
