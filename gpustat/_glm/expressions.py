"""What the Python in a formula reads, and whether it is safe to run from a file."""

import ast
from dataclasses import dataclass, field

import numpy as np

from gpustat._reparsing import repeated_if_disturbed

# formulaic's transforms, those that this package adds, and one harmless builtin.
_FUNCTIONS = {
    *("C", "I", "Q", "Treatment", "Poly", "Sum", "Helmert", "Diff", "hashed", "lag"),
    *("bs", "cc", "cr", "cs", "poly", "center", "scale", "standardize"),
    *("log", "log2", "log10", "exp", "exp2", "exp10", "sqrt", "offset", "abs"),
}
_NUMPY = {"where", "clip", "round", "digitize", "isin", "pi", "e", "inf"}
_CONTRASTS = {"treatment", "SAS", "sum", "helmert", "diff", "poly", "custom"}
STANDARD_NAMES = {*_FUNCTIONS, "np", "contr"}

_PLAIN_NODES = (
    *(ast.BinOp, ast.UnaryOp, ast.Compare, ast.List, ast.Tuple, ast.Dict, ast.Constant),
    *(ast.keyword, ast.operator, ast.unaryop, ast.cmpop, ast.Load),
)


@repeated_if_disturbed
def _parse(code: str) -> tuple[ast.expr, dict[str, str]]:
    """Parse as formulaic does. Also gives what the stand-ins for names in backticks stand for."""
    from gpustat._late import formulaic

    aliases: dict[str, str] = {}
    plain = formulaic.utils.code.sanitize_variable_names(code, {}, aliases)
    return ast.parse(plain, mode="eval").body, aliases


@dataclass
class Uses:
    """The names that some expressions read, and how."""

    values: list[str] = field(default_factory=list)
    calls: list[tuple[str, str]] = field(default_factory=list)  # by a plain name, and in full
    computed: set[str] = field(default_factory=set)  # values that are not simply passed to C()
    options: set[str] = field(default_factory=set)  # those in keyword arguments
    whole: set[str] = field(default_factory=set)  # where an integer and a float differ
    multiplied: set[str] = field(default_factory=set)

    def add(self, code: str) -> None:
        """Take in one more expression."""
        tree, aliases = _parse(code)

        def visit(node: ast.AST, marks: tuple[set[str], ...], is_coded: bool = False) -> None:
            children = list(ast.iter_child_nodes(node))
            match node:
                case ast.Name(id=name) | ast.Call(ast.Name("Q"), [ast.Constant(str(name))]):
                    self.values.append(aliases.get(name, name))
                    for names in marks if is_coded else (*marks, self.computed):
                        names.add(self.values[-1])
                    return
                case ast.Call(func=ast.Name(id=function)):
                    self.calls.append((function, ast.unparse(node)))
                    for at, child in enumerate(children[1:]):
                        is_first = function == "C" and at == 0
                        visit(child, (*marks, self.whole) if is_first else marks, is_first)
                    return
                case ast.BinOp(op=ast.BitXor()):
                    raise ValueError(f"the formula has ^ in {code}; a power is written **")
                case ast.BinOp(op=ast.Pow() | ast.Mult()):
                    marks = (*marks, self.multiplied)
                case ast.Subscript() | ast.Attribute() | ast.BinOp(op=ast.BitAnd() | ast.BitOr()):
                    marks = (*marks, self.whole)
                case ast.keyword():
                    marks = (*marks, self.options)
            for child in children:
                visit(child, marks)

        visit(tree, ())


def _is_standard(node: ast.AST) -> bool:
    match node:
        case ast.Name(id=name):
            return name in _FUNCTIONS
        case ast.Attribute(value=ast.Name(id="np"), attr=name):
            return name in _NUMPY or isinstance(vars(np).get(name), np.ufunc)
        case ast.Attribute(value=ast.Name(id="contr"), attr=name):
            return name in _CONTRASTS
    return False


def unsafe_part(code: str, variables: set[str]) -> str | None:
    """Give the first part that is more than arithmetic and standard transforms of `variables`."""
    tree, aliases = _parse(code)
    # formulaic pastes a transform's text between double quotes, and runs the result.
    if any(mark in ast.unparse(tree) for mark in '"\\'):
        return code
    waiting: list[ast.AST] = [tree]
    while waiting:
        node = waiting.pop()
        if _is_standard(node):
            continue
        if isinstance(node, ast.Name) and aliases.get(node.id, node.id) in variables:
            continue
        if not isinstance(node, _PLAIN_NODES):
            if not isinstance(node, ast.Call):
                return ast.unparse(node)
            if not _is_standard(node.func):
                return ast.unparse(node.func)
        waiting.extend(ast.iter_child_nodes(node))
    return None
