"""Type II tests: each term against the model that has all the others but those that contain it."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from gpustat._base.names import quote
from gpustat._base.warnings import ConvergenceWarning, DataWarning, warn
from gpustat._glm import estimability, hypotheses, restrictions, robust
from gpustat._glm.fitted import FittedModel
from gpustat._glm.hypotheses import HypothesisTest
from gpustat._glm.predictor import Predictor
from gpustat._glm.refits import Refitter
from gpustat._glm.types import FloatArray
from gpustat._input import arguments

if TYPE_CHECKING:
    import pandas as pd

Columns = frozenset[int]  # positions in a predictor's `coef_names`


class Term(NamedTuple):
    """A term's test compares the model without `outer` to that without `own` too."""

    name: str
    own: Columns
    outer: Columns  # of the terms that contain it


def terms_of(predictor: Predictor) -> list[Term]:
    """List a formula's terms, or without a formula the columns. The intercept is not one."""
    position = {name: j for j, name in enumerate(predictor.coef_names)}
    if not (design := predictor.design):
        return [Term(name, frozenset([position[name]]), frozenset()) for name in predictor.columns]
    from gpustat._formula import syntax

    factors = {syntax.term_name(term): set(syntax.factors_in([term])) for term in design.terms}
    own = {name: frozenset(map(position.__getitem__, each)) for name, each in design.groups.items()}
    return [
        Term(name, columns, frozenset().union(*(own[n] for n in own if factors[name] < factors[n])))
        for name, columns in own.items()
    ]


def _test(chi2: float, df: int, df_denom: float | None) -> HypothesisTest:
    """Give no test for a term whose columns the other terms explain, which has no df."""
    if df == 0 or math.isnan(chi2):
        return HypothesisTest(math.nan, math.nan, df, df_denom)
    return hypotheses.chi2_or_f_test(max(chi2, 0.0), df, df_denom)


def _deviance_tests(
    refitter: Refitter, terms: list[Term], scale: float, df_denom: float | None
) -> list[HypothesisTest]:
    @functools.cache
    def without(columns: Columns) -> tuple[float, float]:
        found = refitter.without(columns)
        return found.deviance if found.is_finished else math.nan, found.edf

    tests = []
    for term in terms:
        (large, large_edf), (small, small_edf) = without(term.outer), without(term.outer | term.own)
        with np.errstate(divide="ignore", invalid="ignore"):
            chi2 = float(np.divide(small - large, scale))
        if math.isinf(small):  # the refit found no possible means, and so no rank
            small_edf = large_edf - len(term.own)
        tests.append(_test(chi2, round(large_edf - small_edf), df_denom))
    if failed := [
        term.name
        for term in terms
        if math.isnan(without(term.outer | term.own)[0] + without(term.outer)[0])
    ]:
        text = f"the test of {quote(failed)} is NaN, because a refit did not converge"
        warn(text, ConvergenceWarning)
    return tests


class _Removal(NamedTuple):
    """The hypothesis that some columns can be dropped."""

    params: list[int]  # their coefficients that are not aliased
    # Aliased columns that stay can replace some combinations of those, which are not tested.
    stand_ins: list[int]


class _WaldTests:
    """A term's statistic is that for dropping it with its outer terms, less that for them alone."""

    def __init__(self, fit: FittedModel, refitter: Callable[[], Refitter]) -> None:
        self._fit, self._refitter = fit, functools.cache(refitter)
        self._size = len(fit.predictor.coef_names)
        self._aliased = frozenset(np.flatnonzero(fit.result.is_aliased[: self._size]).tolist())
        self._is_related = np.asarray(estimability.mixed_relation(fit).any(axis=1))
        self.removal, self.chi2 = functools.cache(self._removal), functools.cache(self._chi2)
        self._relation = functools.cache(self._find_relation)
        self.failures: dict[str, list[str]] = {}  # the terms' names, by reason

    def _removal(self, columns: Columns) -> _Removal:
        kept = sorted(columns - self._aliased)
        params = [k * self._size + j for k in range(self._fit.family.predictors) for j in kept]
        may_be_related = self._fit.result.null_columns is None or self._is_related[kept].any()
        if not (kept and may_be_related and (others := sorted(self._aliased - columns))):
            return _Removal(params, [])
        is_aliased = self._refitter().aliasing(columns)[0]
        return _Removal(params, [j for j in others if not is_aliased[j]])

    def _find_relation(self, column: int) -> FloatArray:
        return self._refitter().aliasing(self._aliased - {column})[1]

    def _df(self, columns: Columns) -> int:
        params, stand_ins = self.removal(columns)
        return len(params) - len(stand_ins) * self._fit.family.predictors

    def _free_directions(self, columns: Columns) -> FloatArray:
        params, stand_ins = self.removal(columns)
        relations = np.reshape([self._relation(j) for j in stand_ins], (-1, self._size)).T
        return np.kron(np.eye(self._fit.family.predictors), relations)[params]

    def _chi2(self, columns: Columns) -> float:
        if self._df(columns) == 0:
            return 0.0
        result, params = self._fit.result, self.removal(columns).params
        matrix = restrictions.selection(params, len(self._fit.param_names))
        if result.cluster_df and self._df(columns) > result.cluster_df:
            raise hypotheses.SingularError
        root = result.cov_root[params]
        if robust.lacks_error(result, matrix, root).any():
            return math.nan
        return hypotheses.wald_chi2(
            result, matrix, root, result.params[params], self._free_directions(columns)
        )

    def _root(self, columns: Columns) -> FloatArray:
        """Give a root of the covariance of the combinations that are tested."""
        from scipy import linalg

        root = self._fit.result.cov_root[self.removal(columns).params]
        directions = self._free_directions(columns)
        return np.asarray(linalg.null_space(directions.T).T @ root) if directions.size else root

    def _df_denom(self, term: Term, df: int) -> float | None:
        """Satterthwaite's are for the term's part that is uncorrelated with the outer terms."""
        if not (self._fit.is_mixed and self._fit.use_t and df):
            return self._fit.result.test_df if self._fit.use_t else None
        root = self._root(term.outer | term.own)
        if self._df(term.outer):
            outer = np.linalg.qr(self._root(term.outer).T)[0]
            _, lengths, axes = np.linalg.svd(root - root @ outer @ outer.T, full_matrices=False)
            root = lengths[:df, None] * axes[:df]
        return self._fit.denominator_df(root)

    def test(self, term: Term) -> HypothesisTest:
        """Test a term, and record why if the result is NaN."""
        both = term.outer | term.own
        df = self._df(both) - self._df(term.outer)
        try:
            chi2 = self.chi2(both) - self.chi2(term.outer) if df else 0.0
            reason = "some of the coefficients have no robust standard errors"
        except hypotheses.SingularError:
            chi2, reason = math.nan, "there are more coefficients than the clusters can test"
        if math.isnan(chi2):
            self.failures.setdefault(reason, []).append(term.name)
        return _test(chi2, df, self._df_denom(term, df))


