"""Sphinx configuration. CONTRIBUTING.md gives the build command.

The source directory is the repository's root, so relative links resolve as they do on GitHub.
"""

import logging
import shutil
from importlib.metadata import version as get_version
from pathlib import Path

from sphinx.application import Sphinx

# The sidebar. A page that is missing from it fails the build.
NAVIGATION = {
    "Tutorials": [
        "docs/choice-tutorial",
        "docs/magnitudes-tutorial",
        "docs/concepts-tutorial",
        "docs/learning-tutorial",
    ],
    "Guides": [
        "docs/tables",
        "docs/parameters",
        "docs/formulas",
        "docs/inference",
        "docs/subjects",
        "docs/predictive-checks",
        "docs/new-theory",
    ],
    "Theories": [
        "docs/choice",
        "docs/magnitudes",
        "docs/response-times",
        "docs/concepts",
        "docs/learning",
        "docs/hypothesis-sampler",
    ],
    "Findings": [
        "docs/choice-findings",
        "docs/magnitudes-findings",
        "docs/concepts-findings",
        "docs/learning-findings",
        "docs/performance",
    ],
    "Reference": ["docs/reference", "docs/api/index", "docs/saved-fits", "docs/caches"],
    "Development": ["docs/architecture", "CONTRIBUTING", "CHANGELOG"],
}

# Otherwise the theme's Pygments styles set the root logger to INFO when they are imported.
logging.basicConfig(level=logging.WARNING)

project = "cogfit"
author = "The cogfit contributors"
project_copyright = f"2027, {author}"
release = get_version("cogfit")

extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
root_doc = "README"
include_patterns = ["README.md", "CHANGELOG.md", "CONTRIBUTING.md", "docs/**"]
exclude_patterns = [".*", "build"]

myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 4
# Smart quotes would change `--option` to an en dash, and curl the quotes of string values.
smartquotes = False

default_role = "literal"
autodoc_inherit_docstrings = False
autodoc_member_order = "bysource"
# The docstrings give the types.
autodoc_typehints = "none"
napoleon_google_docstring = False
# Otherwise a property that an Attributes section lists is a duplicate object.
napoleon_use_ivar = True
napoleon_use_rtype = False
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = f"cogfit {release}"


def append_navigation(app: Sphinx, document_name: str, source: list[str]) -> None:
    """Add the toctrees to the README at build time, because GitHub cannot render them."""
    if document_name != root_doc:
        return
    for caption, pages in NAVIGATION.items():
        lines = ["", "```{toctree}", ":hidden:", f":caption: {caption}", "", *pages, "```", ""]
        source[0] += "\n".join(lines)


def preserve_property_summary(
    app: Sphinx, object_type: str, name: str, member: object, options: object, lines: list[str]
) -> None:
    """Prefix an empty type, because Napoleon parses a property's first line as `type: text`."""
    if object_type in ("attribute", "property") and lines:
        lines[0] = f": {lines[0]}"


def write_index_page(app: Sphinx, error: Exception | None) -> None:
    """Copy the README's page to `index.html`, which web servers use as the default."""
    if error is None and app.builder.name == "html":
        shutil.copyfile(Path(app.outdir, f"{root_doc}.html"), Path(app.outdir, "index.html"))


def setup(app: Sphinx) -> None:
    app.connect("source-read", append_navigation)
    # Napoleon's handler has the default priority of 500, and must run later.
    app.connect("autodoc-process-docstring", preserve_property_summary, priority=400)
    app.connect("build-finished", write_index_page)
