"""`compare`: choosing and ordering the rows of a table of several models, and writing its notes."""

import itertools
import math
import re
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from gpustat._api import comparison_columns
from gpustat._api.comparison_columns import CUTPOINTS, Column, Posterior
from gpustat._base.names import quote, repeated, without_spaces
from gpustat._glm.base_fit import BaseFit
from gpustat._glm.model import GLM
from gpustat._glmm import hypotheses
from gpustat._glmm.fit import GLMMFit
from gpustat._input import arguments
from gpustat._report.comparison import STATISTIC_COLUMNS, Comparison, Style

Selection = str | re.Pattern[str] | Iterable[str | re.Pattern[str]]

_STARS = (0.05, 0.01, 0.001)
_CRITERIA = ("Deviance", "Log-likelihood", "REML log-likelihood", "AIC", "BIC")
_FACTS = (
    *("Outcome", "Family", "Link", "Estimates", "Method", "Errors", "Observations"),
    *("R-squared", "Within R-squared", *_CRITERIA, "Converged"),
    *("Draws", "Largest R-hat", "Divergences"),
)


def _by_name(models: Any) -> dict[str, object]:
    """Name the models by a mapping's keys, or else by their numbers."""
    if isinstance(models, BaseFit | Posterior):
        models = [models]
    if isinstance(models, list | tuple):
        models = {f"({number})": model for number, model in enumerate(models, 1)}
    if not isinstance(models, Mapping):
        raise TypeError(f"models must be a dict or a list of fits, not {type(models).__name__}")
    if not models:
        raise ValueError("models is empty, so there is nothing to compare")
    if duplicates := repeated(map(str, models)):
        raise ValueError(f"more than one model is named {quote(duplicates)}")
    return {str(name): model for name, model in models.items()}


def _listed(value: Any, argument: str) -> list[Any]:
    """Read an argument that is one item or several."""
    if isinstance(value, str | re.Pattern):
        return [value]
    if not isinstance(value, Iterable):
        raise TypeError(f"{argument} must be a name or a list of names, not {value!r}")
    return list(value)


def _among(value: object, known: Sequence[str], argument: str) -> list[str]:
    return [arguments.choice(str(item), argument, known) for item in _listed(value, argument)]


def _read_stars(stars: object) -> list[float]:
    """Give the thresholds, from the largest."""
    if not isinstance(stars, Iterable):
        return list(_STARS) * arguments.flag(stars, "stars")
    return sorted({arguments.number(p, "stars", above=0, below=1) for p in stars}, reverse=True)


def _read_labels(labels: object) -> dict[str, str]:
    if not isinstance(labels, Mapping | None):
        raise TypeError(f"labels must map names to labels, not be a {type(labels).__name__}")
    return {str(name): str(label) for name, label in (labels or {}).items()}


def _matching(
    selection: Selection, names: Sequence[str], terms: Mapping[str, str], argument: str
) -> list[str]:
    """List the parameters that each item of `keep` or `drop` selects, in the items' order."""
    selected = []
    for item in _listed(selection, argument):
        if isinstance(item, re.Pattern):
            matches = list(filter(item.search, names))
        else:
            matches = [name for name in names if item == name or item == terms.get(name, name)]
            spelling = without_spaces(str(item))
            matches = matches or [n for n in names if spelling == without_spaces(terms.get(n, n))]
        if not matches:
            known = quote(dict.fromkeys(terms.get(name, name) for name in names), 20)
            raise ValueError(f"{argument} has {item!r}, which matches none of the terms {known}")
        selected += matches
    return list(dict.fromkeys(selected))


def _union(frames: Iterable[pd.DataFrame], terms: Mapping[str, str]) -> list[str]:
    """List all the rows' names as they first appear, but with each term's together."""
    by_term: dict[str, list[str]] = {}
    for name in dict.fromkeys(itertools.chain.from_iterable(frame.index for frame in frames)):
        by_term.setdefault(terms.get(name, name), []).append(name)
    return list(itertools.chain.from_iterable(by_term.values()))


def _choose_rows(
    columns: Iterable[Column],
    terms: Mapping[str, str],
    keep: Selection | None,
    drop: Selection | None,
) -> tuple[list[str], list[str]]:
    """Name the coefficients and the variance components to show."""
    coefficients = _union((column.parameters for column in columns), terms)
    coefficients.sort(key=lambda name: (name != "Intercept", terms.get(name) == CUTPOINTS))
    components = _union((column.components for column in columns), {})
    components.sort(key=lambda name: name in ("sigma", "shape", "dispersion"))
    dropped = set(() if drop is None else _matching(drop, coefficients + components, terms, "drop"))
    if keep is not None:
        coefficients = _matching(keep, coefficients, terms, "keep")
    coefficients = [name for name in coefficients if name not in dropped]
    return coefficients, [name for name in components if name not in dropped]


