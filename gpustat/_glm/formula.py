"""Formulas, through formulaic. What they learn from the data is kept as plain values."""

import builtins
import copy
import importlib
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from types import ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from gpustat import _frames, _inputs
from gpustat._glm import expressions

if TYPE_CHECKING:
    import pandas as pd

Factor = tuple[str, str]  # its text, and "literal", "lookup" or "python"
Term = tuple[Factor, ...]

INTERCEPT: Term = (("1", "literal"),)


def is_offset(term: Term) -> bool:
    """Say whether a term is R's ``offset(...)``."""
    return len(term) == 1 and term[0][1] == "python" and term[0][0].startswith("offset(")


def _name(term: Term) -> str:
    return ":".join(text for text, _ in term)


@contextmanager
def _plain_errors() -> Iterator[None]:
    """Give formulaic's errors the types that the rest of the package raises."""
    from formulaic.errors import DataMismatchWarning, FormulaicError

    with warnings.catch_warnings(), np.errstate(all="ignore"):  # both are checked for afterwards
        warnings.simplefilter("ignore", DataMismatchWarning)
        warnings.filterwarnings("ignore", "Constructing a Categorical with a dtype")
        try:
            yield
        except (FormulaicError, SyntaxError) as error:
            raise ValueError(f"the formula failed: {error}") from error


def parse(text: str, available: Iterable[str]) -> tuple[tuple[Term, ...], tuple[Term, ...]]:
    """Give the terms on each side. A dot stands for the `available` columns."""
    from formulaic import Formula, SimpleFormula

    if not isinstance(text, str):
        raise TypeError(f"formula must be a string such as 'y ~ x', not {type(text).__name__}")
    with _plain_errors():
        parsed: Any = Formula(text, _context={"__formulaic_variables_available__": list(available)})
    sides = [getattr(parsed, side, None) for side in ("lhs", "rhs")]
    if not all(isinstance(side, SimpleFormula) for side in sides) or not sides[0]:
        raise ValueError(f"formula must be 'outcome ~ terms', with no '|', but it is {text!r}")
    left, right = (
        tuple(tuple((f.expr, f.eval_method.value) for f in term.factors) for term in side or ())
        for side in sides
    )
    return left, right


def _read_names(terms: Iterable[Term]) -> tuple[list[str], list[str]]:
    """List the values that the terms read, and the functions that they call."""
    values, functions = [], []
    with _plain_errors():
        for text, method in (factor for term in terms for factor in term):
            if method == "lookup":
                values.append(text)
            elif method == "python":
                values += expressions.names_in(text)
                functions += expressions.functions_in(text)
    return list(dict.fromkeys(values)), list(dict.fromkeys(functions))


def _is_standard(name: str, value: object) -> bool:
    from formulaic.transforms import TRANSFORMS

    return name in TRANSFORMS and TRANSFORMS[name] is value


def _usable(column: "pd.Series[Any]", is_categorical: bool) -> "pd.Series[Any]":
    """Give a column that has no gaps a type that formulaic reads rightly."""
    import pandas as pd

    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.cat.remove_unused_categories()
    if is_categorical or pd.api.types.is_string_dtype(column.dtype):
        column = column.astype(object)
        kind = pd.api.types.infer_dtype(column)
        if not is_categorical and kind in ("decimal", "mixed-integer-float"):
            return column.astype(np.float64)
        return column if is_categorical else column.infer_objects()
    column = column.astype(getattr(column.dtype, "numpy_dtype", column.dtype))
    if column.dtype.kind in "iu" and column.dtype != np.uint64:  # whose products would wrap
        return column.astype(np.int64)
    return column


