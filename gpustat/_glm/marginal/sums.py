"""The passes over the rows. See csrc/models/glm/predict/averages.h.

If a fit needs few derivatives, the device multiplies by its own X and by X'. Otherwise each chunk
of X is read once, for all the jobs.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from gpustat import _core
from gpustat._glm import products
from gpustat._glm.marginal import nodes
from gpustat._glm.marginal.jobs import Job
from gpustat._glm.marginal.source import Source
from gpustat._glm.products import CoreTerm
from gpustat._glm.types import FloatArray
from gpustat._input import arrays, limits

_PANEL = 8  # the core's GS_PANEL_CASES
_MAX_DEVICE_VECTORS = 16  # of derivatives, each with a number for every row
_MAX_DEVICE_NUMBERS = 1 << 27
_MAX_BATCH_BYTES = 1 << 28  # of the z of the jobs that share a pass


@dataclass(frozen=True)
class Groups:
    """Each row's group, from 0. With no codes, there is one."""

    codes: NDArray[np.int32] | None = None
    count: int = 1


@dataclass(frozen=True)
class Sums:
    """The sums of one job, at its nodes if it has `weights` (nodes.py), and else at its cases."""

    weights: FloatArray | None
    values: FloatArray  # by node, draw, group and mean
    # The derivatives, if there is one draw and they were asked for. Each starts with the axes of
    # node, group and mean. The first is by theta, and the second by slot of z and linear predictor.
    by_theta: FloatArray
    by_b: FloatArray

    def at_cases(self) -> FloatArray:
        """Give the values by case, draw, group and mean."""
        if self.weights is None:
            return self.values
        return np.asarray(np.einsum("skd,kdgm->sdgm", self.weights, self.values))


def batches(jobs: Iterable[Job], row_count: int) -> Iterator[list[Job]]:
    """Gather the jobs that can share a pass without filling the memory."""
    batch: list[Job] = []
    for job in jobs:
        batch.append(job)
        if row_count * sum(each.row_bytes for each in batch) > _MAX_BATCH_BYTES:
            yield batch
            batch = []
    yield from [batch] * bool(batch)


def _take(terms: Iterable[CoreTerm], chunk: slice) -> tuple[CoreTerm, ...]:
    """Give a range of the rows. The entries of a sparse term are left whole."""
    return tuple(
        (count, None, indices[chunk], None if values is None else values[chunk])
        if starts is None
        else (count, starts[chunk.start : chunk.stop + 1], indices, values)
        for count, starts, indices, values in terms
    )


class _Cases:
    """The core's cases for one job: each node, or each of the job's own cases, in each draw."""

    def __init__(self, source: Source, job: Job, theta: FloatArray) -> None:
        predictors, (z, cases, columns, values) = source.family.predictors, job.entries
        shape = job.slots * job.count, len(theta) - predictors + 1
        matrix: Any = sparse.csr_array((values, (z * job.count + cases, columns)), shape)
        b = np.stack([matrix @ theta[k : k + shape[1]] for k in range(predictors)])
        self.b = b.reshape(predictors, job.slots, job.count, -1).swapaxes(0, 1)
        self.weights = None
        if job.slots == 1 and (chosen := nodes.choose(source.family, self.b[0], job.is_slope)):
            self.b, self.weights = chosen.b[None], chosen.weights
        self.job, self.count = job, self.b.shape[2]
        # The positions in theta that z'b takes the place of.
        self.replaced = (
            job.columns[: 0 if job.is_slope else None, None] + range(predictors)
        ).ravel()


class _Call:
    """Jobs that have the same z, and their sums so far."""

    def __init__(self, members: Sequence[tuple[int, _Cases]], cutpoints: FloatArray) -> None:
        """Each member has the number of its linear predictors. `cutpoints` are by draw."""
        self.members, self.job, draws = members, members[0][1].job, cutpoints.shape[1]
        b = np.concatenate([cases.b for _, cases in members], axis=2)
        bases = np.repeat([base for base, _ in members], [cases.count for _, cases in members])
        self.count = len(bases) * draws
        padded = np.minimum(np.arange(self.count + -self.count % _PANEL), self.count - 1)
        self.arguments: dict[str, Any] = {
            "is_slope": self.job.is_slope,
            "cases": self.count,
            "bases": (bases[:, None] * draws + np.arange(draws)).ravel()[padded],
            "cutpoints": cutpoints.take(padded % draws, axis=1),
            "b": b.reshape(*b.shape[:2], -1).take(padded, axis=2),
        }
        self.sums: Any = None  # by case, group and entry
        self.stored_sums: FloatArray | None = None  # by case, group, mean, column and predictor


