"""Sphinx settings. Build with ``sphinx-build docs docs/_build``."""

project = "skts"
extensions = ["myst_parser", "sphinx.ext.autodoc", "numpydoc"]
html_theme = "furo"
exclude_patterns = ["_build"]
myst_heading_anchors = 3
numpydoc_show_class_members = False
autodoc_typehints = "none"


def skip_routing(app, what, name, member, skip, options):
    """Leave out the methods that scikit-learn generates, whose links point into its manual."""
    return True if name.endswith("_request") else None


def setup(app):
    app.connect("autodoc-skip-member", skip_routing)
