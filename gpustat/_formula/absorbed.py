"""Parsing the part of a formula after ``|``, which lists the factors whose effects are absorbed."""

import re
from collections.abc import Sequence

from gpustat._formula import expressions, syntax
from gpustat._formula.syntax import Term, split_outside_brackets

# fixest's firm[x] or firm[[x]]. Python's data["firm"] has a string in the brackets.
_VARYING_SLOPE = re.compile(r"""[\w`]\s*\[+\s*[^\s\["']""")


def _split_at_bar(formula: str) -> tuple[str, str] | None:
    """Give the formula of the slopes and the text after its bar, or None if it has no bar."""
    left, *sides = split_outside_brackets(formula, "~")
    slopes, *parts = split_outside_brackets("~".join(["", *sides]), "|")
    if not parts:
        return None
    if not all(part.strip() for part in parts):
        raise ValueError(
            f"the formula {formula!r} needs one '|' and then the factors to absorb, as in "
            "'y ~ x | firm + year'"
        )
    if len(parts) > 1 or "~" in expressions.QUOTED.sub("", parts[0]):
        raise ValueError(
            f"the formula {formula!r} may have only one part after '|', which lists the factors to "
            "absorb. Instrumental variables are not supported"
        )
    return left + ("~ 1" if slopes.strip() == "~" else slopes), parts[0]


def _parse_addend(text: str, columns: Sequence[str]) -> list[Term]:
    """Parse the text between two plus signs. fixest's ``a^b`` means ``a:b``."""
    if _VARYING_SLOPE.search(text.partition("(")[0]) and not text.startswith("`"):
        raise ValueError(
            f"varying slopes, as in {text}, cannot be absorbed; put an interaction such as "
            "C(firm):x before the '|'"
        )
    if text in ("", ".") or len(split_outside_brackets(f"1 + {text}", "-")) > 1:
        raise ValueError(f"the factors after '|' must be named and joined by '+', not {text!r}")
    parts = split_outside_brackets(text, "^")
    if any(part.strip().isdigit() for part in parts[1:]):
        raise ValueError(
            f"after '|', a^b means the pairs of a and b, so {text} cannot be a power; write out "
            "the terms, as in 'a + b + a:b'"
        )
    terms = syntax.parse(f"_ ~ {':'.join(parts)}", columns, ())[1]
    if any(map(syntax.is_offset, terms)):
        raise ValueError(f"{text} is not a factor to absorb; put it before the '|'")
    return [tuple(factors) for term in terms if (factors := syntax.factors_in([term]))]


def parse(formula: str, columns: Sequence[str]) -> tuple[str, tuple[Term, ...]]:
    """Give the formula without its absorbed terms, and those terms, in the order written.

    As in fixest, ``y ~ x | 0`` has none.
    """
    if not isinstance(formula, str) or not (parts := _split_at_bar(formula)):
        return formula, ()
    terms: dict[frozenset[syntax.Factor], Term] = {}
    for addend in split_outside_brackets(parts[1], "+"):
        for term in _parse_addend(addend.strip(), columns):
            terms.setdefault(frozenset(term), term)
    return parts[0], tuple(terms.values())
