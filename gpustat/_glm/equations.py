"""Parsing a hypothesis or a contrast from text: linear equations in a model's parameters."""

import ast
import re
from collections.abc import Sequence

import numpy as np

from gpustat._base.names import quote
from gpustat._base.reparsing import retry_on_ast_race
from gpustat._glm.types import FloatArray


def _linear_form(node: ast.expr, size: int) -> FloatArray:
    """Return an expression's coefficient on each of `size` parameters, and then its constant.

    The name ``_p3_`` stands for parameter 3. Raises SyntaxError unless the expression is linear.
    """
    match node:
        case ast.Constant(value=int(number) | float(number)):
            return np.append(np.zeros(size), number)
        case ast.Name(id=name) if re.fullmatch(r"_p\d+_", name) and int(name[2:-1]) < size:
            return np.asarray(np.eye(1, size + 1, int(name[2:-1]))[0])
        case ast.UnaryOp(op=ast.USub() | ast.UAdd() as sign):
            return _linear_form(node.operand, size) * (-1 if isinstance(sign, ast.USub) else 1)
        case ast.BinOp():
            left, right = _linear_form(node.left, size), _linear_form(node.right, size)
            match node.op:
                case ast.Add():
                    return left + right
                case ast.Sub():
                    return left - right
                case ast.Mult() if not left[:-1].any():
                    return float(left[-1]) * right
                case ast.Mult() if not right[:-1].any():
                    return left * float(right[-1])
                case ast.Div() if right[-1] and not right[:-1].any():
                    return left / float(right[-1])
    raise SyntaxError


def _with_names(source: str, names: Sequence[str]) -> str:
    return re.sub(r" _p(\d+)_ ", lambda match: names[int(match[1])], source).strip()


def _pattern_of(name: str) -> str:
    """Match a name whatever the spaces and the kind of quotes in its calls, as in ``I(x**2)``."""
    if not (call := re.search(r"\(.*\)", name)):
        return re.escape(name)
    tokens = ("['\"]" if t in "'\"" else re.escape(t) for t in re.findall(r"\w+|\S", call[0]))
    return re.escape(name[: call.start()]) + r"\s*".join(tokens) + re.escape(name[call.end() :])


def _with_placeholders(text: str, names: Sequence[str]) -> str:
    """Write _p3_ for parameter 3, as a name may hold characters that Python's parser refuses."""
    patterns = {name: _pattern_of(name) for name in sorted(names, key=len, reverse=True)}

    def placeholder(match: re.Match[str]) -> str:
        similar = (name for name, pattern in patterns.items() if re.fullmatch(pattern, match[1]))
        return f" _p{names.index(match[1] if match[1] in patterns else next(similar))}_ "

    return re.sub(rf"(?<![\w.])`?({'|'.join(patterns.values())})`?(?![\w.])", placeholder, text)


@retry_on_ast_race
def parse(
    text: str, names: Sequence[str], subject: str
) -> tuple[FloatArray, FloatArray, FloatArray, list[str]]:
    """Return R, c and q of ``R params + c = q``, from text such as ``a = b = 0, c = 2 * d``.

    An expression with no equals sign is set equal to 0, and only such a row has a constant c. The
    last result has each row's own text. `subject` names the text in the error.
    """
    source = _with_placeholders(text, names)
    rows, is_equation, labels = [], [], []
    try:
        for equation in source.split(","):
            sides = re.split("==?", equation)
            trees = [ast.parse(side.strip(), mode="eval").body for side in sides]
            with np.errstate(all="ignore"):  # the caller refuses what is not finite
                forms = [_linear_form(tree, len(names)) for tree in trees]
                rows += [form - forms[-1] for form in forms[:-1]] or forms
            is_equation += [True] * (len(forms) - 1) or [False]
            texts = [_with_names(side, names) for side in sides]
            labels += [f"{left} = {texts[-1]}" for left in texts[:-1]] or texts
    except (SyntaxError, OverflowError):
        raise ValueError(
            f"{subject} {text!r} is not a name, a term, or linear equations in {quote(names, 20)}"
        ) from None
    matrix, constants = np.array(rows)[:, :-1], np.array(rows)[:, -1]
    return matrix, np.where(is_equation, 0, constants), np.where(is_equation, -constants, 0), labels
