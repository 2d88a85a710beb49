import re

import pytest
from helpers import ROOT

import rlnb
from rlnb import views
from rlnb.workbook.grid import read_sweep


def test_the_api_page_lists_exactly_what_is_exported():
    text = (ROOT / "docs/api.md").read_text()
    for module, prefix in ((rlnb, "rlnb"), (views, "views")):
        assert set(re.findall(rf"`{prefix}\.(\w+)", text)) - {"views"} == set(module.__all__)
        assert all(callable(getattr(module, name)) for name in module.__all__)


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda p: p.name
)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!https:|#)([^)#]+)", page.read_text()):
        assert (page.parent / target).exists(), target


@pytest.mark.parametrize("path", sorted(ROOT.glob("benchmarks/*.yaml")), ids=lambda p: p.name)
def test_each_benchmark_is_valid_and_has_its_place_in_the_results(path):
    from rlnb.catalogue import method_of

    for entry in read_sweep(path):
        method_of(entry.notebook.stem).Settings.resolve(**entry.parameters)
    assert f"<!-- {path.stem} -->" in (ROOT / "docs/results.md").read_text()
