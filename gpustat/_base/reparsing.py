"""A workaround for CPython's bug gh-106905, which is fixed in 3.11.8.

``ast.parse`` fails if the garbage collector interrupts it and another thread parses meanwhile.
Formulas, hypotheses and the headers of NumPy's files are all read with ``ast.parse``.
"""

import functools
from collections.abc import Callable
from typing import ParamSpec, TypeVar

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")

_MAX_RETRIES = 8


def retry_on_ast_race(parse: Callable[_Parameters, _Result]) -> Callable[_Parameters, _Result]:
    """Retry a function whenever it meets the bug. The function must be safe to call again."""

    @functools.wraps(parse)
    def with_retries(*arguments: _Parameters.args, **keywords: _Parameters.kwargs) -> _Result:
        for _ in range(_MAX_RETRIES):
            try:
                return parse(*arguments, **keywords)
            except (SystemError, ValueError) as error:  # a formula's errors quote their causes
                if "AST constructor recursion depth mismatch" not in str(error):
                    raise
        return parse(*arguments, **keywords)

    return with_retries
