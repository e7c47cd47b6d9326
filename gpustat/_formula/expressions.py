"""Parsing, inspecting and writing the Python expressions in a formula."""

import ast
import copy
import keyword
import re
from collections.abc import Container, Iterator

from gpustat._base.reparsing import retry_on_ast_race

# A string literal, or a name in backticks.
QUOTED = re.compile(r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|`[^`]*`""")
# R's names that Python cannot parse: as.factor( and is.na(, and an option such as na.rm=.
_R_NAME = r"(?<![\w.])(?:(?:as|is)\.[a-z]+(?=\s*\()|[A-Za-z]+\.[A-Za-z]+(?=\s*=(?!=)))"
_QUOTED_OR_R_NAME = re.compile(f"{QUOTED.pattern}|{_R_NAME}")
# Patterns of R's operators, and what to write in their place.
_R_OPERATORS = {
    "%in%": "R's g %in% c(...) is written np.isin(g, [...])",
    "%%": "R's %% is written %",
    "%/%": "R's %/% is written //",
    "!(?!=)": "R's !x is written x == 0, with brackets round x if it is a comparison",
    r"&&|\|\|": "R's && and || are written & and |, with each comparison in brackets",
    r"\w\$\w": "R's data$x is written x",
}


def _syntax_advice(text: str) -> str:
    unquoted = QUOTED.sub("_", text)
    for pattern, advice in _R_OPERATORS.items():
        if re.search(pattern, unquoted):
            return advice
    return "put awkward names in `backticks`, and a chain of methods inside I()"


@retry_on_ast_race
def parse_keeping_backticks(text: str) -> ast.expr:
    """Parse an expression. A name in backticks becomes a Name node that includes them."""
    names: dict[str, str] = {}

    def placeholder(match: re.Match[str]) -> str:
        if match[0].startswith(("'", '"')):
            return match[0]
        names[name := f"_placeholder_{len(names)}"] = match[0]
        return f" {name} "

    try:
        tree = ast.parse(f"({_QUOTED_OR_R_NAME.sub(placeholder, text)})", mode="eval").body
    except SyntaxError as error:
        raise ValueError(
            f"the formula cannot be read at {text.strip()!r}: {error.msg}; {_syntax_advice(text)}"
        ) from None
    for node in ast.walk(tree):
        if isinstance(node, ast.Name):
            node.id = names.get(node.id, node.id)
        elif isinstance(node, ast.keyword) and node.arg is not None:
            node.arg = names.get(node.arg, node.arg)
    return tree


def normalized(text: str) -> str:
    """Give an expression's canonical spelling, from which its columns of X are named."""
    return ast.unparse(parse_keeping_backticks(text)).replace("\n", " ")


class _Unquote(ast.NodeTransformer):
    """Turns `a b`, Q("a b") and a dotted column name into plain Name nodes."""

    def __init__(self, columns: Container[str]) -> None:
        self._columns = columns

    def visit_Name(self, node: ast.Name) -> ast.AST:
        return ast.Name(node.id.strip("`"), node.ctx)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        match node:
            case ast.Call(ast.Name("Q"), [ast.Constant(str(column))]):
                return name(column)
        return self.generic_visit(node)

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        dotted = ast.unparse(node) if self._columns else ""
        if dotted in self._columns and dotted.partition(".")[0] not in self._columns:
            return name(dotted)
        return self.generic_visit(node)


def parse(text: str, columns: Container[str] = ()) -> ast.expr:
    """Parse an expression, making each column a plain name however it was quoted.

    A name with dots, such as R's ``Sepal.Length``, needs no quotes if it is one of the `columns`.
    """
    tree: ast.expr = _Unquote(columns).visit(parse_keeping_backticks(text))
    return tree


def name(text: str) -> ast.Name:
    """Make the node that reads a name."""
    return ast.Name(text, ast.Load())


def _is_plain_name(text: str) -> bool:
    return text.isascii() and text.isidentifier() and not keyword.iskeyword(text)


class _Quote(ast.NodeTransformer):
    """Writes a name that is not a plain ASCII identifier as Q("name")."""

    def visit_Name(self, node: ast.Name) -> ast.AST:
        if _is_plain_name(node.id):
            return node
        return ast.Call(name("Q"), [ast.Constant(node.id)], [])


def unparse(tree: ast.expr) -> str:
    """Undo `parse`."""
    return ast.unparse(_Quote().visit(copy.deepcopy(tree)))


def spelling(text: str) -> str:
    """Give the code that reads a name."""
    return text if _is_plain_name(text) else unparse(name(text))


def function_name(node: ast.AST) -> str | None:
    """Give the last name of the function that a node calls: ``log`` for ``np.log(x)``."""
    match node:
        case ast.Call(ast.Name(called) | ast.Attribute(attr=called)):
            return called
    return None


def is_call_of(node: ast.AST, *functions: str) -> bool:
    """Say whether a node calls one of the `functions` by its plain name."""
    return isinstance(node, ast.Call) and getattr(node.func, "id", None) in functions


def free_names(node: ast.AST) -> Iterator[tuple[str, bool]]:
    """Give each name that an expression reads but does not bind, and whether it is called."""
    match node:
        case ast.Name(id=identifier):
            yield identifier, False
            return
        case ast.Call(ast.Name(id=called)):
            yield called, True
            children: list[ast.AST] = [*node.args, *node.keywords]
        case _:
            children = list(ast.iter_child_nodes(node))
    bound_names: set[str] = set()
    if isinstance(node, ast.Lambda):
        bound_names = {arg.arg for arg in ast.walk(node.args) if isinstance(arg, ast.arg)}
    for loop in getattr(node, "generators", ()):
        bound_names |= {
            target.id for target in ast.walk(loop.target) if isinstance(target, ast.Name)
        }
    for child in children:
        yield from (use for use in free_names(child) if use[0] not in bound_names)


def values_read(tree: ast.AST) -> list[str]:
    """List the names that an expression reads as values, each once."""
    return list(
        dict.fromkeys(identifier for identifier, is_called in free_names(tree) if not is_called)
    )