def _wald_tests(
    fit: FittedModel, terms: list[Term], refitter: Callable[[], Refitter]
) -> list[HypothesisTest]:
    tester = _WaldTests(fit, refitter)
    tests = [tester.test(term) for term in terms]
    for reason, names in tester.failures.items():
        warn(f"the test of {quote(names)} is NaN, because {reason}", DataWarning)
    return tests


def _read_test(fit: FittedModel, test: str | None) -> str:
    """Return the test to use. Where only Wald's is an F test, that is what "F" means."""
    options = fit.options
    if options.penalty:
        raise ValueError(
            "a penalty biases the estimates, so no test of a term holds for them; compare models "
            "on new rows with evaluate, or by fit_path's cross-validation"
        )
    prefers_wald = options.is_robust or fit.is_mixed
    if test is None:
        return "Wald" if prefers_wald else "F" if fit.use_t else "LR"
    spellings = {name.lower(): name for name in ("LR", "F", "Wald")}
    test = spellings.get(test.lower(), test) if isinstance(test, str) else test
    test = arguments.choice(test, "test", list(spellings.values()))
    if test == "F" and prefers_wald and fit.use_t:
        return "Wald"
    if test != "Wald" and options.is_robust:
        raise ValueError(
            f"test={test!r} compares deviances, so it cannot allow for a robust cov_type; use "
            "test='Wald'"
        )
    if test == "F" and (fit.is_mixed or fit.family.has_classes or options.firth):
        raise ValueError("test='F' needs a dispersion, which this fit lacks; use 'LR' or 'Wald'")
    return test


def _run(
    fit: FittedModel,
    terms: list[Term],
    test: str,
    refitter: Callable[[], Refitter],
    pearson: Callable[[], float],
) -> list[HypothesisTest]:
    result = fit.result
    # In least squares the Wald F is the F of the deviances, and it needs no rows.
    is_exact = fit.family.is_least_squares and fit.use_t and 0 < result.scale < math.inf
    if test == "Wald" or (test == "F" and is_exact):
        return _wald_tests(fit, terms, refitter)
    refits = refitter()
    if test == "LR":
        return _deviance_tests(refits, terms, refits.scale, None)
    df = result.df_resid
    scale = result.scale if fit.use_t else pearson() / df if df > 0 else math.nan
    return _deviance_tests(refits, terms, scale, df)


def tabulate(
    fit: FittedModel,
    test: str | None,
    refitter: Callable[[], Refitter],
    pearson: Callable[[], float],
) -> pd.DataFrame:
    """Do the work of `GLMFit.anova`. The two functions need the training rows."""
    from gpustat._report.readable_frame import ReadableFrame

    test, terms = _read_test(fit, test), terms_of(fit.predictor)
    tests = _run(fit, terms, test, refitter, pearson)
    is_f = test == "F" or (test == "Wald" and fit.use_t)
    keys = ["statistic", "df", *["df_denom"] * is_f, "pvalue"]
    columns = {
        key: np.array([getattr(each, key) for each in tests], int if key == "df" else float)
        for key in keys
    }
    kind = {"LR": "likelihood-ratio ", "F": "", "Wald": "Wald "}[test]
    note = f"Type II {kind}{'F' if is_f else 'chi-square'} tests"
    note += ", with Satterthwaite's degrees of freedom." if is_f and fit.is_mixed else "."
    for name, text in fit.trends.items():
        note += f" The row for {name} tests only the straight-line part of {text}."
    index = [term.name for term in terms]
    return ReadableFrame(columns, index=index)._with_terms({}, note)
