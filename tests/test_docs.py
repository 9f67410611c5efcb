"""The code in the README, the guide and the public docstrings runs."""

import doctest
import inspect
import re
import sys
import types
from pathlib import Path

import matplotlib
import pytest

import sklearn_pdfgen

ROOT = Path(__file__).parents[1]
PAGES = {
    page.name: code
    for page in [ROOT / "README.md", *sorted((ROOT / "doc").glob("*.md"))]
    if (code := "\n".join(re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)))
}
DOCUMENTED = [name for name in sklearn_pdfgen.__all__ if ">>>" in getattr(sklearn_pdfgen, name).__doc__]


@pytest.mark.parametrize("page", PAGES)
def test_a_page_runs(page, tmp_path, monkeypatch):
    matplotlib.use("Agg")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "page", types.ModuleType("page"))
    exec(compile(PAGES[page], page, "exec"), vars(sys.modules["page"]))


@pytest.mark.parametrize("name", DOCUMENTED)
def test_a_docstring_example_holds(name):
    matplotlib.use("Agg")
    examples = doctest.DocTestParser().get_doctest(getattr(sklearn_pdfgen, name).__doc__, {}, name, None, 0)
    assert not doctest.DocTestRunner().run(examples).failed


def test_the_api_page_lists_every_public_name():
    listed = re.findall(r"^\.\. auto\w+:: (\w+)", (ROOT / "doc" / "api.rst").read_text("utf-8"), re.M)
    assert sorted(listed) == sorted(sklearn_pdfgen.__all__)


@pytest.mark.parametrize("name", sklearn_pdfgen.__all__)
def test_the_source_of_a_public_name_can_be_read(name):
    assert re.search(rf"^(class|def) {name}\b", inspect.getsource(getattr(sklearn_pdfgen, name)), re.M)
