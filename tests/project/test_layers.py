"""Includes and imports point down the layers, and no modules depend on each other in a circle.

A C module is x.c with x.h. Every Python import counts, also one inside a function or under
``TYPE_CHECKING``.
"""

import ast
import graphlib
import itertools
import re

import pytest

from tests.support.common import ROOT

# From the top down. A module may use the subjects on its own line, and those on later lines.
C_LAYERS = [
    ["python"],
    ["models"],
    ["infer"],
    ["design"],
    ["linalg"],
    ["array"],
    ["backend"],
    ["base"],
    ["kernels"],
]
PYTHON_LAYERS = [
    ["__main__"],
    ["_api"],  # with gpustat/__init__.py
    ["distributed", "_distributed", "sklearn", "_sklearn"],
    ["car"],
    ["_glmm"],
    ["_glm", "_car"],
    ["_maps"],
    ["_formula", "_graph"],
    ["_io", "_report"],
    ["linalg", "_linalg"],
    ["random", "priors", "_array"],
    ["_device", "_input"],
    ["_core"],
    ["_base"],
]


def c_files():
    paths = [*(ROOT / "csrc").rglob("*"), *(ROOT / "kernels").rglob("*")]
    return sorted(path for path in paths if path.suffix in (".c", ".h", ".cl"))


def c_name(path):
    """Name a file as an #include does."""
    return path.relative_to(ROOT).as_posix().removeprefix("csrc/")


def c_module(name):
    return re.sub(r"\.[ch]$", "", name)


def c_dependencies():
    """Map each C module to the modules that it includes."""
    files = {c_name(path): path for path in c_files()}
    graph = {c_module(name): set() for name in files}
    for name, path in files.items():
        for included in re.findall(r'^\s*#\s*include "(.+)"', path.read_text("utf-8"), re.M):
            assert included in files, f"{name} must include {included} by its full path"
            graph[c_module(name)] |= {c_module(included)} - {c_module(name)}
    return graph


def imported_modules(module, source, modules):
    """Return those of `modules` that a module's source imports, anywhere in it.

    Modules are named by their paths in the package, such as ``_glm/fit`` and ``_glm/__init__``.
    """

    def resolve(*parts):
        candidates = ["/".join(parts), "/".join([*parts, "__init__"])]
        return next((name for name in candidates if name in modules), None)

    imported = set()
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            paths = [alias.name.split(".") for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            package = ["gpustat", *module.split("/")][: -node.level] if node.level else []
            package += node.module.split(".") if node.module else []
            paths = [[*package, alias.name] for alias in node.names]
        else:
            continue
        # The last part of a path is either a module or a name in one.
        imported |= {
            resolve(*parts) or resolve(*parts[:-1]) for top, *parts in paths if top == "gpustat"
        }
    assert None not in imported, f"{module} imports a module that does not exist"
    return imported - {module}


def python_dependencies():
    """Map each module of the package to the modules that it imports."""
    package = ROOT / "gpustat"
    files = {
        path.relative_to(package).with_suffix("").as_posix(): path
        for path in sorted(package.rglob("*.py"))
    }
    return {
        module: imported_modules(module, path.read_text("utf-8"), files)
        for module, path in files.items()
    }


def subject(module):
    """Return a module's top-level folder, or its own name if it is in none."""
    return "_api" if module == "__init__" else module.partition("/")[0]


def upward_dependencies(graph, layers):
    depth = {name: number for number, layer in enumerate(layers) for name in layer}
    assert {subject(module) for module in graph} <= set(depth), "give the new folder a layer"
    return [
        f"{module} -> {used}"
        for module in graph
        for used in sorted(graph[module])
        if depth[subject(used)] < depth[subject(module)]
    ]


def circles(graph):
    """List circles of dependencies that have no step in common. The list is empty if none exist."""
    remaining, descriptions = {module: set(used) for module, used in graph.items()}, []
    while True:
        try:
            graphlib.TopologicalSorter(remaining).prepare()
        except graphlib.CycleError as error:
            circle = error.args[1][::-1]
            descriptions.append(" -> ".join(circle))
            for module, used in itertools.pairwise(circle):
                remaining[module].remove(used)
        else:
            return descriptions


@pytest.fixture(scope="module", params=["C", "Python"])
def language(request):
    """The dependencies among one language's modules, and its layers."""
    if request.param == "C":
        return c_dependencies(), C_LAYERS
    return python_dependencies(), PYTHON_LAYERS


def test_dependencies_point_down(language):
    graph, layers = language
    assert sum(map(len, graph.values())) > 100
    assert upward_dependencies(graph, layers) == []


def test_no_modules_form_a_circle(language):
    graph, _ = language
    assert "\n".join(circles(graph)) == ""


def test_no_subjects_of_one_layer_form_a_circle(language):
    graph, _ = language
    subjects = {subject(module): set() for module in graph}
    for module, used in graph.items():
        subjects[subject(module)] |= set(map(subject, used)) - {subject(module)}
    assert circles(subjects) == []


def test_only_the_binding_includes_python_or_numpy():
    users = [path for path in c_files() if re.search("<Python|<numpy", path.read_text("utf-8"))]
    assert {subject(c_name(path)) for path in users} == {"python"}


@pytest.mark.parametrize(
    "source",
    [
        "import gpustat.high.b",
        "from gpustat.high import b",
        "from gpustat.high.b import name",
        "from ..high import b",
        "if TYPE_CHECKING:\n    from gpustat.high.b import Name",
        "def function():\n    from ..high.b import name",
    ],
)
def test_a_circle_is_found_however_its_import_is_written(source):
    graph = {"__init__": set(), "high/__init__": set(), "high/b": {"low/a"}}
    graph["low/a"] = imported_modules("low/a", source, graph)
    assert upward_dependencies(graph, [["_api"], ["high"], ["low"]]) == ["low/a -> high/b"]
    [circle] = circles(graph)
    assert set(circle.split(" -> ")) == {"low/a", "high/b"}
