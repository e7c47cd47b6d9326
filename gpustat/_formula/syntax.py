"""Parsing a formula: its left side as one expression, and its right side as terms."""

import ast
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import formulaic

from gpustat._base.reparsing import retry_on_ast_race
from gpustat._formula import expressions

# A factor's text, and the method that evaluates it: "literal" for a number, "lookup" for a column's
# name, "python" for an expression, or "outcome" for the expression on the left side.
Factor = tuple[str, str]
Term = tuple[Factor, ...]

INTERCEPT: Term = (("1", "literal"),)

_PLACEHOLDER = re.compile(r"_factor_(\d+)")


def term_name(term: Term) -> str:
    """Write a term as it appears in a formula, such as ``a:log(b)``."""
    return ":".join(text for text, _ in term)


def factors_in(terms: Iterable[Term]) -> list[Factor]:
    """List the factors that are not literals, each once."""
    return list(
        dict.fromkeys(factor for term in terms for factor in term if factor[1] != "literal")
    )


def tree_of(factor: Factor, columns: Sequence[str] = ()) -> ast.expr:
    """Give the expression that a factor stands for."""
    text, method = factor
    return expressions.name(text) if method == "lookup" else expressions.parse(text, columns)


def is_offset(term: Term) -> bool:
    """Say whether a term is R's ``offset(...)``."""
    text, method = term[0]
    is_candidate = len(term) == 1 and method == "python" and text.startswith("offset(")
    return is_candidate and expressions.is_call_of(tree_of(term[0]), "offset")


def split_outside_brackets(text: str, separator: str) -> list[str]:
    """Split at each `separator` that is outside quotes and brackets."""
    unquoted = expressions.QUOTED.sub(lambda match: "_" * len(match[0]), text)
    pieces, start, depth = [], 0, 0
    for position, character in enumerate(unquoted):
        depth += (character in "([{") - (character in ")]}")
        if character == separator and not depth and text[:position].strip():
            pieces.append(text[start:position])
            start = position + 1
    return [*pieces, text[start:]]


def split_at_tilde(text: str) -> tuple[str, str]:
    """Split a formula at the first ``~`` that is outside quotes and brackets."""
    if not isinstance(text, str):
        raise TypeError(f"formula must be a string such as 'y ~ x', not {type(text).__name__}")
    left, *right = split_outside_brackets(text, "~")
    if not right:
        raise ValueError(f"formula must be 'outcome ~ terms', but it is {text!r}")
    return left.strip(), "~".join(right)


def _outcome(text: str, columns: Sequence[str]) -> Factor:
    """Parse the left side, which is arithmetic as in R: ``^`` is a power there."""
    if text in columns:
        return text, "lookup"
    with_powers = re.sub(
        rf"{expressions.QUOTED.pattern}|\^",
        lambda match: "**" if match[0] == "^" else match[0],
        text,
    )
    is_braced = with_powers.startswith("{") and with_powers.endswith("}")
    code = with_powers[1:-1] if is_braced else with_powers
    match expressions.parse(code):
        case ast.Call(ast.Name("C"), values, options) if values[1:] or options:
            raise ValueError("C() takes no options in the outcome; give its order as classes=[...]")
        case tree if not expressions.values_read(tree):
            raise ValueError(f"the formula's outcome must read a column, but it is {text}")
    return expressions.normalized(code), "outcome"


