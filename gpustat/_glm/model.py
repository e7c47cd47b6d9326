"""`GLM`: a generalised linear model whose rows are on one device."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial, reduce
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from gpustat import _core
from gpustat._base.caching import cached_property
from gpustat._core import Array, Device
from gpustat._device import selection
from gpustat._glm import clusters, fingerprint, precision, storage, tables, used_columns
from gpustat._glm.absorbed import plan as absorbed_plan
from gpustat._glm.absorbed.fit import AbsorbedFit
from gpustat._glm.base import Model
from gpustat._glm.data import (
    ROW_ARGUMENTS,
    Data,
    collect_row_arguments,
    read_row_argument,
    refuse_column_names,
    without_columns,
)
from gpustat._glm.fingerprint import Fingerprint
from gpustat._glm.fit import GLMFit
from gpustat._glm.fit_options import FitOptions
from gpustat._glm.predictor import Predictor
from gpustat._glm.r_families import find_family
from gpustat._glm.robust import Clusters
from gpustat._glm.rows import Rows
from gpustat._glm.stored_x import StoredX, with_small_codes
from gpustat._glm.types import BoolArray, FloatArray, Index, IntArray, RowValues, TableLike
from gpustat._input import arguments, arrays, frames
from gpustat._input.labels import warn_if_near_equal
from gpustat._io import migrations

if TYPE_CHECKING:
    from gpustat._core import Facts, GLMCore


class GLM(Model[FloatArray]):
    """A generalised linear model, with its data on a device.

    Making the model copies the data to the device, once. You can then `fit` it, `sample` its
    posterior, or evaluate its likelihood. `from_formula` makes a model from a formula and a table.

    Parameters
    ----------
    X : array_like, DataFrame, scipy.sparse array or Array
        The predictors, without a column for the intercept. X may be a single column, or have no
        columns. A frame's categorical and text columns are factors, which are coded and named as
        in a formula. The model keeps its own copy. The exception is a ``numpy.memmap`` that is too
        large for memory, which the model reads again in each pass.
    y : array_like
        The outcome of each row. A binomial y may hold shares from 0 to 1; see `fit`.
    family : str, default "gaussian"
        The distribution of y. The choices follow, each with its links, of which the first is the
        default: ``"gaussian"`` (identity, log); ``"binomial"`` or ``"bernoulli"`` (logit, probit,
        cloglog, log, identity); ``"poisson"`` (log, identity); ``"negative_binomial"`` (log);
        ``"gamma"`` (log, inverse); ``"tweedie"`` (log); ``"multinomial"`` (logit); ``"ordinal"``
        (logit, probit). For a quasi-Poisson or quasi-binomial model, see `scale` in `fit`.
    link : str, optional
        The link function.
    intercept : bool, default True
        Whether the first parameter is an intercept. An ordinal model has cutpoints in its place.
    offset : array_like, optional
        A known term in each row's linear predictor. A multinomial model's offset has a column for
        each class after the first.
    exposure : array_like, optional
        A multiplier of each row's rate, such as the time at risk. Its log is added to the offset.
        It needs the log or cloglog link.
    trials : array_like, optional
        For the binomial family, the number of trials in which y counts the successes.
    weights : array_like, optional
        Variance weights. They multiply the precision of a Gaussian row, the shape of a gamma row,
        and the log-likelihood of a row in the other families. If a binomial y holds proportions,
        the weights are the numbers of trials, as in R.
    freq_weights : array_like, optional
        How many times each row was observed.
    power : float, optional
        For the Tweedie family, the variance is proportional to the mean to this power. It must be
        1 or more.
    classes : sequence, optional
        The values that a multinomial or ordinal y may take, in order. Give them if the data may
        not show them all, or if an ordinal y is text. For the binomial family, they are
        ``[failure, success]``.
    missing : {"raise", "drop"}, default "raise"
        What to do with a row that has a NaN anywhere. ``"drop"`` leaves it out, with a warning.
    dtype : {"double", "single", "half"} or dtype, optional
        The precision in which X is stored and each row is computed, except that half precision is
        computed in single. Sums over rows use a higher precision. The default is double, whatever
        the type of X. With the default, a device that lacks float64 works in single precision, and
        the CPU finishes a fit in double.
    device : str or Device, optional
        Where the data goes. The default is the device of X if that is an `Array`, or else the one
        chosen by `use_device`, `set_device` or ``GPUSTAT_DEVICE``. Failing those, it is the best
        GPU, unless the model is too small to gain from one.
    memory_limit : float, optional
        The most bytes to use on the device, for all the data that gpustat holds there. Rows that
        do not fit are streamed in each pass, with a `StreamingWarning`. On the CPU, only a memmap
        can stream. Whatever the limit, a pass needs room for a few chunks of rows, each of at
        least 1 MiB on a GPU and 32 MiB on the CPU.

    Attributes
    ----------
    names : list of str
        The names of a parameter vector's entries: any ``Intercept``, the columns of X, and then any
        ``sigma``, ``shape`` or cutpoints. A multinomial model has an intercept and coefficients for
        each class after the first.
    family, link, power, classes, dtype
        The arguments, with their defaults filled in. ``"bernoulli"`` is reported as ``"binomial"``.
    nobs : int
        The number of rows that were kept.

    Examples
    --------
    >>> hours = [1, 2, 3, 4, 5, 6, 7, 8]
    >>> passed = [0, 0, 1, 0, 1, 0, 1, 1]
    >>> model = gs.GLM(hours, passed, "binomial")
    >>> model.names
    ['Intercept', 'x1']
    >>> model.fit().params.round(2).tolist()
    [-2.67, 0.59]
    """

    __module__ = "gpustat"

    _pickled: tuple[str, Data]  # the device's spec and the data, if the model came from a pickle
    _memory_limit: int | None = None
    _memmaps: Sequence[storage.Memmap] = ()  # the files that X streams from
    _memmap_table: arrays.Table | None = None  # X, as views of those files
    _packed_single: GLMCore | None = None  # see PackedModel.single_core
    _is_shard = False  # the model is one partition of a distributed model
    # Pickles of format version 1 lack this attribute, so they get True. Their fits' hat matrices
    # are for columns that were standardised over all the rows, even those of zero weight.
    _is_version_1 = True

    def __init__(
        self,
        X: ArrayLike | TableLike,
        y: ArrayLike,
        family: str = "gaussian",
        *,
        link: str | None = None,
        intercept: bool = True,
        offset: ArrayLike | None = None,
        exposure: ArrayLike | None = None,
        trials: ArrayLike | None = None,
        weights: ArrayLike | None = None,
        freq_weights: ArrayLike | None = None,
        power: float | None = None,
        classes: Iterable[Hashable] | None = None,
        missing: str = "raise",
        dtype: DTypeLike | None = None,
        device: str | Device | None = None,
        memory_limit: float | None = None,
    ) -> None:
        model_family = find_family(family, link, power)
        intercept = arguments.flag(intercept, "intercept") and not model_family.has_cutpoints
        row_arguments = collect_row_arguments(offset, exposure, trials, weights, freq_weights)
        limit = storage.read_memory_limit(memory_limit)
        if factors := tables.factor_columns(X):
            refuse_column_names(row_arguments)
            columns = tables.frame_columns(X, y, factors)
            plan = tables.plan_for_frame(columns, model_family, intercept, missing)
            index = frames.row_index(X, y, *row_arguments.values())
            with plan.naming_missing_values(columns, index, row_arguments):
                data, predictor = plan.read(columns, index, row_arguments, classes)
                self._set_up(data, predictor, {}, dtype, device, limit)
            return
        data, predictor = tables.read_matrix(
            X, y, model_family, intercept, row_arguments, classes, missing
        )
        device = X.device if device is None and isinstance(X, Array) else device
        self._set_up(data, predictor, {}, dtype, device, limit)

    @classmethod
    def from_formula(
        cls,
        formula: str,
        data: TableLike,
        family: str = "gaussian",
        *,
        link: str | None = None,
        offset: RowValues | None = None,
        exposure: RowValues | None = None,
        trials: RowValues | None = None,
        weights: RowValues | None = None,
        freq_weights: RowValues | None = None,
        power: float | None = None,
        classes: Iterable[Hashable] | None = None,
        missing: str = "raise",
        dtype: DTypeLike | None = None,
        device: str | Device | None = None,
        memory_limit: float | None = None,
    ) -> Self:
        """Make a model from a formula, such as ``"claims ~ bs(age, df=4) + C(zone) * sex"``.

        Parameters
        ----------
        formula : str
            A formula in formulaic's language, which is close to R's. ``- 1`` removes the
            intercept. The formula may use your own variables and functions, and ``offset(...)``
            terms. For the binomial family, the outcome may be ``cbind(successes, failures)``.
            Factors after a bar, as in ``"y ~ x | firm + year"``, are absorbed: each level has a
            fixed effect, which is in `GLMFit.absorbed` and not among the parameters. A group whose
            effect has no finite estimate is set aside, with a `DataWarning`.
        data : DataFrame or dict
            A pandas or Polars frame, or a dict of columns.
        family : str, default "gaussian"
            The distribution of the outcome, as for `GLM`.
        offset, exposure, trials, weights, freq_weights : array_like or str, optional
            As for `GLM`, or the name of a column of `data`.
        link, power, classes, missing, dtype, device, memory_limit
            As for `GLM`.

        Returns
        -------
        GLM
            The model. Its results are labelled with the names of the formula's columns.

        Examples
        --------
        >>> data = pd.DataFrame({
        ...     "claims": [3, 5, 12, 8],
        ...     "zone": ["rural", "rural", "urban", "urban"],
        ...     "years": [10, 30, 30, 20],
        ... })
        >>> model = gs.GLM.from_formula("claims ~ zone", data, "poisson", exposure="years")
        >>> np.exp(model.fit().params).round(2).to_dict()
        {'Intercept': 0.2, 'zone[T.urban]': 2.0}

        Absorb an effect for each zone:

        >>> model = gs.GLM.from_formula("claims ~ years | zone", data)
        >>> model.fit().params.round(2).to_dict()
        {'years': 0.16}
        """
        model_family, columns = find_family(family, link, power), frames.columns(data, "data")
        row_arguments = collect_row_arguments(offset, exposure, trials, weights, freq_weights)
        index, scope = frames.row_index(data, *columns.values()), arguments.callers_scope()
        limit = storage.read_memory_limit(memory_limit)
        plan = absorbed_plan.parse(formula, columns, scope, model_family, row_arguments, missing)
        return cls._from_plan(plan, columns, index, row_arguments, classes, dtype, device, limit)

    @classmethod
    def _from_plan(
        cls,
        plan: tables.Plan,
        columns: Mapping[str, Any],
        index: Index | None,
        row_arguments: Mapping[str, object],
        classes: Iterable[Hashable] | None,
        dtype: DTypeLike | None,
        device: str | Device | None,
        limit: int | None,
    ) -> Self:
        """Make a model from a formula that has been parsed."""
        model = cls.__new__(cls)
        with plan.naming_missing_values(columns, index, row_arguments):
            model_data, predictor = plan.read(columns, index, row_arguments, classes)
            if isinstance(model_data, absorbed_plan.AbsorbedData):
                model._absorbed = model_data.groups
            # Marginal effects evaluate some terms again. They read the other variables from X.
            coded = predictor.design.coded_columns if predictor.design else ()
            kept = used_columns.with_copies(columns, coded)
            model._set_up(model_data, predictor, kept, dtype, device, limit)
        model._used_columns = plan.used_columns
        return model

    def _set_up(
        self,
        data: Data,
        predictor: Predictor,
        columns: Mapping[str, Any],
        dtype: DTypeLike | None,
        device: str | Device | None,
        memory_limit: int | None,
    ) -> None:
        """Choose a device and pack the data there. `columns` is a formula's whole table."""
        storage_dtype = precision.read(dtype)
        self._set_attributes(predictor, data.rows.count, storage_dtype)
        self._rows, self._columns, self._memory_limit = data.rows, columns, memory_limit
        self._is_version_1 = False
        # By default, a device without float64 is chosen only if X is already narrower than that.
        needed_dtype = data.table.dtype if self._has_default_dtype else storage_dtype
        is_large = storage.is_worth_a_gpu(data.table)
        self._placed = self._pack(
            data, selection.choose_device(device, needed_dtype, prefer_gpu=is_large)
        )
        if any(facts["streams_from_file"] for facts in self._facts_of_cores()):
            self._memmaps, self._memmap_table = storage.backing_memmaps(data.table), data.table

    def _pack(self, data: Data, device: Device) -> tuple[Device, GLMCore]:
        """Pack the data. Returns the device that does most of the work, and the core in `dtype`.

        With the default dtype on a device without float64, that core is on the CPU, and the device
        gets a second core in single precision. A model with absorbed effects has no use for one.
        """
        pack = partial(
            storage.make_core,
            data,
            self._predictor.intercept,
            is_shard=self._is_shard,
            scales_by_all_rows=self._is_version_1,
        )
        if device.has_float64 or not self._has_default_dtype:
            return device, pack(self.dtype, device, self._memory_limit)
        host = _core.cpu_device()
        core = pack(self.dtype, host, None)
        if self._absorbed:
            return host, core
        # The data is valid in double, so an error here means that a value overflows float32.
        with suppress(ValueError):
            self._packed_single = pack("f4", device, self._memory_limit)
        return device if self._packed_single else host, core

    @cached_property
    def _placed(self) -> tuple[Device, GLMCore]:
        """Return the device and the core, as `_pack` does.

        An unpickled model packs its data at first use, so that a pickled result opens without a
        device. Any other model has set this attribute already.
        """
        device_spec, data = self._pickled
        return selection.rebuild_on_device(
            device_spec, "a model", lambda device: self._pack(data, device)
        )

    @property
    def device(self) -> Device:
        """The device that holds the data."""
        return self._placed[0]

    @property
    def is_streaming(self) -> bool:
        """Whether some rows do not fit on the device, and are loaded again in each pass."""
        return any(facts["streamed_rows"] for facts in self._facts_of_cores())

    @property
    def _device_spec(self) -> str:
        return self.device.spec

    @property
    def _core(self) -> GLMCore:
        storage.check_not_truncated(self._memmaps)
        return self._placed[1]

    @property
    def _single_core(self) -> GLMCore | None:
        return self._core and self._packed_single  # _core packs both cores, and checks any memmaps

    def _local_rows(self) -> Rows:
        return self._rows

    def _facts_of_cores(self) -> list[Facts]:
        return [core.facts() for core in (self._core, self._single_core) if core]

    def _data_with_x(self, table: arrays.Table) -> Data:
        """Read the row data back from the core, and pair it with X."""
        row_data = {
            name: values
            for name in ("y", *ROW_ARGUMENTS)
            if (values := self._core.row_data(name)) is not None
        }
        return Data(self._predictor.family, table, row_data, self._rows)

    def _data_without_x(self) -> Data:
        return self._data_with_x(without_columns(self.nobs))

    def _unpacked_data(self) -> Data:
        table = StoredX(self._core, self._predictor.columns).read(0, self.nobs)
        return self._data_with_x(replace(table, terms=with_small_codes(table.terms)))

    def _version_1_core(self, dtype: np.dtype[Any]) -> GLMCore:
        if self._memmap_table:
            data = self._data_with_x(self._memmap_table)
        else:
            data = self._unpacked_data()
        if data.table.terms:  # that version stored dummies
            dummies = tuple(data.table.to_dense().T)
            data = replace(data, table=replace(data.table, data=dummies, picks=None, terms=()))
        supports_dtype = self.device.has_float64 or dtype != np.float64
        device = self.device if supports_dtype else _core.cpu_device()
        intercept, limit = self._predictor.intercept, self._memory_limit
        return storage.make_core(
            data, intercept, dtype, device, limit, self._is_shard, scales_by_all_rows=True
        )

    def _repack_as_version_1(self, dtype: np.dtype[Any]) -> tuple[GLMCore, Fingerprint]:
        core = self._version_1_core(dtype)
        return core, self._fingerprint(0, core)

    def _null_core(self, intercept: bool) -> GLMCore:
        data = self._data_without_x()
        return storage.make_core(data, intercept, "f8", _core.cpu_device(), None, self._is_shard)

    @contextmanager
    def _null_model(self, intercept: bool) -> Iterator[GLMCore]:
        yield self._null_core(intercept)

    def __getstate__(self) -> dict[str, Any]:
        """Replace the packed rows by plain arrays, and drop the table's unused columns."""
        packed = ("_placed", "_packed_single", "_memmaps", "_memmap_table")
        state = {name: value for name, value in vars(self).items() if name not in packed}
        if self._memmap_table:
            storage.check_pickle_size(self.nobs, len(self._memmap_table.dense_positions))
        if (design := self._predictor.design) and self._columns:
            # A model from a pickle of version 1 has no _used_columns, so ask its predictor too.
            used = {*self._used_columns, *design.columns, *self._predictor.row_sources.values()}
            state["_is_pruned"] = True
            state["_columns"] = {
                name: used_columns.strip_metadata(column)
                for name, column in self._columns.items()
                if name in used
            }
        if "_pickled" not in state:
            state["_pickled"] = self.device.spec, self._unpacked_data()
        return state

    __setstate__ = migrations.set_state

    def _look_up_column(self, value: object, argument: str) -> object:
        """If `value` is a name, return that column of the formula's table. Else return `value`."""
        if not isinstance(value, str):
            return value
        if not (self._columns or self._is_pruned):
            raise TypeError(f"{argument} can be a column's name only for a model from a formula")
        used_columns.require([value], self._columns, self._is_pruned)
        self._used_columns |= {value}
        return self._columns[value]

    def _read_offset(self, offset: RowValues | None) -> NDArray[Any] | None:
        if offset is None:
            return None
        values = self._look_up_column(offset, "offset")
        return read_row_argument(self._rows, self._predictor.family, "offset", values).reshape(-1)

    def _value_and_grad(
        self, params: NDArray[Any], offset: RowValues | None
    ) -> tuple[float | FloatArray, FloatArray]:
        return self._core.value_and_grad(params, self._read_offset(offset))

    def _row_result(self, name: str, params: NDArray[Any], offset: RowValues | None) -> FloatArray:
        return self._core.rows(name, params, self._read_offset(offset))

    def _fingerprint(self, first_row: int = 0, core: GLMCore | None = None) -> Fingerprint:
        names = self._predictor.columns
        return fingerprint.compute(core or self._core, self.nobs, names, first_row)

    def _rows_with_weight(self) -> BoolArray:
        """Mark the active rows: those whose weights and trials are all positive."""
        has_weight = np.ones(self.nobs, bool)
        for name in ("weights", "freq_weights", "trials"):
            if (values := self._core.row_data(name)) is not None:
                has_weight &= values > 0
        return has_weight

    def _number_clusters(self, groups: object) -> tuple[IntArray, Index, BoolArray]:
        """Return each row's cluster number, the clusters' labels, and which have an active row."""
        has_weight = self._rows_with_weight()
        codes, labels = self._rows.read_clusters(self._look_up_column(groups, "groups"), has_weight)
        if has_weight.all():
            return codes, labels, np.ones(len(labels), bool)
        return codes, labels, np.bincount(codes[has_weight], None, len(labels)) > 0

    def _read_clusters(self, groups: object) -> tuple[Clusters, int]:
        if names := clusters.crossed_names(groups, self._columns):
            codes = reduce(_core.number_pairs, (self._number_clusters(name)[0] for name in names))
            return codes, int(np.count_nonzero(np.bincount(codes[self._rows_with_weight()])))
        codes, labels, has_weight = self._number_clusters(groups)
        warn_if_near_equal(labels[has_weight], "groups has the clusters")
        return codes, int(has_weight.sum())

    def _fit(self, options: FitOptions, groups: object, tol: float, max_iter: int) -> GLMFit:
        if self._absorbed:
            return AbsorbedFit._of(self, options, groups, tol, max_iter)
        return super()._fit(options, groups, tol, max_iter)

    def _fractional_row(self) -> str | None:
        row = self._core.facts()["fraction_row"]
        return str(row) if row >= 0 else None

    def __repr__(self) -> str:
        absorbing = f"absorbing {' + '.join(self._absorbed.names)}, " if self._absorbed else ""
        return (
            f"<GLM {self._predictor.family}: {self.nobs} rows, {len(self.names)} parameters, "
            f"{absorbing}{self.dtype}, "
            f"{'streaming to' if self.is_streaming else 'on'} {self._device_spec}>"
        )
