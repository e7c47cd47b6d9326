"""Adapts the plain Markdown pages for the site: navigation, the changelog and the tutorial."""

from pathlib import Path

from sphinx.application import Sphinx
from sphinx.config import Config

# The sidebar: each caption, with its pages in order.
NAVIGATION = {
    "Getting started": ["install", "tutorial"],
    "Guide": [
        "Set up a GLM <guide/glm>",
        "Write a formula <guide/formulas>",
        "Fit, test and predict <guide/fitting>",
        "Read a model <guide/reading>",
        "Average effects and predictions <guide/effects>",
        "Penalise and cross-validate <guide/penalties>",
        "Check a model <guide/checking>",
        "Put models side by side <guide/tables>",
        "Use scikit-learn <guide/scikit-learn>",
        "Absorb fixed effects <guide/fixed-effects>",
        "Fit mixed models <guide/mixed>",
        "Model maps, series and curves <guide/structured>",
        "Sample a posterior <guide/sampling>",
        "Sample mixed models <guide/mixed-sampling>",
        "Choose priors <guide/priors>",
        "Use NumPyro or PyMC <guide/other-samplers>",
        "Fit large data <guide/scaling>",
        "Smooth with CAR models <guide/car>",
        "Define neighbours <guide/neighbours>",
        "Save and resume <guide/files>",
        "Choose a device <guide/devices>",
        "Keep arrays on a GPU <guide/arrays>",
        "Compute with arrays <guide/operations>",
        "Multiply, factor and solve <guide/linalg>",
    ],
    "Examples": [
        "examples/rating",
        "examples/risk-factors",
        "examples/multilevel",
        "examples/disease-mapping",
        "examples/smoothing",
        "examples/precision",
    ],
    "Coming from": [
        "R <migrate/r>",
        "statsmodels <migrate/statsmodels>",
        "glmnet and glum <migrate/glmnet>",
        "fixest and pyfixest <migrate/fixest>",
        "lme4 and glmmTMB <migrate/lme4>",
        "INLA and CARBayes <migrate/inla>",
        "Stan, brms and rstanarm <migrate/stan>",
        "MPCR <migrate/mpcr>",
        "CARrampsOcl <migrate/carrampsocl>",
    ],
    "Reference": ["api", "glossary", "guide/limits", "performance", "generated/changelog"],
    "Internals": [
        "internals/architecture",
        "internals/glm-pass",
        "internals/terms",
        "internals/many-parameters",
        "internals/refits",
        "internals/path-method",
        "internals/absorbed-method",
        "internals/mixed-method",
        "internals/sparse-cholesky",
        "internals/sampler",
        "internals/mixed-sampler",
        "internals/structured-method",
        "internals/prior-coordinates",
        "internals/car-method",
        "internals/car-sparse",
        "internals/car-checks",
        "internals/file-format",
        "internals/development",
        "internals/adding-a-family",
        "internals/adding-an-operation",
    ],
}

NOTEBOOK_HEADER = """---
file_format: mystnb
kernelspec: {name: python3, display_name: Python 3}
---
"""


def copy_changelog(app: Sphinx, config: Config) -> None:
    """Copy the changelog into the source folder, since Sphinx reads nothing outside it."""
    text = (Path(app.srcdir).parent / "CHANGELOG.md").read_text("utf-8")
    copy = Path(app.srcdir, "generated/changelog.md")
    copy.parent.mkdir(exist_ok=True)
    copy.write_text(text.replace("](docs/", "](../"), "utf-8")


def adapt_page(app: Sphinx, page: str, source: list[str]) -> None:
    """Change a page's text as Sphinx reads it."""
    text = source[0].replace("](../../CHANGELOG.md", "](../generated/changelog.md")
    if page == "index":
        for caption, entries in NAVIGATION.items():
            lines = ["", "```{toctree}", ":hidden:", f":caption: {caption}", "", *entries, "```"]
            text += "\n".join(lines) + "\n"
    if page == "tutorial":  # myst-nb then runs its code, and shows the output
        text = NOTEBOOK_HEADER + text.replace("```python", "```{code-cell} ipython3")
    source[0] = text


def setup(app: Sphinx) -> dict[str, bool]:
    """Register the extension."""
    app.connect("config-inited", copy_changelog)
    app.connect("source-read", adapt_page)
    return {"parallel_read_safe": True}