class _Pass:
    """One pass over the rows, for some jobs and some columns of theta."""

    def __init__(
        self, source: Source, jobs: Sequence[Job], theta: FloatArray, groups: Groups, has_x: bool
    ) -> None:
        self._source, self._rows, self._groups, self._has_x = source, source.rows, groups, has_x
        family, self._draws = source.family, theta.shape[1]
        self._means = family.cuts or (len(family.classes) if family.has_classes else 1)
        self._predictors = family.predictors
        self._cases = [_Cases(source, job, theta) for job in jobs]
        thetas: dict[bytes, FloatArray] = {}
        by_z: dict[object, list[tuple[int, _Cases]]] = {}
        for number, cases in enumerate(self._cases):
            key = cases.replaced.tobytes()
            thetas.setdefault(key, theta.copy())[cases.replaced] = 0
            z = (cases.job.is_slope,) if cases.job.slots == 1 else number
            by_z.setdefault(z, []).append((list(thetas).index(key), cases))
        self._thetas = np.hstack(list(thetas.values()))
        cutpoints = theta[source.x_size : source.part_starts[0]]
        self._calls = [_Call(members, cutpoints) for members in by_z.values()]
        self._effects = self._thetas[source.part_starts[0] : -1]
        self._with_errors = source.level_terms(sum(part.has_errors for part in source.parts))
        self._to_columns: Any = None  # from the slots of X, if the host has multiplied by it

    def _add(self, call: _Call, chunk: slice, eta: FloatArray, x: arrays.Table | None) -> None:
        """Add a chunk of the rows. If there is no `x`, the chunk is all the rows in the core."""
        family, weights = self._source.family, self._rows.weights
        codes, count = self._groups.codes, self._groups.count
        dense, terms = (products.host_columns(x), products.core_terms(x)) if x else ((), ())
        sums, derivatives = _core.sum_averages(
            family.number(),
            len(family.classes),
            rows=chunk.stop - chunk.start,
            eta=eta,
            z=(tuple(column[chunk] for column in call.job.dense), _take(call.job.terms, chunk)),
            x=(dense, terms + _take(self._with_errors, chunk)) if self._has_x else None,
            weights=None if weights is None else weights[chunk],
            groups=None if codes is None else codes[chunk],
            group_count=count,
            wants_rows=x is None,
            **call.arguments,
        )
        # With many groups and levels, a copy of the sums would take as long as making them.
        call.sums = sums if call.sums is None else np.add(call.sums, sums, out=call.sums)
        if x is None:
            assert self._rows.core is not None
            shape = count, self._means, self._predictors, call.count, -1
            stored = _core.stored_column_sums(self._rows.core, derivatives).reshape(shape)
            call.stored_sums = stored.transpose(3, 0, 1, 4, 2)

    def _run_on_device(self, core: _core.GLMCore) -> None:
        source, count = self._source, self._rows.count
        betas: FloatArray = self._thetas[: source.x_size].reshape(
            -1, self._predictors, self._thetas.shape[1]
        )
        betas = betas[int(not source.predictor.intercept) :].T.reshape(betas.shape[2], -1)
        params = np.ones((len(betas), len(source.predictor.names)))
        params[:, : betas.shape[1]] = betas
        params[:, params.shape[1] - source.family.cuts :] = np.arange(source.family.cuts)
        eta = core.rows("predictors", params, None).reshape(len(params), count, -1)
        eta = np.ascontiguousarray(eta.swapaxes(1, 2))
        if terms := tuple(source.level_terms()):
            vectors = np.pad(self._effects, [(1, 0), (0, 0)])
            eta[:, 0] += products.multiply(arrays.named_table([], count), vectors, more_terms=terms)
        for call in self._calls:
            self._add(call, slice(0, count), eta, None)

    def _run_on_host(self) -> None:
        source, data, bases = self._source, self._rows.data, self._thetas.shape[1]
        betas: FloatArray = self._thetas[: source.x_size].reshape(-1, self._predictors, bases)
        betas, vectors = betas.swapaxes(1, 2).reshape(len(betas), -1), None
        for chunk, x in data.chunks(betas.shape[1]):
            if vectors is None:
                self._to_columns = products.slot_matrix(x).T
                vectors = products.by_slot(x, betas)
                vectors = np.vstack([vectors, self._effects]) if source.parts else vectors
            terms = _take(source.level_terms(), chunk)
            eta = products.multiply(x, vectors, data.device_spec, more_terms=terms)
            data.check_products(chunk, eta[0])
            eta = eta.reshape(bases, self._predictors, x.rows)
            eta += np.transpose(source.predictor.total_offset(data, chunk))
            for call in self._calls:
                self._add(call, chunk, eta, x)

    def _derivatives(self, call: _Call, entries: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Split the derivatives, which are by case, group and entry, as `Sums` has them."""
        leading = (*entries.shape[:2], self._means)
        slots = entries.reshape(*leading[:2], -1, self._means, self._predictors).swapaxes(2, 3)
        part_slots = sum(term[0] for term in self._with_errors)
        of_x, of_parts, by_b = np.split(slots, [-call.job.slots - part_slots, -call.job.slots], 3)
        if (columns := call.stored_sums) is None:
            flat = np.moveaxis(of_x, 3, 0).reshape(of_x.shape[3], -1)
            columns = np.moveaxis(
                (self._to_columns @ flat).reshape(-1, *leading, self._predictors), 0, 3
            )
        # Raising a cutpoint is lowering the constant, for the probability of being above it.
        cuts = -of_x[..., 0, :1] * np.eye(self._means, self._source.family.cuts)
        pieces = columns.reshape(*leading, -1), cuts, of_parts[..., 0]
        return np.concatenate(pieces, axis=3), by_b

    def _finish(self, call: _Call) -> Iterator[tuple[_Cases, Sums]]:
        count, means = self._groups.count, self._means
        sums = call.sums.reshape(len(call.sums) // count, count, -1, _PANEL)
        sums = sums.transpose(0, 3, 1, 2).reshape(-1, count, sums.shape[2])[: call.count]
        values = sums[..., :means].reshape(-1, self._draws, count, means)
        by_theta = by_b = np.empty((len(values), 0))
        if self._has_x:
            by_theta, by_b = self._derivatives(call, sums[..., means:])
        start = 0
        for _, cases in call.members:
            own = slice(start, start := start + cases.count)
            if self._has_x:
                by_theta[own][..., cases.replaced[cases.replaced < self._source.gradient_size]] = 0
            yield cases, Sums(cases.weights, values[own], by_theta[own], by_b[own])

    def run(self) -> list[Sums]:
        """Give the sums of each job."""
        per_case = self._groups.count * self._means * self._predictors
        vectors = per_case * sum(call.count for call in self._calls)
        slots = self._source.gradient_size // self._predictors * self._has_x
        size = sum((call.count + _PANEL) * (1 + slots + call.job.slots) for call in self._calls)
        remedy = "ask for fewer variables, values or groups at a time"
        limits.check_memory(40.0 * per_case * size, "the averages and their derivatives", remedy)
        max_vectors = min(_MAX_DEVICE_VECTORS, max(_MAX_DEVICE_NUMBERS // self._rows.count, 1))
        if self._has_x and self._rows.core and vectors <= max_vectors:
            self._run_on_device(self._rows.core)
        else:
            self._run_on_host()
        sums = dict(pair for call in self._calls for pair in self._finish(call))
        return [sums[cases] for cases in self._cases]


def run(
    source: Source, jobs: Sequence[Job], theta: FloatArray, groups: Groups, wants_gradient: bool
) -> list[Sums]:
    """Sum each job over the rows, for each column of `theta`. A gradient needs a single column."""
    return _Pass(source, jobs, theta, groups, wants_gradient).run()