def _side_by_side(frames: Mapping[str, pd.DataFrame], names: list[str]) -> pd.DataFrame:
    return pd.concat({model: frame.reindex(names) for model, frame in frames.items()}, axis=1)


def _have_same_data(first: BaseFit, second: BaseFit) -> bool:
    """Compare the fits' numbers of rows and means of y, and also their rows if they have them."""
    results, models = (first._result, second._result), (first._model, second._model)
    # A model in single precision holds y rounded.
    is_close = math.isclose(results[0].mean_y, results[1].mean_y, rel_tol=1e-6, abs_tol=1e-12)
    if results[0].nobs != results[1].nobs or not is_close:
        return False
    if isinstance(models[0], GLM) and isinstance(models[1], GLM):
        try:
            hypotheses.check_same_rows(models[0], models[1])
        except ValueError:
            return False
    return True


def _obstacle(first: BaseFit, second: BaseFit) -> str | None:
    """Say why two fits' likelihoods cannot be compared, if they cannot."""
    if not _have_same_data(first, second):
        return "the rows, outcomes or weights differ"
    families = first._predictor.family, second._predictor.family
    if families[0].has_dispersion != families[1].has_dispersion:
        return "a density cannot be compared with a probability"
    fixed_parts = [
        fit._fitted.least_squares if isinstance(fit, GLMMFit) else None for fit in (first, second)
    ]
    restricted = [part.restricted_llf for part in fixed_parts if part]
    if len(restricted) == 1 or (restricted and not math.isclose(*restricted, abs_tol=1e-6)):
        return (
            "a REML fit can be compared only with REML fits of the same fixed effects, so use "
            "reml=False for others"
        )
    return None


def _comparable_sets(fits: Mapping[str, BaseFit]) -> tuple[dict[str, int], list[str]]:
    """Give a number to each set of fits whose likelihoods can be compared, and the reasons."""
    leaders: list[BaseFit] = []
    numbers, reasons = {}, list[str]()
    for name, fit in fits.items():
        obstacles = [_obstacle(leader, fit) for leader in leaders]
        if all(obstacles):
            leaders.append(fit)
            reasons += filter(None, obstacles)
        numbers[name] = 1 + [*obstacles, None].index(None)
    return numbers, list(dict.fromkeys(reasons))


def _statistics(columns: Mapping[str, Column], wanted: object) -> pd.DataFrame:
    """Tabulate the rows below the parameters. A row that no model has is left out."""
    groups = sorted({name for column in columns.values() for name in column.groups})
    if wanted is None:
        has_failure = any(column.facts.get("Converged") == "NO" for column in columns.values())
        hidden = ["Deviance", *["Converged"] * (not has_failure)]
        names = [name for name in (*groups, *_FACTS) if name not in hidden]
    else:
        names = list(dict.fromkeys(_among(wanted, [*groups, *_FACTS], "each of statistics")))
    by_model = {
        model: pd.Series(column.groups | column.facts, dtype=object).reindex(names)
        for model, column in columns.items()
    }
    return pd.DataFrame(by_model).dropna(how="all")


def _mark_comparable(statistics: pd.DataFrame, results: Mapping[str, object]) -> list[str]:
    """Add the row of comparable sets, if the criteria shown need it. Returns the notes on that."""
    is_shown = statistics.loc[statistics.index.isin(_CRITERIA)].notna().any()
    fits = {
        name: fit for name, fit in results.items() if isinstance(fit, BaseFit) and is_shown[name]
    }
    numbers, reasons = _comparable_sets(fits)
    notes = []
    if reasons:
        statistics.loc["Comparable set"] = pd.Series(numbers, dtype=object)
        notes.append(
            f"Compare the fits' criteria only within a comparable set: {'; '.join(reasons)}."
        )
    scales = {
        (family.name, family.power, fit.shape if family.has_aux_in_deviance else None)
        for fit in fits.values()
        for family in [fit._predictor.family]
    }
    if "Deviance" in statistics.index and len(scales) > 1:
        notes.append("Deviances of different families or shapes cannot be compared.")
    return notes


def _legend(style: Style, level: float, has_posterior: bool, is_exponentiated: bool) -> list[str]:
    """Explain the numbers in brackets, and the stars."""
    meanings = {
        "se": f"Standard errors{', by the delta method for ratios,' * is_exponentiated}",
        "t": "The t or z statistics",
        "p": "P-values",
    }
    notes = []
    if style.statistic == "ci":
        notes.append(f"{100 * level:g}% intervals are in brackets.")
    elif style.statistic:
        notes.append(f"{meanings[style.statistic]} are in parentheses.")
    if has_posterior:
        spread = {"se": " and standard deviations", "ci": " and quantiles"}
        notes.append(f"A posterior has means{spread.get(style.statistic or '', '')}, and no tests.")
    if style.stars:
        notes.append(", ".join(f"{'*' * k} p < {p:g}" for k, p in enumerate(style.stars, 1)))
    return notes


