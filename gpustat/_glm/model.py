"""Generalised linear models."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from gpustat import _core
from gpustat._base.caching import cached_property
from gpustat._core import Array, Device
from gpustat._device import selection
from gpustat._glm import fingerprint, precision, storage, tables, used_columns
from gpustat._glm.base import Model
from gpustat._glm.data import SIDES, Data, given_sides, read_side
from gpustat._glm.family import Family
from gpustat._glm.predictor import Predictor
from gpustat._input import arguments, arrays, frames
from gpustat._input.labels import warn_if_near_equal

if TYPE_CHECKING:
    from gpustat._core import Facts, GLMCore


class GLM(Model):
    """A generalised linear model, with its data on a device.

    Parameters
    ----------
    X
        The predictors, without a column for the intercept: a matrix, a data frame, an Array or one
        column. It may have no columns. The model keeps its own copy, unless X is a
        ``numpy.memmap`` that does not fit, which it reads again in each pass.
    y
        One outcome per row.
    family, link
        Each family's default link is its first: ``"gaussian"`` (identity, log); ``"binomial"`` or
        ``"bernoulli"`` (logit, probit, cloglog, log); ``"poisson"`` (log, identity);
        ``"negative_binomial"`` (log); ``"gamma"`` (log, inverse); ``"tweedie"`` (log);
        ``"multinomial"`` (logit); ``"ordinal"`` (logit, probit).
    intercept
        Whether the first parameter is an intercept. An ordinal model has cutpoints in its place.
    offset
        A known term of each row's linear predictor. A multinomial's has a column for each class
        after the first.
    exposure
        What multiplies each row's rate, such as time at risk. Its log joins the offset.
    trials
        For the binomial family, the trials in which y counts successes.
    weights
        Variance weights. They multiply a Gaussian row's precision, a gamma row's shape, and the
        log-likelihood of a row in the other families. If a binomial y is a share of successes,
        they are its trials, as in R.
    freq_weights
        How many times each row was observed.
    power
        For the Tweedie family, the power of the mean in the variance: 1 or more.
    classes
        The values that y may take, in order, if the data may not show them all. For the binomial
        family, ``[failure, success]``.
    missing
        ``"raise"``, or ``"drop"`` to leave out the rows that have NaN anywhere, with a warning.
    dtype
        How X is stored: ``"double"``, ``"single"`` or ``"half"``. Rows are computed in that
        precision, but half in single, and totals are wider. By default it is double, whatever the
        type of X. A device without float64 then works in single, and the host finishes a fit.
    device
        By default X's own if it is an Array, else the chosen device, else the best GPU unless the
        model is too small to gain from one.
    memory_limit
        Take the device to have only this many bytes, for all the data that gpustat holds there.
        Rows that do not fit stream, with a StreamingWarning. On the CPU, only a memmap can. A pass
        always needs a few blocks: of 1 MiB or more, and on the CPU of 32 MiB.

    Attributes
    ----------
    names : list of str
        What a parameter vector holds: ``Intercept``, the columns of X, and then ``sigma``,
        ``shape`` or the cutpoints. A multinomial has the first two for each class after the first.
    family, link, power, classes, dtype, device
        As above, with the defaults resolved.
    nobs : int
        The number of rows that were kept.
    """

    __module__ = "gpustat"

    _pickled: tuple[str, Data]  # the device's spec and the data, if this came from a pickle
    _memory_limit: int | None = None
    _files: Sequence[Any] = ()  # the memmaps that it streams from
    _file_table: arrays.Table | None = None  # X, as views of those
    _on_device: "GLMCore | None" = None  # see _single_core
    _is_part = False  # of a distributed model
    _is_version_1 = True  # its pickle is, and so a fit's hat is for columns scaled by all the rows

    def __init__(
        self,
        X: Any,
        y: Any,
        family: str = "gaussian",
        *,
        link: str | None = None,
        intercept: bool = True,
        offset: Any = None,
        exposure: Any = None,
        trials: Any = None,
        weights: Any = None,
        freq_weights: Any = None,
        power: float | None = None,
        classes: Any = None,
        missing: str = "raise",
        dtype: DTypeLike | None = None,
        device: str | Device | None = None,
        memory_limit: float | None = None,
    ) -> None:
        found = Family.find(family, link, power)
        intercept = arguments.flag(intercept, "intercept") and found.name != "ordinal"
        sides = given_sides(offset, exposure, trials, weights, freq_weights)
        limit = storage.read_limit(memory_limit)
        read = tables.read_matrix(X, y, found, intercept, sides, classes, missing)
        device = X.device if device is None and isinstance(X, Array) else device
        self._set_up(*read, {}, dtype, device, limit)

    @classmethod
    def from_formula(
        cls,
        formula: str,
        data: Any,
        family: str = "gaussian",
        *,
        link: str | None = None,
        offset: Any = None,
        exposure: Any = None,
        trials: Any = None,
        weights: Any = None,
        freq_weights: Any = None,
        power: float | None = None,
        classes: Any = None,
        missing: str = "raise",
        dtype: DTypeLike | None = None,
        device: str | Device | None = None,
        memory_limit: float | None = None,
    ) -> Self:
        """Make a model from a formula, such as ``"claims ~ bs(age, df=4) + C(zone) * sex"``.

        Parameters
        ----------
        formula
            In formulaic's language, which is close to R's. ``- 1`` removes the intercept. It may
            use your own variables and functions, ``offset(...)`` terms, and for the binomial
            family the outcome ``cbind(successes, failures)``.
        data
            A pandas or Polars frame, or a dict of columns.
        offset, exposure, trials, weights, freq_weights
            As for `GLM`, or the name of a column of `data`.
        family, link, power, classes, missing, dtype, device, memory_limit
            As for `GLM`.
        """
        found, columns = Family.find(family, link, power), frames.columns(data, "data")
        sides = given_sides(offset, exposure, trials, weights, freq_weights)
        index, scope = frames.index(data, *columns.values()), arguments.callers_scope()
        limit = storage.read_limit(memory_limit)
        plan = tables.Plan.of(formula, columns, scope, found, sides, missing)
        model = cls.__new__(cls)
        model._set_up(*plan.read(columns, index, sides, classes), columns, dtype, device, limit)
        model._used = frozenset({*plan.used, *plan.named.values()})
        return model

    def _set_up(
        self,
        data: Data,
        predictor: Predictor,
        columns: Mapping[str, Any],
        dtype: DTypeLike | None,
        device: str | Device | None,
        limit: int | None,
    ) -> None:
        stored = precision.read(dtype)
        self._describe(predictor, data.rows.count, stored)
        self._rows, self._columns, self._memory_limit = data.rows, columns, limit
        self._is_version_1 = False
        # By default, only an X that is narrow already is worth a device without float64.
        wanted = data.table.dtype if self._has_default_dtype else stored
        place = selection.place(device, wanted, worth_a_gpu=storage.is_worth_a_gpu(data.table))
        self._placed = self._pack(data, place)
        if any(facts["streams_from_file"] for facts in self._facts()):
            self._files, self._file_table = storage.files(data.table), data.table

    def _pack(self, data: Data, device: Device) -> tuple[Device, "GLMCore"]:
        pack = partial(
            storage.make_core,
            data,
            self._predictor.intercept,
            is_part=self._is_part,
            scales_by_all_rows=self._is_version_1,
        )
        if device.has_float64 or not self._has_default_dtype:
            return device, pack(self.dtype, device, self._memory_limit)
        host = _core.cpu_device()
        core = pack(self.dtype, host, None)
        with suppress(ValueError):  # the data has passed, so some value is too large for float32
            self._on_device = pack("f4", device, self._memory_limit)
        return device if self._on_device else host, core

    def _facts(self) -> list["Facts"]:
        return [core.facts() for core in (self._core, self._single_core) if core]

    @property
    def _single_core(self) -> "GLMCore | None":
        return self._core and self._on_device  # the first packs both, and checks any files

    def _as_version_1(self, dtype: np.dtype[Any]) -> tuple["GLMCore", fingerprint.Fingerprint]:
        core = self._version_1_core(dtype)
        return core, self._fingerprint(0, core)

    def _version_1_core(self, dtype: np.dtype[Any]) -> "GLMCore":
        data = self._data(np.empty((self.nobs, 0)), ())
        data = replace(data, table=self._file_table) if self._file_table else self._own_data()
        is_able = self.device.has_float64 or dtype != np.float64
        device = self.device if is_able else _core.cpu_device()
        return storage.make_core(
            data, self._predictor.intercept, dtype, device, self._memory_limit, self._is_part, True
        )

    @cached_property
    def _placed(self) -> tuple[Device, "GLMCore"]:
        """Made at first use after unpickling, so that a pickled result opens with no device."""
        spec, data = self._pickled
        return selection.restore(spec, "a model", lambda device: self._pack(data, device))

    @property
    def device(self) -> Device:
        """Where the data is."""
        return self._placed[0]

    @property
    def is_streaming(self) -> bool:
        """Whether some rows do not fit the device, and are loaded again in each pass."""
        return any(facts["streamed_rows"] for facts in self._facts())

    @property
    def _spec(self) -> str:
        return self.device.spec

    @property
    def _core(self) -> "GLMCore":
        if self._files:
            storage.check_files(self._files)
        return self._placed[1]

    def _data(self, x: NDArray[np.float64], names: tuple[str, ...]) -> Data:
        """Give this model's outcomes and sides, with other columns."""
        sides = {
            name: side for name in ("y", *SIDES) if (side := self._core.side(name)) is not None
        }
        table = arrays.Table(tuple(x.T), len(x), names, False, x.dtype)
        return Data(self._predictor.family, table, sides, self._rows)

    def _own_data(self) -> Data:
        return self._data(self._core.columns(0, self.nobs), self._predictor.columns)

    def _null_core(self, intercept: bool) -> "GLMCore":
        data = self._data(np.empty((self.nobs, 0)), ())
        return storage.make_core(data, intercept, "f8", _core.cpu_device(), None, self._is_part)

    @contextmanager
    def _without_columns(self, intercept: bool) -> Iterator["GLMCore"]:
        yield self._null_core(intercept)

    def __getstate__(self) -> dict[str, Any]:
        packed = ("_placed", "_on_device", "_files", "_file_table")
        state = {k: value for k, value in vars(self).items() if k not in packed}
        if self._files:
            storage.check_pickle(self.nobs, len(self._predictor.columns))
        if design := self._predictor.design:
            # A model from a pickle of version 1 knows only from its predictor what it has used.
            used = {*self._used, *design.columns, *self._predictor.sides.values()}
            kept = {
                name: used_columns.bare(own) for name, own in self._columns.items() if name in used
            }
            state |= {"_columns": kept, "_is_pruned": True}
        if "_pickled" not in state:
            state["_pickled"] = self.device.spec, self._own_data()
        return state

    def _column(self, obj: Any, name: str) -> Any:
        """Look a name up in a formula's data. Anything else is given back."""
        if not isinstance(obj, str):
            return obj
        if not self._predictor.design:
            raise TypeError(f"{name} can be a column's name only for a model from a formula")
        used_columns.require([obj], self._columns, self._is_pruned)
        self._used |= {obj}
        return self._columns[obj]

    def _offset(self, offset: Any) -> NDArray[Any] | None:
        if offset is None:
            return None
        offset = self._column(offset, "offset")
        return read_side(self._rows, self._predictor.family, "offset", offset).reshape(-1)

    def _totals(self, params: NDArray[Any], offset: Any) -> tuple[Any, NDArray[np.float64]]:
        return self._core.value_and_grad(params, self._offset(offset))

    def _by_row(self, result: str, params: NDArray[Any], offset: Any) -> NDArray[np.float64]:
        return self._core.rows(result, params, self._offset(offset))

    def _observed(self, params: NDArray[Any]) -> tuple[NDArray[Any], ...]:
        return self.pointwise(params), np.asarray(self._core.side("y")), self._rows.positions

    def _fingerprint(
        self, first: int = 0, core: "GLMCore | None" = None
    ) -> fingerprint.Fingerprint:
        return fingerprint.of_rows(
            core or self._core, self.nobs, len(self._predictor.columns), first
        )

    def _rows_that_count(self) -> NDArray[np.bool_]:
        """Mark the rows that have weight and trials."""
        counts = np.ones(self.nobs, bool)
        for name in ("weights", "freq_weights", "trials"):
            if (side := self._core.side(name)) is not None:
                counts &= side > 0
        return counts

    def _groups(self, groups: Any) -> tuple[NDArray[np.int64], Any, NDArray[np.bool_]]:
        """Give each row's cluster, the clusters' labels, and which hold a row that counts."""
        counts = self._rows_that_count()
        codes, labels = self._rows.clusters(self._column(groups, "groups"), counts)
        return codes, labels, np.bincount(codes[counts], None, len(labels)) > 0

    def _clusters(self, groups: Any) -> tuple[Any, int]:
        codes, labels, counts = self._groups(groups)
        warn_if_near_equal(labels[counts], "groups has the clusters")
        return codes, int(counts.sum())

    def _fraction_row(self) -> str | None:
        row = self._core.facts()["fraction_row"]
        return str(row) if row >= 0 else None

    def __repr__(self) -> str:
        return (
            f"<GLM {self._predictor.family}: {self.nobs} rows, {len(self.names)} parameters, "
            f"{self.dtype}, {'streaming to' if self.is_streaming else 'on'} {self._spec}>"
        )