def _with_placeholders(text: str) -> tuple[str, list[Factor]]:
    """Put a plain name in place of each factor, so that formulaic sees only the terms' algebra."""
    factors: list[Factor] = []
    words = []
    # The tokenizer would count the brackets within a string, such as the level "(0,3]".
    strings = [quoted for quoted in expressions.QUOTED.findall(text) if quoted[0] != "`"]

    def numbered(match: re.Match[str]) -> str:
        return match[0] if match[0][0] == "`" else f'"{strings.index(match[0])}"'

    def restored(match: re.Match[str]) -> str:
        return match[0] if match[0][0] == "`" else strings[int(match[0][1:-1])]

    for token in formulaic.parser.algos.tokenize(expressions.QUOTED.sub(numbered, text)):
        word, kind = token.token, token.kind.value
        if kind != "name":  # a name has lost its backticks, and may hold quotation marks
            word = expressions.QUOTED.sub(restored, word)
        if kind in ("name", "python") and word != ".":
            factor = (expressions.normalized(word), kind) if kind == "python" else (word, "lookup")
            factors += [factor] * (factor not in factors)
            word = f"_factor_{factors.index(factor)}"
        elif kind == "operator" and "|" in word:
            raise ValueError(
                "the formula has a '|' in brackets. Group-level terms, such as (1 | g), are not "
                "supported in a GLM; for a mixed model, use gpustat.GLMM(formula, data). To absorb "
                "a fixed effect for each level of g instead, write 'y ~ x | g'"
            )
        words.append("%in%" if word == "in" else word)
    return " ".join(words), factors


def _offset_columns(factors: Iterable[Factor], columns: Sequence[str]) -> list[str]:
    """Name the columns that are passed directly to ``offset()``."""
    calls: list[Any] = [tree_of(factor, columns) for factor in factors if is_offset((factor,))]
    return [arg.id for call in calls for arg in call.args if isinstance(arg, ast.Name)]


def _columns_in(tree: ast.expr, columns: Sequence[str]) -> Iterator[str]:
    """Name the columns that an expression reads, as ``y``, ``data.y`` or ``data["y"]``."""
    yield from expressions.values_read(tree)
    called = [node.func for node in ast.walk(tree) if isinstance(node, ast.Call)]
    for node in ast.walk(tree):
        match node:
            case ast.Attribute(ast.Name(owner), key) | ast.Subscript(
                ast.Name(owner), ast.Constant(str(key))
            ) if owner not in columns and node not in called:
                yield key


def _without_offset_interactions(terms: list[Term], written: Iterable[Factor]) -> tuple[Term, ...]:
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


@retry_on_ast_race
def parse(
    text: str, columns: Sequence[str], reserved: Iterable[str]
) -> tuple[Factor, tuple[Term, ...]]:
    """Give the outcome and the terms.

    A dot stands for all `columns` except the `reserved` ones, those that the outcome reads, and
    offsets.
    """
    left, right = split_at_tilde(text)
    if len(split_outside_brackets(f"~{right}", "|")) > 1:  # GLM.from_formula has removed that part
        raise ValueError(
            "a distributed model cannot absorb the factors after '|'; put them among the terms, "
            "as in C(firm), or use gpustat.GLM"
        )
    outcome = _outcome(left, columns)
    factors: list[Factor] = []
    try:
        algebra, written = _with_placeholders(right)
        excluded = {*reserved, *_offset_columns(written, columns)}
        excluded.update(_columns_in(tree_of(outcome, columns), columns))
        dot = [(column, "lookup") for column in columns if column not in excluded]
        factors = list(dict.fromkeys(written + dot))
        names = {factor: f"_factor_{position}" for position, factor in enumerate(factors)}
        available = {"__formulaic_variables_available__": [names[factor] for factor in dot]}
        parsed: Any = formulaic.Formula(f"outcome ~ {algebra}", _context=available)
    except formulaic.errors.FormulaicError as error:
        cause = str(error).splitlines()[0]
        cause = _PLACEHOLDER.sub(lambda match: factors[int(match[1])][0], cause)
        raise ValueError(f"the formula {text!r} cannot be read: {cause}") from None
    factor_of = {name: factor for factor, name in names.items()}
    terms = [
        tuple(factor_of.get(factor.expr, (factor.expr, "literal")) for factor in term.factors)
        for term in parsed.rhs
    ]
    return outcome, _without_offset_interactions(terms, written)
