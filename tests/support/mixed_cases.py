"""Simulated tables for mixed models of each family and each kind of term."""

from dataclasses import dataclass, field

import formulaic
import numpy as np
import pandas as pd

import gpustat as gs
from benchmarks.problem import BOUNDED_LINKS, link_unit
from tests.support.glm import DEFAULT_KINDS, KINDS, simulate
from tests.support.mixed import Group, Mixed

MIXED_KINDS = [kind for kind in KINDS if not kind.startswith(("tweedie", "multinomial"))]
# These differ from another kind only in their row function, and each needs its own kernels.
OTHER_LINKS = set(MIXED_KINDS) - {*DEFAULT_KINDS, "gaussian-log", "poisson-identity"}

# The bar terms of a formula, and each grouping factor's blocks as formulas of their columns.
TERMS = {
    "intercept": ("(1 | a)", {"a": ["1"]}),
    "slope alone": ("(0 + x1 | a)", {"a": ["0 + x1"]}),
    "crossed": ("(1 | a) + (1 | b)", {"a": ["1"], "b": ["1"]}),
    "crossed slope": ("(1 + x1 | a) + (1 | b)", {"a": ["x1"], "b": ["1"]}),
    "crossed slopes": ("(x2 | b) + (x1 || a)", {"b": ["x2"], "a": ["1", "0 + x1"]}),
    "nested": ("(1 | top / a)", {"top": ["1"], "top:a": ["1"]}),
    "nested slopes": ("(x1 | top) + (x2 | a)", {"top": ["x1"], "a": ["x2"]}),
    "partly crossed": (
        "(1 | a) + (x1 | near) + (1 | b)",
        {"a": ["1"], "near": ["x1"], "b": ["1"]},
    ),
    "two blocks": ("(x1 | a) + (0 + x2 | a)", {"a": ["x1", "0 + x2"]}),
    "factor slope": ("(0 + f | a)", {"a": ["0 + f"]}),
}


@dataclass
class Case:
    """A simulated table, and one model of it for both gpustat and the dense likelihoods."""

    kind: str
    terms: str
    fixed: str = "x1 + x2 + x3"
    row_data: tuple = ()
    spread: float = 0.6  # the sd of each random effect
    rows: int = 240
    seed: int = 0
    table: pd.DataFrame = field(init=False)

    def __post_init__(self):
        self.family, self.link = self.kind.split("-")
        self.bars, self.blocks = TERMS[self.terms]
        problem = simulate(self.kind, self.rows, 3, self.row_data, seed=self.seed)
        self.arguments, rng = dict(problem.row_data), np.random.default_rng(self.seed + 1)
        self.table = table = pd.DataFrame(problem.X, columns=["x1", "x2", "x3"])
        table["a"] = rng.choice(16, self.rows, p=np.arange(4, 20) / 184)
        table["b"], table["top"] = rng.integers(7, size=self.rows), table.a // 2
        table["near"] = (table.a + rng.integers(3, size=self.rows)) // 2
        table["top:a"] = table.a
        table["f"], table["h"] = (
            rng.choice(list("pqr"), self.rows),
            rng.choice(["u", "v"], self.rows),
        )
        effects = np.zeros(self.rows)
        for group in self.groups(table):
            draws = rng.uniform(-1, 1, (group.levels, group.columns.shape[1])) * np.sqrt(3)
            effects += (draws[group.codes] * group.columns).sum(axis=1)
        is_bounded = (self.family, self.link) in BOUNDED_LINKS
        effects *= self.spread * (0.4 * link_unit(self.family, self.link) if is_bounded else 1)
        problem.row_data["offset"] = problem.row_data.get("offset", 0) + effects
        table["y"] = problem.draw(rng)

    def groups(self, table):
        groups = []
        for name, blocks in self.blocks.items():
            levels, codes = np.unique(table[name], return_inverse=True)
            parts = [formulaic.model_matrix(block, table).to_numpy(float) for block in blocks]
            sizes = tuple(part.shape[1] for part in parts)
            groups.append(Group(codes, np.hstack(parts), sizes, len(levels)))
        return groups

    def model(self, device):
        formula, table = f"y ~ {self.fixed} + {self.bars}", self.table.drop(columns="top:a")
        return gs.GLMM(formula, table, self.family, link=self.link, device=device, **self.arguments)

    def dense(self):
        is_active = self.arguments.get("freq_weights", np.ones(self.rows)) > 0
        table = self.table[is_active]
        data = {name: values[is_active] for name, values in self.arguments.items()}
        data["offset"] = data.get("offset", 0) + np.log(data.pop("exposure", 1))
        X = formulaic.model_matrix(self.fixed, table).to_numpy(float)
        X = X[:, 1:] if self.family == "ordinal" else X
        return Mixed(self.family, self.link, X, table.y.to_numpy(), self.groups(table), **data)
