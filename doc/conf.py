"""Sphinx settings. Build with: sphinx-build -W doc doc/_build"""

import sklearn_pdfgen

project = "sklearn-pdfgen"
release = sklearn_pdfgen.__version__
extensions = [
    "myst_parser",
    "numpydoc",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx_gallery.gen_gallery",
]
exclude_patterns = ["_build"]
default_role = "literal"
myst_heading_anchors = 2
autodoc_typehints = "none"
numpydoc_show_class_members = False
html_theme_options = {"description": "Learn a distribution by learning its CDF.", "page_width": "1100px"}
html_show_copyright = False
sphinx_gallery_conf = {
    "examples_dirs": "../examples",
    "gallery_dirs": "auto_examples",
    "abort_on_example_error": True,
    "write_computation_times": False,
}
