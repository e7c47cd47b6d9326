"""What the Python in a formula reads, and whether it is safe to run from a file."""

import ast

import numpy as np

# formulaic's transforms, those that this package adds, and one harmless builtin.
_FUNCTIONS = {
    *("C", "I", "Q", "Treatment", "Poly", "Sum", "Helmert", "Diff", "hashed", "lag"),
    *("bs", "cc", "cr", "cs", "poly", "center", "scale", "standardize"),
    *("log", "log2", "log10", "exp", "exp2", "exp10", "offset", "abs"),
}
_NUMPY = {"where", "clip", "round", "digitize", "isin", "pi", "e", "inf"}
_CONTRASTS = {"treatment", "SAS", "sum", "helmert", "diff", "poly", "custom"}
STANDARD_NAMES = {*_FUNCTIONS, "np", "contr"}

_PLAIN_NODES = (
    *(ast.BinOp, ast.UnaryOp, ast.Compare, ast.List, ast.Tuple, ast.Dict, ast.Constant),
    *(ast.keyword, ast.operator, ast.unaryop, ast.cmpop, ast.Load),
)


def _parse(code: str) -> tuple[ast.expr, dict[str, str]]:
    """Parse as formulaic does. Also gives what the stand-ins for names in backticks stand for."""
    from formulaic.utils.code import sanitize_variable_names

    aliases: dict[str, str] = {}
    return ast.parse(sanitize_variable_names(code, {}, aliases), mode="eval").body, aliases


def names_in(code: str) -> list[str]:
    """List the names that an expression reads, but for those of the functions that it calls."""
    tree, aliases = _parse(code)
    called = {id(node.func) for node in ast.walk(tree) if isinstance(node, ast.Call)}
    names = []
    for node in ast.walk(tree):
        match node:
            case ast.Name(id=name) if id(node) not in called:
                names.append(aliases.get(name, name))
            case ast.Call(func=ast.Name(id="Q"), args=[ast.Constant(value=str(name))]):
                names.append(name)
    return names


def functions_in(code: str) -> list[str]:
    """List the functions that an expression calls by a plain name."""
    calls = [node.func for node in ast.walk(_parse(code)[0]) if isinstance(node, ast.Call)]
    return [function.id for function in calls if isinstance(function, ast.Name)]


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
