"""Simulated tables for structured terms, on an untidy map and at uneven times."""

import re
from dataclasses import dataclass
from functools import partial

import formulaic
import numpy as np
import pandas as pd
from scipy import linalg, optimize, spatial, stats

import gpustat as gs
from benchmarks.problem import BOUNDED_LINKS, link_unit
from tests.support import structured_dense as dense
from tests.support.glm import simulate

WHOLE_TIMES = 1990 + np.cumsum([0, 1, 1, 2, 1, 1, 1, 3, 1, 2, 1, 1, 4, 1, 1, 1, 2, 1, 1, 2])
REAL_TIMES = np.cumsum(np.random.default_rng(0).uniform(0.1, 0.5, 20)) - 2
ZONES = 40  # enough for the shortcut that a large fixed factor's errors take

_AREAS = {"bym2": dense.Bym2, "icar": dense.Icar, "leroux": dense.Leroux}
_SERIES = {"rw1": dense.Rw1, "rw2": dense.Rw2, "ar1": dense.Ar1}


def make_graph(sizes, is_weighted=False):
    """Give the weights of a map whose components have these sizes. Its ids are in no order.

    An id's letter names its component.
    """
    rng, blocks = np.random.default_rng(0), []
    for size in sizes:
        links = np.eye(size, k=1)
        if size > 3:
            corners, links = spatial.Delaunay(rng.random((size, 2))).simplices, 0 * links
            links[corners, np.roll(corners, 1, axis=1)] = 1
        links = np.triu(np.maximum(links, links.T))
        links *= rng.uniform(0.2, 4, links.shape) if is_weighted else 1
        blocks.append(links + links.T)
    ids = [f"{chr(ord('a') + k)}{area}" for k, size in enumerate(sizes) for area in range(size)]
    order = rng.permutation(ids)
    return pd.DataFrame(linalg.block_diag(*blocks), ids, ids).loc[order, order]


# Each map's components, and the areas that have no rows.
MAPS = {
    "connected": ([30], []),
    "untidy": ([24, 6, 2, 3, 1, 1, 1], ["a3", "a7", "b0", "d0", "d1", "d2", "g0"]),
    "islands": ([2, *[1] * 20], ["c0"]),
}


def dense_terms(text, table, graph):
    """Read a sum of structured terms and bar terms."""
    terms = []
    for kind, name, k, slopes, group in re.findall(
        r"(\w+)\((\w+)(?:, graph|, k=(\d+))?\)|\((\w+) \| (\w+)\)", text
    ):
        if kind in _AREAS:
            terms.append(_AREAS[kind](name, graph))
        elif kind in _SERIES:
            terms.append(_SERIES[kind](name, table[name]))
        elif kind == "s":
            terms.append(dense.Spline(name, table[name].to_numpy(), int(k or 10)))
        else:
            terms.append(dense.Bars(group, table, [] if slopes == "1" else [slopes]))
    return terms


@dataclass
class Case:
    """A simulated table, and one model of it for both gpustat and the dense likelihoods.

    `year` has whole times and `t` real ones. The fixed part lists any rw2's or spline's variable.
    """

    kind: str
    terms: str
    fixed: str = "x1 + x2 + x3"
    row_data: tuple = ()
    map: str = "untidy"
    is_weighted: bool = False
    spread: float = 0.6  # the sd of each term
    shape: float = 0.6  # any share or rho
    rows: int = 240
    seed: int = 0

    def __post_init__(self):
        self.family, self.link = self.kind.split("-")
        problem = simulate(self.kind, self.rows, 3, self.row_data, seed=self.seed)
        self.arguments, rng = dict(problem.row_data), np.random.default_rng(self.seed + 1)
        sizes, empty = MAPS[self.map]
        self.graph = make_graph(sizes, self.is_weighted)
        self.table = table = pd.DataFrame(problem.X, columns=["x1", "x2", "x3"])
        choices = {"area": self.graph.index.drop(empty), "year": WHOLE_TIMES, "t": REAL_TIMES}
        choices |= {"g": np.arange(12), "zone": [f"z{zone:02}" for zone in range(ZONES)]}
        for name, values in choices.items():
            table[name] = rng.choice(values, self.rows)
        effects = np.zeros(self.rows)
        for term in dense_terms(self.terms, table, self.graph):
            is_bars = isinstance(term, dense.Bars)
            parameters = [self.spread, self.shape][: term.size]
            values = [self.spread] * term.size if is_bars else term.coordinates(*parameters)
            loadings = term.loadings(table, values)
            effects += loadings @ rng.choice([-1, 1], loadings.shape[1])
        effects *= (
            0.4 * link_unit(self.family, self.link)
            if (self.family, self.link) in BOUNDED_LINKS
            else 1
        )
        problem.row_data["offset"] = problem.row_data.get("offset", 0) + effects
        table["y"] = problem.draw(rng)

    def model(self, device):
        graph, formula = self.graph, f"y ~ {self.fixed} + {self.terms}"  # noqa: F841
        options = {"link": self.link, "device": device, **self.arguments}
        return gs.GLMM(formula, self.table, self.family, **options)

    def columns(self, table):
        spec = formulaic.model_matrix(self.fixed, self.table).model_spec
        X = spec.get_model_matrix(table).astype(float)
        return X.drop(columns="Intercept") if self.family == "ordinal" else X

    def dense(self):
        is_active = self.arguments.get("freq_weights", np.ones(self.rows)) > 0
        table = self.table[is_active]
        data = {name: values[is_active] for name, values in self.arguments.items()}
        data["offset"] = data.get("offset", 0) + np.log(data.pop("exposure", 1))
        repeated = table.loc[table.index.repeat(data.get("freq_weights", 1))]
        X, y = self.columns(table).to_numpy(), table.y.to_numpy()
        terms = dense_terms(self.terms, repeated, self.graph)
        return dense.Structured(self.family, self.link, X, y, terms, **data, table=table)


def implied_sds(fit, new, **row_data):
    """Give the scale of each row's normal or t interval. Two levels tell its degrees of freedom."""
    predict = partial(fit.predict, new, which="linear", interval=True, **row_data)
    wide, narrow = (predict(level=level).eval("(upper - lower) / 2") for level in (0.99, 0.5))

    def excess(inverse_df, ratio):
        return np.divide(*stats.t.ppf([0.995, 0.75], 1 / inverse_df)) - ratio

    ratios = (wide / narrow).clip(excess(1e-8, 0))
    inverse_dfs = np.array([optimize.brentq(excess, 1e-9, 2, (ratio,)) for ratio in ratios])
    return narrow / stats.t.ppf(0.75, 1 / inverse_dfs)
