"""Formulas, through formulaic. What they learn from the data is kept as plain values."""

import builtins
import copy
import importlib
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from types import ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from gpustat import _frames, _inputs
from gpustat._glm import expressions
from gpustat._glm.variables import Kind, conform, kind_of, refuse_strangers
from gpustat._reparsing import repeated_if_disturbed
from gpustat._warnings import ignored

if TYPE_CHECKING:
    import pandas as pd

Factor = tuple[str, str]  # its text, and "literal", "lookup" or "python"
Term = tuple[Factor, ...]

INTERCEPT: Term = (("1", "literal"),)

_UNKNOWN_LEVELS = "Data has categories outside|Constructing a Categorical with a dtype"

_COLOURS = re.compile(r"\x1b\[[\d;]*m")

_R_FUNCTIONS = {
    "_offset": lambda values: values,
    "cbind": lambda *columns: np.column_stack(columns),
    "sqrt": np.sqrt,
}


def is_offset(term: Term) -> bool:
    """Say whether a term is R's ``offset(...)``."""
    return len(term) == 1 and term[0][1] == "python" and term[0][0].startswith("offset(")


def _name(term: Term) -> str:
    return ":".join(text for text, _ in term)


@contextmanager
def _plain_errors() -> Iterator[None]:
    """Give formulaic's errors the types that the rest of the package raises."""
    from gpustat._late import formulaic

    with ignored(_UNKNOWN_LEVELS), np.errstate(all="ignore"):  # both are checked for afterwards
        try:
            yield
        except (formulaic.errors.FormulaicError, SyntaxError) as error:
            advice = "; put awkward names in `backticks`" * isinstance(error, SyntaxError)
            text = _COLOURS.sub("", str(error))
            if "Operator `|`" in text:
                advice = "\nGroup-level terms, such as (1 | g), are not supported"
            raise ValueError(f"the formula failed: {text}{advice}") from error


@repeated_if_disturbed
def parse(text: str, available: Iterable[str]) -> tuple[tuple[Term, ...], tuple[Term, ...]]:
    """Give the terms on each side. A dot stands for the `available` columns."""
    from gpustat._late import formulaic

    if not isinstance(text, str):
        raise TypeError(f"formula must be a string such as 'y ~ x', not {type(text).__name__}")
    with _plain_errors():
        parsed: Any = formulaic.Formula(
            text, _context={"__formulaic_variables_available__": list(available)}
        )
    sides = [getattr(parsed, side, None) for side in ("lhs", "rhs")]
    if not all(isinstance(side, formulaic.SimpleFormula) for side in sides) or not sides[0]:
        raise ValueError(f"formula must be 'outcome ~ terms', with no '|', but it is {text!r}")
    left, right = (
        tuple(tuple((f.expr, f.eval_method.value) for f in term.factors) for term in side or ())
        for side in sides
    )
    return left, right


def uses_of(terms: Iterable[Term]) -> expressions.Uses:
    """Find the names that some terms read, and the calls that they make."""
    uses = expressions.Uses()
    with _plain_errors():
        for text, method in (factor for term in terms for factor in term):
            if method == "lookup":
                uses.values.append(text)
            elif method == "python":
                uses.add(text)
    return uses


def _is_standard(name: str, value: object) -> bool:
    from gpustat._late import formulaic

    transforms = formulaic.transforms.TRANSFORMS
    return name in transforms and transforms[name] is value


def _length(value: Any) -> int | None:
    shape = (len(value),) if isinstance(value, list | tuple) else getattr(value, "shape", None)
    return shape[0] if isinstance(shape, tuple) and shape else None


def _offset_apart(text: str) -> str:
    """Rename the function of an offset term, which a column called offset would hide."""
    return f"_{text}" if text.startswith("offset(") else text


def _shown(levels: list[Any], values: Any, name: str) -> list[Any]:
    """Keep the levels that some row has."""
    shown = set(_frames.series(values, name).unique())
    return [level for level in levels if level in shown]


def _explain(error: Exception, factors: Mapping[str, Any]) -> ValueError | TypeError:
    for text, factor in factors.items():
        dtype = getattr(factor.values, "dtype", np.dtype(float))
        if factor.metadata.kind.value == "numerical" and dtype.kind not in "fiub":
            return TypeError(
                f"the term {text} holds {dtype}; make it numeric, or write C({text}) for levels"
            )
    return ValueError(f"the formula failed: {error}")


