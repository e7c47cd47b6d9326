"""Reading linear equations in a model's parameters."""

import ast
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpustat._base.names import quote
from gpustat._base.reparsing import repeated_if_disturbed


def _terms(node: ast.expr, size: int) -> Any:
    """Give an expression's multiple of each parameter, and then its constant."""
    match node:
        case ast.Constant(value=int(number) | float(number)):
            return np.append(np.zeros(size), number)
        case ast.Name(id=name) if re.fullmatch(r"_p\d+_", name):
            return np.eye(1, size + 1, int(name[2:-1]))[0]
        case ast.UnaryOp(op=ast.USub() | ast.UAdd() as sign):
            return _terms(node.operand, size) * (-1 if isinstance(sign, ast.USub) else 1)
        case ast.BinOp():
            left, right = _terms(node.left, size), _terms(node.right, size)
            match node.op:
                case ast.Add():
                    return left + right
                case ast.Sub():
                    return left - right
                case ast.Mult() if not left[:-1].any():
                    return left[-1] * right
                case ast.Mult() if not right[:-1].any():
                    return left * right[-1]
                case ast.Div() if right[-1] and not right[:-1].any():
                    return left / right[-1]
    raise SyntaxError


@repeated_if_disturbed
def read(text: str, names: Sequence[str]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Give R and q of ``R params = q``, from text such as ``a = b = 0, c = 2 * d``."""
    # Names may hold any character, so the parser sees stand-ins.
    longest_first = sorted(names, key=len, reverse=True)
    pattern = rf"(?<![\w.])`?({'|'.join(map(re.escape, longest_first))})`?(?![\w.])"
    plain = re.sub(pattern, lambda match: f" _p{names.index(match[1])}_ ", text)
    rows = []
    try:
        for equation in plain.split(","):
            sides = [
                ast.parse(side.strip(), mode="eval").body for side in re.split("==?", equation)
            ]
            terms = [_terms(side, len(names)) for side in sides]
            rows += [own - terms[-1] for own in terms[:-1]] or terms
    except SyntaxError:
        raise ValueError(
            f"the hypothesis {text!r} is not a name, a term, or linear equations in "
            f"{quote(names, 20)}"
        ) from None
    return np.array(rows)[:, :-1], -np.array(rows)[:, -1]
