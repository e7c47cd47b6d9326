"""Writes the pages of the API reference, from each public module's ``__all__``."""

import inspect
import re
from pathlib import Path

from sphinx.application import Sphinx
from sphinx.config import Config

import gpustat as gs
import gpustat.sklearn  # which makes gs.sklearn exist

# The title of each page, in order, and what it covers: names in gpustat, or a whole submodule.
PAGES = {
    "GLM": ["GLM"],
    "Fits": ["GLMFit", "GLMPath", "Summary", "HypothesisTest"],
    "Mixed models": ["GLMM", "GLMMFit"],
    "Posteriors": ["Posterior", "GLMMPosterior"],
    "Comparing models": ["compare", "Comparison"],
    "Estimators": ["sklearn"],
    "Priors": ["priors"],
    "Distributed models": ["distributed"],
    "CAR models": ["CAR", "CARPosterior"],
    "Structures and neighbours": ["car"],
    "Loading": ["load"],
    "Devices": ["devices", "device", "set_device", "use_device", "Device"],
    "Array": ["Array"],
    "Array functions": [],  # every name that no other page lists
    "Random arrays": ["random"],
    "Linear algebra": ["linalg"],
    "Errors and warnings": [
        "DeviceError",
        "ConvergenceWarning",
        "SeparationWarning",
        "DataWarning",
        "StreamingWarning",
        "StructureWarning",
    ],
}

CONSTRUCTED = ("GLM", "GLMM", "CAR", "Neighbours", "GLMClassifier", "GLMRegressor")
NOT_OURS = re.compile(r"_|set_\w+_request$")  # scikit-learn adds those to each estimator's class


def file_name(title: str) -> str:
    """Return the name of a page's file, without its extension."""
    return title.lower().replace(" ", "-")


def summary_table(names: list[str], indent: str = "") -> list[str]:
    """Return a table of names, each with the first sentence of its docstring."""
    lines = [".. autosummary::", "   :nosignatures:", "", *(f"   ~{name}" for name in names), ""]
    return [indent + line for line in lines]


def class_entry(name: str, cls: type) -> list[str]:
    """Return the directives for a class, its methods and its properties."""
    bases = [base for base in cls.__mro__ if base.__module__.startswith("gpustat")]
    members = {key for base in bases for key in vars(base) if not NOT_OURS.match(key)}
    methods = sorted(key for key in members if callable(getattr(cls, key)))
    # Plain attributes, and the fields of a named tuple, are described in the class's docstring.
    properties = sorted(
        key
        for key in members - {*methods, *getattr(cls, "_fields", ())}
        if hasattr(inspect.getattr_static(cls, key), "__get__") and getattr(cls, key).__doc__
    )
    is_result = name not in CONSTRUCTED and not issubclass(cls, gs.priors.Prior)
    lines = [f".. autoclass:: {name}{'()' if is_result else ''}", ""]
    if len(methods) > 1:
        lines += ["   .. rubric:: Methods", ""]
        lines += summary_table([f"{name}.{method}" for method in methods], "   ")
    lines += [f"   .. automethod:: {key}\n" for key in methods]
    for key in properties:
        is_property = isinstance(inspect.getattr_static(cls, key), property)
        lines.append(f"   .. {'autoproperty' if is_property else 'autoattribute'}:: {key}\n")
    return lines


def page_text(title: str, names: list[str]) -> str:
    """Return a page of the reference in reStructuredText."""
    module = gs
    lines = [title, "=" * len(title), "", ".. currentmodule:: gpustat", ""]
    if inspect.ismodule(getattr(gs, names[0])):
        module = getattr(gs, names[0])
        names = sorted(module.__all__, key=str.lower)
        lines += [f".. automodule:: {module.__name__}", ""]
    if len(names) > 1:
        lines += summary_table(names)
    for name in names:
        value = getattr(module, name)
        if inspect.isclass(value):
            lines += class_entry(name, value)
        else:
            lines += [f".. autofunction:: {name}", ""]
    return "\n".join(lines)


def write_pages(app: Sphinx, config: Config) -> None:
    """Write every page into generated/."""
    folder = Path(app.srcdir, "generated")
    folder.mkdir(exist_ok=True)
    unlisted = sorted(set(gs.__all__).difference(*PAGES.values()))
    for title, names in PAGES.items():
        (folder / f"{file_name(title)}.rst").write_text(
            page_text(title, names or unlisted), "utf-8"
        )


def list_pages(app: Sphinx, page: str, source: list[str]) -> None:
    """Add the list of reference pages to the end of api.md."""
    if page == "api":
        entries = [f"generated/{file_name(title)}" for title in PAGES]
        lines = ["", "## Reference pages", "", "```{toctree}", ":titlesonly:", "", *entries, "```"]
        source[0] += "\n".join(lines) + "\n"


def setup(app: Sphinx) -> dict[str, bool]:
    """Register the extension."""
    app.connect("config-inited", write_pages)
    app.connect("source-read", list_pages)
    return {"parallel_read_safe": True}
