"""A way round CPython's bug gh-106905, which 3.11.8 mends.

``ast.parse`` fails if another thread parses while the collector has paused it. Formulas, hypotheses
and the headers of NumPy's files all go through it.
"""

import functools
from collections.abc import Callable
from typing import ParamSpec, TypeVar

_Given = ParamSpec("_Given")
_Result = TypeVar("_Result")

_MAX_REPEATS = 8


def repeated_if_disturbed(parse: Callable[_Given, _Result]) -> Callable[_Given, _Result]:
    """Wrap a function that parses, and that may safely run again."""

    @functools.wraps(parse)
    def repeating(*arguments: _Given.args, **keywords: _Given.kwargs) -> _Result:
        for _ in range(_MAX_REPEATS):
            try:
                return parse(*arguments, **keywords)
            except (SystemError, ValueError) as error:  # a formula's errors quote their causes
                if "AST constructor recursion depth mismatch" not in str(error):
                    raise
        return parse(*arguments, **keywords)

    return repeating
