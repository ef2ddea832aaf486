"""Sphinx settings. Build with ``sphinx-build docs docs/_build``."""

import re

project = "skts"
extensions = ["myst_parser", "sphinx.ext.autodoc", "numpydoc", "sphinx_gallery.gen_gallery"]
html_theme = "furo"
html_title = "skts"
exclude_patterns = ["_build", "examples"]
myst_heading_anchors = 3
numpydoc_show_class_members = False
suppress_warnings = ["ref.python"]  # An inherited property may link to any class that shows it.
autodoc_typehints = "none"
sphinx_gallery_conf = {
    "examples_dirs": "examples",
    "gallery_dirs": "gallery",
    "filename_pattern": r"\.py$",
    "ignore_pattern": r"tune_co2\.py",  # It must run without matplotlib, so it draws nothing.
    "within_subsection_order": "ExampleTitleSortKey",
    "capture_repr": (),
    "remove_config_comments": True,
    "download_all_examples": False,
    "write_computation_times": False,
    "min_reported_time": float("inf"),
}


def skip_routing(app, what, name, member, skip, options):
    """Leave out the methods that scikit-learn generates, whose links point into its manual."""
    return True if name.endswith("_request") else None


def link_to_gallery(app, docname, source):
    """Pages link to an example's script, which a clone has. The built manual has its page."""
    source[0] = re.sub(r"\]\(examples/(?!tune_co2)(\w+)\.py\)", r"](gallery/\1.rst)", source[0])


def setup(app):
    app.connect("autodoc-skip-member", skip_routing)
    app.connect("source-read", link_to_gallery)