@dataclass(frozen=True)
class Design:
    """The right side of a formula, which makes X from any table that has its variables."""

    terms: tuple[Term, ...]
    variables: tuple[str, ...]  # the columns that it reads
    context: dict[str, Any]  # the caller's constants, functions and modules that it reads
    transforms: dict[str, Any] = field(default_factory=dict)  # such as the knots of a spline
    levels: dict[str, list[Any]] = field(default_factory=dict)  # of each categorical factor
    groups: dict[str, list[str]] = field(default_factory=dict)  # each term's columns of X

    @classmethod
    def of(
        cls, terms: tuple[Term, ...], data: dict[str, Any], scope: Mapping[str, Any]
    ) -> "Design":
        """Find what the terms read. A variable of the caller's with a value a row joins `data`."""
        values, functions = _read_names(terms)
        rows = {len(column) for column in data.values() if np.ndim(column)}
        context = {}
        for name in [*(name for name in values if name not in data), *functions]:
            value = scope.get(name)
            if name in values and getattr(value, "ndim", 0) == 1 and {len(scope[name])} == rows:
                data[name] = value
            elif name in functions and not callable(value):
                continue  # a variable that happens to be called C or scale hides no transform
            elif name in scope and not _is_standard(name, value):
                context[name] = value
        known = {*context, *expressions.STANDARD_NAMES, *vars(builtins)}
        looked_up = {text for term in terms for text, method in term if method == "lookup"}
        _frames.require([n for n in values if n in looked_up or n not in known], data, "data")
        return cls(terms, tuple(name for name in values if name in data), context)

    def evaluate(self, frame: "pd.DataFrame") -> tuple[Any, dict[str, Any]]:
        """Give formulaic's matrix, and each factor's values. `frame` has no missing value."""
        from formulaic import ModelSpec, SimpleFormula
        from formulaic.materializers import PandasMaterializer
        from formulaic.parser import types

        terms = [
            types.Term([types.Factor(text, eval_method=method) for text, method in term])
            for term in self.terms
        ]
        spec = ModelSpec(
            SimpleFormula(terms, _ordering="none"),
            na_action="ignore",
            output="numpy",
            transform_state=copy.deepcopy(self.transforms),
            encoder_state={
                text: (types.Factor.Kind.CATEGORICAL, {"categories": list(levels)})
                for text, levels in self.levels.items()
            },
        )
        usable = frame.reset_index(drop=True)
        for name in self.variables:
            usable[name] = _usable(usable[name], name in self.levels)
        context = {"offset": lambda x: x, "cbind": lambda *x: np.column_stack(x), **self.context}
        materializer = PandasMaterializer(usable, context=context)
        with _plain_errors():
            matrix = materializer.get_model_matrix(spec)
        factors = {text: f.values.__wrapped__ for text, f in materializer.factor_cache.items()}
        return matrix, factors

    def learn(self, frame: "pd.DataFrame") -> tuple["Design", "Columns"]:
        """Make X from the training rows, and keep the levels and the transforms' states."""
        matrix, factors = self.evaluate(frame)
        spec = matrix.model_spec
        learnt = replace(
            self,
            transforms=spec.transform_state,
            levels={
                text: list(state["categories"])
                for text, (_, state) in spec.encoder_state.items()
                if "categories" in state
            },
            groups={
                _name(term): [spec.column_names[at] for at in places]
                for term, places in zip(self.terms, spec.term_indices.values(), strict=True)
                if term != INTERCEPT and not is_offset(term)
            },
        )
        return learnt, learnt._split(matrix, factors, frame)

    def apply(self, frame: "pd.DataFrame") -> "Columns":
        """Make X from new rows."""
        return self._split(*self.evaluate(frame), frame)

    def _split(self, matrix: Any, factors: Mapping[str, Any], frame: "pd.DataFrame") -> "Columns":
        for text, levels in self.levels.items():
            values = _frames.series(factors[text], text)
            if (unseen := np.flatnonzero(~values.isin(levels))).size:
                strangers = _inputs.quote(values[unseen].unique().tolist())
                raise ValueError(
                    f"{text} has the unknown level {strangers} (first in row "
                    f"{frame.index[unseen[0]]}); the model knows {_inputs.quote(levels, 20)}"
                )
        spec, numbers = matrix.model_spec, np.asarray(matrix)
        columns, offset = {}, None
        for term, places in zip(self.terms, spec.term_indices.values(), strict=True):
            for at in places if term != INTERCEPT else ():
                name = spec.column_names[at]
                column = _inputs.real_numbers(numbers[:, at], f"the term {name!r}")
                if is_offset(term):
                    offset = column if offset is None else offset + column
                else:
                    columns[name] = column
        return Columns(columns, offset)

    def unsafe_part(self) -> str | None:
        """Give the first thing here that only a trusted file may ask for."""
        variables = {*self.variables, *self.context}
        parts = (
            expressions.unsafe_part(text, variables)
            for term in self.terms
            for text, method in term
            if method not in ("lookup", "literal")
        )
        return next((part for part in parts if part is not None), None)

    def __reduce__(self) -> tuple[Any, ...]:
        modules = {k: v.__name__ for k, v in self.context.items() if isinstance(v, ModuleType)}
        context = {k: v for k, v in self.context.items() if k not in modules}
        return _restore, (vars(self) | {"context": context}, modules)


def _restore(state: dict[str, Any], modules: Mapping[str, str]) -> Design:
    """Open a pickled Design. Saved pickles call this by name, so it must stay here."""
    state["context"] |= {name: importlib.import_module(path) for name, path in modules.items()}
    return Design(**state)


@dataclass(frozen=True)
class Columns:
    """What a design makes of some rows."""

    x: dict[str, NDArray[Any]]
    offset: NDArray[Any] | None


def frame_of(
    variables: Sequence[str], data: Mapping[str, Any], name: str, index: Any
) -> "pd.DataFrame":
    """Take some of a table's columns, indexed by position. Any with labels must have `index`."""
    import pandas as pd

    _frames.require(variables, data, name)
    found = {key: _frames.series(data[key], f"column {key!r}") for key in variables}
    lengths = {key: len(column) for key, column in found.items()}
    if len(set(lengths.values())) > 1:
        raise ValueError(f"the columns of {name} differ in length: {lengths}")
    for key in variables if index is not None else ():
        _inputs.check_labels(data[key], f"column {key!r}", index)
    rows = next(iter(lengths.values())) if lengths else len(next(iter(data.values()), ()))
    return pd.DataFrame(found, index=pd.RangeIndex(rows), copy=False)


def refuse_gaps(frame: "pd.DataFrame", name: str, advice: str = "") -> None:
    """Name the first missing value, if there is one."""
    gaps = frame.isna().to_numpy()
    if gaps.any():
        row, column = divmod(int(gaps.argmax()), gaps.shape[1])
        raise ValueError(
            f"{name} has a missing value (NaN) in row {row}, column "
            f"{frame.columns[column]!r}{advice}"
        )


def outcome(design: Design, frame: "pd.DataFrame") -> list[Any]:
    """Evaluate the left side: one column, or successes and failures."""
    if any(len(term) > 1 or term[0][1] == "literal" for term in design.terms):
        raise ValueError(
            "the formula's outcome must be a column, or an expression such as I(a / b)"
        )
    computed = replace(design, terms=tuple(t for t in design.terms if t[0][1] == "python"))
    factors = computed.evaluate(frame)[1] if computed.terms else {}
    found: list[Any] = []
    for ((text, method),) in design.terms:
        values = frame[text] if method == "lookup" else factors[text]
        found += list(np.asarray(values).T) if np.ndim(values) == 2 else [values]
    return [_frames.series(values, "the outcome") for values in found]
