"""A posterior's averages, which are computed for each draw and then summarised."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from gpustat._glm.fitted import tail_probability
from gpustat._glm.marginal import sums
from gpustat._glm.marginal.options import Options
from gpustat._glm.marginal.requests import Request
from gpustat._glm.marginal.source import Source
from gpustat._glm.result import Result
from gpustat._glm.types import FloatArray
from gpustat._input import limits

_MAX_DRAWS = 256  # in one pass
_MAX_NUMBERS = 1 << 22  # of the coefficients in one pass


def _answer(request: Request, source: Any) -> tuple[FloatArray, FloatArray]:
    """Give one partition's total weights, and its sums by case, group, mean and draw."""
    groups, count, values = request.number_groups(source), len(source.params), []
    for batch in sums.batches(request.jobs(source), source.rows.count):
        width = sum(source.part_starts[-1] + job.slots * job.count for job in batch)
        step, runs = int(np.clip(_MAX_NUMBERS // width, 1, _MAX_DRAWS)), []
        for start in range(0, count, step):
            found = sums.run(source, batch, source.draws(slice(start, start + step)), groups, False)
            runs.append(np.concatenate([each.at_cases() for each in found]))
        values.append(np.moveaxis(np.concatenate(runs, axis=1), 1, -1))
    return request.totals(source, groups), np.concatenate(values)


class DrawSource(Source):
    """A posterior. `params` has a row for each draw that is used."""

    def __init__(self, result: Result, options: Options, params: FloatArray) -> None:
        super().__init__(result, options)
        self.params = params

    def draws(self, some: slice) -> FloatArray:
        """Give theta, with a column for each of some draws."""
        return self.theta(self.params[some])

    def summarise(self, request: Request) -> dict[str, FloatArray]:
        """Give the posterior means, standard deviations and central intervals."""
        tail, count = tail_probability(self.options.level), len(self.params)
        size = 32.0 * count * len(request.index(self.family))
        limits.check_memory(size, f"the averages of {count:,} draws", "pass a larger thin=")
        totals, values = map(sum, zip(*self.over_rows(partial(_answer, request)), strict=True))
        matrix, constants = request.combination(self.family, totals)
        draws = constants[:, None] + matrix @ np.reshape(values, (-1, count))
        with np.errstate(invalid="ignore", over="ignore"):  # a draw from the prior may overflow
            lower, upper = np.quantile(draws, [tail, 1 - tail], axis=1)
            sds = draws.std(axis=1, ddof=1) if count > 1 else np.full(len(draws), np.nan)
            columns = {"estimate": draws.mean(axis=1), "se": sds, "lower": lower, "upper": upper}
        if request.are_means:
            return columns
        smaller_tail = np.minimum((draws <= 0).mean(axis=1), (draws >= 0).mean(axis=1))
        return columns | {
            "pvalue": np.where(np.isnan(lower), np.nan, np.minimum(2 * smaller_tail, 1))
        }