def compare(
    models: Mapping[Any, Any] | Sequence[Any],
    *,
    exponentiate: bool | Iterable[Hashable] = False,
    statistic: str | None = "se",
    level: float = 0.95,
    stars: bool | Iterable[float] = False,
    digits: int = 3,
    keep: Selection | None = None,
    drop: Selection | None = None,
    labels: Mapping[str, str] | None = None,
    statistics: Iterable[str] | None = None,
) -> Comparison:
    """Put fits and posteriors side by side, in a table for a terminal, a notebook or a paper.

    Below the coefficients come the variance components, the absorbed factors and groups, the
    methods and the statistics of fit. If some likelihoods cannot be compared, as those of
    different rows cannot, a last row numbers the sets that can.

    Parameters
    ----------
    models : dict or list
        The results of ``fit``, ``sample`` or `load`, by the names that head their columns. Those in
        a list are numbered.
    exponentiate : bool or list of str, default False
        Show odds ratios, rate ratios or hazard ratios: for all the models, or for those named.
    statistic : {"se", "ci", "t", "p", None}, default "se"
        What to show below each estimate: its standard error, its interval, its t or z statistic,
        its p-value, or nothing. A posterior has a mean, with its standard deviation or quantiles.
    level : float, default 0.95
        The level of the intervals.
    stars : bool or list of float, default False
        Give an estimate a star for each of these thresholds that its p-value is below. True means
        0.05, 0.01 and 0.001.
    digits : int, default 3
        The number of decimals. A number too small for them has two significant digits.
    keep : str, re.Pattern or list, optional
        The coefficients to show, in this order. A string is the name of a coefficient or of a
        formula's term. A compiled regular expression selects each name in which it is found.
    drop : str, re.Pattern or list, optional
        The coefficients and variance components to leave out, given in the same way.
    labels : dict of str to str, optional
        What to print in place of some rows' names.
    statistics : list of str, optional
        The rows to show below the parameters, such as ``["Observations", "AIC"]``. The default is
        all that apply, except ``"Deviance"``.

    Returns
    -------
    Comparison
        Print it, show it in a notebook, or call its ``as_html`` or ``as_latex``. Its attribute
        `table` is a DataFrame of the numbers.

    Examples
    --------
    >>> data = pd.DataFrame({"dose": [0, 1, 2, 3, 4, 5], "count": [2, 3, 6, 7, 12, 20]})
    >>> small = gs.GLM.from_formula("count ~ 1", data, "poisson").fit()
    >>> large = gs.GLM.from_formula("count ~ dose", data, "poisson").fit()
    >>> print(gs.compare({"small": small, "large": large}, statistics=["Observations", "AIC"]))
                   small    large
    ------------------------------
    Intercept      2.120    0.704
                  (0.141)  (0.389)
    dose                    0.454
                           (0.098)
    ------------------------------
    Observations       6        6
    AIC             49.8     26.6
    ------------------------------
    Standard errors are in parentheses.
    """
    results = _by_name(models)
    if isinstance(exponentiate, bool | np.bool_):
        exponentiate = list(results) if exponentiate else []
    ratios = _among(exponentiate, list(results), "each name in exponentiate")
    if statistic is not None:
        arguments.choice(statistic, "statistic", list(STATISTIC_COLUMNS))
    digits = arguments.whole_number(digits, "digits", 0, 17)
    columns = {
        name: comparison_columns.read(name, result, level, name in ratios)
        for name, result in results.items()
    }
    columns = comparison_columns.with_common_names(columns)
    terms = {name: term for column in columns.values() for name, term in column.terms.items()}
    style = Style(statistic, digits, _read_stars(stars), _read_labels(labels), terms)
    coefficients, components = _choose_rows(columns.values(), terms, keep, drop)
    facts = _statistics(columns, statistics)
    has_posterior = any(isinstance(result, Posterior) for result in results.values())
    notes = _legend(style, level, has_posterior, bool(ratios)) + _mark_comparable(facts, results)
    notes += [f"{name}: {text}." for name, column in columns.items() for text in column.warnings]
    estimates = {name: column.parameters for name, column in columns.items()}
    return Comparison(
        _side_by_side(estimates, coefficients),
        _side_by_side({name: column.components for name, column in columns.items()}, components),
        facts,
        {name: frozenset(f.index[f["estimate"].isna()]) for name, f in estimates.items()},
        notes,
        style,
    )
