"""Laying out the summary of a path."""

from gpustat._glm.family import Family
from gpustat._glm.fit_options import FitOptions
from gpustat._glm.fit_result import as_count
from gpustat._glm.fit_summary import as_sentences, penalty_name
from gpustat._glm.path.estimates import PathEstimates
from gpustat._glm.types import IntArray
from gpustat._report.summary import Summary, format_number


def _notes(family: Family, options: FitOptions, estimates: PathEstimates) -> list[str]:
    notes, choices = [], estimates.choices
    if choices and choices[0] == len(estimates.penalties) - 1 > 0:
        notes.append(
            "the best penalty is the smallest that was tried, so a smaller may be better"
            + ". If the columns' units differ, pass standardize=True" * (not options.standardize)
        )
    if family.has_aux_in_deviance:
        notes.append("each deviance is at its own shape, and each held-out one at the first shape")
    return as_sentences(notes + estimates.problems())


def summarise(
    family: Family,
    options: FitOptions,
    estimates: PathEstimates,
    nonzero: IntArray,
    device_spec: str,
) -> Summary:
    """Make the summary, whose table has a row for each penalty."""
    import pandas as pd

    columns = {"penalty": estimates.penalties, "nonzero": nonzero, "deviance": estimates.deviance}
    if family.has_aux_in_deviance:
        columns["shape"] = estimates.params[:, -1]
    facts = {
        "Observations": format_number(as_count(estimates.nobs)),
        "Standardized": "yes" if options.standardize else "no",
        "Converged": "yes" if estimates.all_converged.all() else "NO",
        "Device": device_spec,
    }
    if scores := estimates.scores:
        columns |= {"cv_deviance": scores.mean, "cv_se": scores.se}
        facts["Folds"] = str(scores.fold_count)
    for name, row in zip(("Best penalty", "Within 1 se"), estimates.choices or (), strict=False):
        facts[name] = f"{estimates.penalties[row]:.5g} (row {row})"
    title = f"GLM path: {family}, by {penalty_name(options.l1_ratio)}"
    return Summary(title, facts, pd.DataFrame(columns), _notes(family, options, estimates))
