"""Laying out the summary of a mixed fit."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from gpustat._glm import fit_summary
from gpustat._glm.fit_result import as_count
from gpustat._glmm import components, whole_effects
from gpustat._glmm.fitted import Block, FittedMixedModel, FittedTerm
from gpustat._glmm.structured.spline import Spline
from gpustat._glmm.term_components import is_rho_one
from gpustat._glmm.training import Training
from gpustat._report.summary import Summary, format_number

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class RowCounts:
    """What the summary says of the training rows. The fields are keys in saved files."""

    dropped: int  # for missing values
    inactive: int  # with zero weight or zero trials
    # For each group, the least, the median and the greatest number of observations in a level.
    level_sizes: list[list[float]]

    @classmethod
    def of(cls, model: Training) -> Self:
        """Count a model's rows."""
        has_weight, frequencies = model._rows_with_weight(), model._core.row_data("freq_weights")
        weights = None if frequencies is None else frequencies[has_weight]
        sizes = (
            np.bincount(rows.codes[has_weight], weights, rows.level_count)
            for rows in model.group_rows
        )
        return cls(
            model._rows.original_count - model._rows.count,
            int(np.count_nonzero(~has_weight)),
            [np.quantile(each, [0, 0.5, 1]).tolist() for each in sizes],
        )


def method_text(fit: FittedMixedModel) -> str:
    """Say what the fit maximised."""
    if fit.family.is_least_squares:
        return "REML" if fit.method.reml else "maximum likelihood"
    if (points := fit.method.quadrature_points) > 1:
        return f"maximum likelihood (adaptive quadrature, {points} points)"
    return "maximum likelihood (Laplace approximation)"


def _singularity(block: Block | FittedTerm) -> str:
    if isinstance(block, FittedTerm):
        return "its sd is 0" + ", so it is a straight line" * (block.group.trend is not None)
    size = len(block.column_names)
    if block.rank == 0:
        return "its variance is 0" if size == 1 else "its variances are 0, so it has no correlation"
    if size == 2 and block.estimate["covariance"].diagonal()[block.columns].all():
        return "its effects are perfectly correlated"
    return f"its {size} effects vary in only {block.rank} direction" + "s" * (block.rank > 1)


def _description(fit: FittedMixedModel, term: FittedTerm) -> str:
    text = term.group.describe()
    if term.group.kind == "s":
        text += f", and {whole_effects.effective_df(fit, term):.2f} effective degrees of freedom"
    elif term.group.shape_name == "rho" and term.sd and is_rho_one(term):
        limit = "rw1" if term.group.kind == "ar1" else "icar"
        text += f". Its rho is at its boundary of 1, so {limit} gives this fit more simply"
    return text


def _notes(fit: FittedMixedModel, counts: RowCounts) -> Iterator[str]:
    if fit.use_t:
        yield "the degrees of freedom are Satterthwaite's"
    if counts.dropped:
        yield f"rows dropped for missing values: {counts.dropped:,}"
    if counts.inactive:
        yield f"rows with zero weight or zero trials, which do not count: {counts.inactive:,}"
    if fit.family.has_squared_error and fit.estimate["is_aux_at_limit"]:
        yield (
            "sigma is at its boundary of 0, so the fit passes through every row. The other "
            "intervals take it to be 0"
        )
    for block in fit.terms():
        if isinstance(block, FittedTerm):
            yield _description(fit, block)
        if block.is_singular:
            yield f"the fit is singular in {block.name}: {_singularity(block)}"
        if not block.is_identified and not any(block.name in t for t in fit.result.warnings):
            yield f"the data do not identify all the variance components of {block.name}"


def _group_table(fit: FittedMixedModel, counts: RowCounts) -> pd.DataFrame:
    import pandas as pd

    rows = {
        group.name: [len(group.levels), *map(as_count, sizes)]
        for group, sizes in zip(fit.random, counts.level_sizes, strict=True)
        if not isinstance(group, Spline)
    }
    columns = ["levels", "min rows", "median rows", "max rows"]
    return pd.DataFrame(list(rows.values()), list(rows), columns, object)


def summarise(
    fit: FittedMixedModel,
    table: pd.DataFrame,
    level: float,
    device_spec: str,
    criteria: Mapping[str, float],
    counts: RowCounts,
    notes: Sequence[str],
) -> Summary:
    """Make the summary. `table` has the coefficients, and `criteria` has the AIC and the BIC."""
    result = fit.result
    header = {
        "Observations": format_number(as_count(result.nobs)),
        **fit_summary.search_facts(result, device_spec),
        "REML log-likelihood" if fit.method.reml else "Log-likelihood": format_number(result.llf),
        **{name: format_number(value) for name, value in criteria.items()},
        "Singular": "yes" if any(block.is_singular for block in fit.terms()) else "no",
    }
    variances = components.tabulate(fit, level)
    variances.columns = ["estimate", *fit_summary.bound_names(level)]
    tables = {"Variance components": variances, "Groups": _group_table(fit, counts)}
    return Summary(
        f"GLMM: {fit.family}, by {method_text(fit)}",
        header,
        table,
        fit_summary.sentences(fit, [*notes, *_notes(fit, counts)]),
        fit.predictor.terms_by_name(),
        {name: each for name, each in tables.items() if len(each)},
    )