@dataclass(frozen=True)
class Design:
    """The right side of a formula, which makes X from any table that has its variables."""

    terms: tuple[Term, ...]
    variables: tuple[str, ...]  # the columns that it reads
    context: dict[str, Any]  # the caller's constants, functions and modules that it reads
    bound: tuple[str, ...] = ()  # the caller's tables of training rows, which it does not keep
    kinds: dict[str, Kind] = field(default_factory=dict)  # of the variables
    transforms: dict[str, Any] = field(default_factory=dict)  # such as the knots of a spline
    levels: dict[str, list[Any]] = field(default_factory=dict)  # of each categorical factor
    groups: dict[str, list[str]] = field(default_factory=dict)  # each term's columns of X

    @classmethod
    def of(
        cls, terms: tuple[Term, ...], data: dict[str, Any], scope: Mapping[str, Any]
    ) -> "Design":
        """Find what the terms read. A variable of the caller's with a value a row joins `data`."""
        uses, rows = uses_of(terms), {_length(column) for column in data.values()}
        values, context, bound = list(dict.fromkeys(uses.values)), {}, []
        for name, _ in uses.calls:
            # A variable that happens to be called C or scale hides no transform.
            if callable(scope.get(name)) and not _is_standard(name, scope[name]):
                context[name] = scope[name]
        for name in values:
            if name in data or name not in scope or _is_standard(name, value := scope[name]):
                continue
            if name in uses.options or _length(value) not in rows - {None}:
                is_mutable = isinstance(value, list | dict | np.ndarray)
                context[name] = copy.deepcopy(value) if is_mutable else value
            elif np.ndim(value) == 1:
                data[name] = value
            else:
                context[name] = value
                bound.append(name)
        known = {*context, *expressions.STANDARD_NAMES, *vars(builtins)}
        looked_up = {text for term in terms for text, method in term if method == "lookup"}
        _frames.require([n for n in values if n in looked_up or n not in known], data, "data")
        return cls(terms, tuple(name for name in values if name in data), context, tuple(bound))

    @property
    def factors(self) -> tuple[Factor, ...]:
        """Those of all the terms, each once."""
        return tuple(dict.fromkeys(factor for term in self.terms for factor in term))

    def typed(self, frame: "pd.DataFrame") -> "Design":
        """Take the variables' kinds from the training rows."""
        uses = uses_of(self.terms)
        whole = uses.whole - uses.multiplied
        kinds = {
            name: kind_of(frame[name], name in uses.computed, name in whole)
            for name in self.variables
        }
        return replace(self, kinds=kinds)

    @repeated_if_disturbed
    def evaluate(self, frame: "pd.DataFrame") -> tuple[Any, dict[str, Any]]:
        """Give formulaic's matrix, and each factor's values. `frame` has no missing value."""
        from gpustat._glm.width import Materializer
        from gpustat._late import formulaic, pd

        types = formulaic.parser.types
        terms = [
            types.Term(
                [types.Factor(_offset_apart(text), eval_method=method) for text, method in term]
            )
            for term in self.terms
        ]
        spec = formulaic.ModelSpec(
            formulaic.SimpleFormula(terms, _ordering="none"),
            na_action="ignore",
            output="numpy",
            transform_state=copy.deepcopy(self.transforms),
            encoder_state={
                text: (types.Factor.Kind.CATEGORICAL, {"categories": list(levels)})
                for text, levels in self.levels.items()
            },
        )
        columns = {name: conform(frame[name], kind) for name, kind in self.kinds.items()}
        usable = pd.DataFrame(columns, pd.RangeIndex(len(frame)), copy=False)
        materializer = Materializer(usable, context=_R_FUNCTIONS | self.context)
        with _plain_errors():
            try:
                matrix = materializer.get_model_matrix(spec)
            except (TypeError, ValueError) as error:
                raise _explain(error, materializer.factor_cache) from error
        factors = {text: f.values.__wrapped__ for text, f in materializer.factor_cache.items()}
        return matrix, factors

    def probe(
        self, frame: "pd.DataFrame", texts: Sequence[str]
    ) -> tuple[list[Any], dict[str, Any]]:
        """Give the values of some Python factors, uncoded, and the transforms' states."""
        found: dict[int, Any] = {}

        def keep(place: int, values: Any) -> NDArray[np.float64]:
            found[place] = values
            return np.zeros(len(frame))

        terms = tuple(
            ((f"_keep({place}, {_offset_apart(text)})", "python"),)
            for place, text in enumerate(texts)
        )
        wrapped = replace(self.typed(frame), terms=terms, context=self.context | {"_keep": keep})
        states = wrapped.evaluate(frame)[0].model_spec.transform_state
        return [found[place] for place in range(len(texts))], states

    def learn(self, frame: "pd.DataFrame") -> tuple["Design", "Columns"]:
        """Make X from the training rows, and keep the levels and the transforms' states."""
        typed = self.typed(frame)
        matrix, factors = typed.evaluate(frame)
        listed = {
            text: list(state["categories"])
            for text, (_, state) in matrix.model_spec.encoder_state.items()
            if "categories" in state
        }
        levels = {text: _shown(listed[text], factors[text], text) for text in listed}
        if levels != listed:
            matrix, factors = replace(typed, levels=levels).evaluate(frame)
        spec = matrix.model_spec
        learnt = replace(
            typed,
            context={name: own for name, own in self.context.items() if name not in self.bound},
            transforms=spec.transform_state,
            levels=levels,
            groups={
                _name(term): [spec.column_names[at] for at in places]
                for term, places in zip(self.terms, spec.term_indices.values(), strict=True)
                if term != INTERCEPT and not is_offset(term)
            },
        )
        return learnt, learnt._split(matrix, factors, frame)

    def apply(self, frame: "pd.DataFrame") -> "Columns":
        """Make X from new rows."""
        if self.bound:
            raise ValueError(
                f"the formula reads {self.bound[0]!r}, which holds the training rows, so it cannot "
                "predict for others; make the model from columns of its data alone"
            )
        return self._split(*self.evaluate(frame), frame)

    def _split(self, matrix: Any, factors: Mapping[str, Any], frame: "pd.DataFrame") -> "Columns":
        # formulaic codes a missing level, like an unknown one, as the reference.
        gaps: dict[str, NDArray[np.bool_]] = {}
        for text, levels in self.levels.items():
            values = _frames.series(factors[text], text)
            is_missing = values.isna().to_numpy()
            refuse_strangers(text, values, ~(values.isin(levels) | is_missing), levels, frame.index)
            gaps |= {text: is_missing} if is_missing.any() else {}
        spec, numbers = matrix.model_spec, np.asarray(matrix)
        columns, offset = {}, None
        for term, places in zip(self.terms, spec.term_indices.values(), strict=True):
            for at in places if term != INTERCEPT else ():
                name = spec.column_names[at]
                column = _inputs.real_numbers(numbers[:, at], f"the term {name!r}")
                for text in gaps.keys() & dict(term):
                    column = np.where(gaps[text], np.nan, column)
                if is_offset(term):
                    offset = column if offset is None else offset + column
                else:
                    columns[name] = column
        return Columns(columns, offset)

    def unsafe_part(self) -> str | None:
        """Give the first thing here that only a trusted file may ask for."""
        variables = {*self.variables, *self.context, *self.bound}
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


def outcome(design: Design, frame: "pd.DataFrame") -> list[Any]:
    """Evaluate the left side: one column, or successes and failures."""
    if any(len(term) > 1 or term[0][1] == "literal" for term in design.terms):
        raise ValueError(
            "the formula's outcome must be a column, or an expression such as I(a / b)"
        )
    terms = tuple(term for term in design.terms if term[0][1] == "python")
    if any(re.match(r"C\([^()]*,", term[0][0]) for term in terms):
        raise ValueError("C() takes no options in the outcome; give its order as classes=[...]")
    factors = replace(design, terms=terms).typed(frame).evaluate(frame)[1] if terms else {}
    found: list[Any] = []
    for ((text, method),) in design.terms:
        values = frame[text] if method == "lookup" else factors[text]
        found += list(np.asarray(values).T) if np.ndim(values) == 2 else [values]
    return [_frames.series(values, "the outcome") for values in found]
