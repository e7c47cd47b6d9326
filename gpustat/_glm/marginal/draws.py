"""A posterior's averages, which are computed for each draw and then summarised."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from gpustat._glm.contrasts import draw_table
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
        count = len(self.params)
        size = 32.0 * count * len(request.index(self.family))
        limits.check_memory(size, f"the averages of {count:,} draws", "pass a larger thin=")
        totals, values = map(sum, zip(*self.over_rows(partial(_answer, request)), strict=True))
        matrix, constants = request.combination(self.family, totals)
        draws = constants[:, None] + matrix @ np.reshape(values, (-1, count))
        return draw_table(draws.T, self.options.level)
