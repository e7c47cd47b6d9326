"""Sphinx settings for the manual. ``make docs`` builds it, and needs no network.

The pages are plain Markdown, so that they also read well on a code host. The extensions in _ext/
add what only the site needs.
"""

import sys
from pathlib import Path

import gpustat

DOCS = Path(__file__).parent
sys.path.insert(0, str(DOCS / "_ext"))

project = "gpustat"
release = gpustat.__version__
extensions = [
    "myst_nb",
    "numpydoc",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "api_reference",
    "offline_math",
    "site_pages",
]

myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
default_role = "literal"
smartquotes = False  # it would curl the quotes in a parameter's type

# The cache is keyed by a notebook's code. tests/project/test_notebooks.py refreshes it.
nb_execution_mode = "cache"
nb_execution_cache_path = str(DOCS.parent / "build/notebook_cache")
nb_execution_in_temp = True
nb_execution_raise_on_error = True
nb_execution_timeout = 300
nb_output_stderr = "remove"  # progress bars; the tests fail if a notebook gives a warning

autodoc_typehints = "none"  # the docstrings give the types
autosummary_generate = False
numpydoc_show_class_members = False
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = f"gpustat {release}"
html_static_path = ["_static"]
html_css_files = ["manual.css"]
html_show_copyright = False
html_show_sourcelink = False
html_theme_options = {"top_of_page_buttons": []}
