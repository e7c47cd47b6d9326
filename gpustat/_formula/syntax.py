"""Reading a formula: its left side as one expression, and its right side as terms."""

import ast
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import formulaic

from gpustat._base.reparsing import repeated_if_disturbed
from gpustat._formula import expressions

Factor = tuple[str, str]  # its text, and "literal", "lookup" or "python"
Term = tuple[Factor, ...]

INTERCEPT: Term = (("1", "literal"),)

_STAND_IN = re.compile(r"_factor_(\d+)")


def term_name(term: Term) -> str:
    """Spell a term."""
    return ":".join(text for text, _ in term)


def factors_in(terms: Iterable[Term]) -> list[Factor]:
    """List the factors that are not literals, each once."""
    return list(dict.fromkeys(each for term in terms for each in term if each[1] != "literal"))


def tree_of(factor: Factor, columns: Sequence[str] = ()) -> ast.expr:
    """Give the expression that a factor stands for."""
    text, way = factor
    return expressions.name(text) if way == "lookup" else expressions.parse(text, columns)


def is_offset(term: Term) -> bool:
    """Say whether a term is R's ``offset(...)``."""
    text, way = term[0]
    may_be = len(term) == 1 and way == "python" and text.startswith("offset(")
    return may_be and expressions.is_call_of(tree_of(term[0]), "offset")


def _sides(text: str) -> tuple[str, str]:
    unquoted = expressions.QUOTED.sub(lambda match: "_" * len(match[0]), text)
    depth = 0
    for at, character in enumerate(unquoted):
        depth += (character in "([{") - (character in ")]}")
        if character == "~" and not depth and text[:at].strip():
            return text[:at].strip(), text[at + 1 :]
    raise ValueError(f"formula must be 'outcome ~ terms', but it is {text!r}")


def _outcome(text: str, columns: Sequence[str]) -> Factor:
    if text in columns:
        return text, "lookup"
    powers = re.sub(
        rf"{expressions.QUOTED.pattern}|\^",
        lambda match: "**" if match[0] == "^" else match[0],
        text,
    )
    code = powers[1:-1] if powers.startswith("{") and powers.endswith("}") else powers
    match expressions.parse(code):
        case ast.Call(ast.Name("C"), values, options) if values[1:] or options:
            raise ValueError("C() takes no options in the outcome; give its order as classes=[...]")
        case tree if not expressions.values_read(tree):
            raise ValueError(f"the formula's outcome must read a column, but it is {text}")
    return expressions.normalized(code), "python"


def _with_stand_ins(text: str) -> tuple[str, list[Factor]]:
    """Put a plain name in place of each factor, so that formulaic sees only the terms' algebra."""
    factors: list[Factor] = []
    words = []
    for token in formulaic.parser.algos.tokenize(text):
        word, kind = token.token, token.kind.value
        if kind in ("name", "python") and word != ".":
            factor = (expressions.normalized(word), kind) if kind == "python" else (word, "lookup")
            factors += [factor] * (factor not in factors)
            word = f"_factor_{factors.index(factor)}"
        elif kind == "operator" and "|" in word:
            raise ValueError(
                "formula must be 'outcome ~ terms', with no '|'. Group-level terms, such as "
                "(1 | g), are not supported"
            )
        words.append("%in%" if word == "in" else word)
    return " ".join(words), factors


def _offset_columns(factors: Iterable[Factor], columns: Sequence[str]) -> list[str]:
    """Name the columns that are offsets as they stand."""
    calls: list[Any] = [tree_of(each, columns) for each in factors if is_offset((each,))]
    return [arg.id for call in calls for arg in call.args if isinstance(arg, ast.Name)]


def _columns_in(tree: ast.expr, columns: Sequence[str]) -> Iterator[str]:
    """Name what an expression reads, by itself or from a frame as ``data.y`` or ``data["y"]``."""
    yield from expressions.values_read(tree)
    called = [node.func for node in ast.walk(tree) if isinstance(node, ast.Call)]
    for node in ast.walk(tree):
        match node:
            case ast.Attribute(ast.Name(owner), key) | ast.Subscript(
                ast.Name(owner), ast.Constant(str(key))
            ) if owner not in columns and node not in called:
                yield key


def _without_crossed_offsets(terms: list[Term], written: Iterable[Factor]) -> tuple[Term, ...]:
    """Leave out the interactions that hold an offset, as R does."""
    offsets = []
    for factor in written:
        tree = tree_of(factor)
        calls = [node for node in ast.walk(tree) if expressions.is_call_of(node, "offset")]
        if calls and (calls != [tree] or (factor,) not in terms):
            raise ValueError(
                f"offset() in {factor[0]} must be added as a term of its own, since an offset has "
                "no coefficient; put any arithmetic inside it, as in + offset(-a * b)"
            )
        offsets += [factor] * len(calls)
    return tuple(term for term in terms if len(term) == 1 or set(term).isdisjoint(offsets))


@repeated_if_disturbed
def parse(
    text: str, columns: Sequence[str], reserved: Iterable[str]
) -> tuple[Factor, tuple[Term, ...]]:
    """Give the outcome and the terms.

    A dot stands for all `columns` but the `reserved` ones, the outcome's, and those that are
    offsets.
    """
    if not isinstance(text, str):
        raise TypeError(f"formula must be a string such as 'y ~ x', not {type(text).__name__}")
    left, right = _sides(text)
    outcome = _outcome(left, columns)
    factors: list[Factor] = []
    try:
        plain, written = _with_stand_ins(right)
        taken = {*reserved, *_offset_columns(written, columns)}
        taken.update(_columns_in(tree_of(outcome, columns), columns))
        dot = [(column, "lookup") for column in columns if column not in taken]
        factors = list(dict.fromkeys(written + dot))
        names = {factor: f"_factor_{at}" for at, factor in enumerate(factors)}
        available = {"__formulaic_variables_available__": [names[factor] for factor in dot]}
        parsed: Any = formulaic.Formula(f"outcome ~ {plain}", _context=available)
    except formulaic.errors.FormulaicError as error:
        cause = str(error).splitlines()[0]
        cause = _STAND_IN.sub(lambda match: factors[int(match[1])][0], cause)
        raise ValueError(f"the formula {text!r} cannot be read: {cause}") from None
    known = {name: factor for factor, name in names.items()}
    terms = [
        tuple(known.get(each.expr, (each.expr, "literal")) for each in term.factors)
        for term in parsed.rhs
    ]
    return outcome, _without_crossed_offsets(terms, written)
