import re

import pytest
import reference
from helpers import ROOT

import rlnb
from rlnb import views
from rlnb.catalogue import METHODS, method_of
from rlnb.sweeps.grid import read_sweep


def test_the_api_page_lists_exactly_what_is_exported():
    text = (ROOT / "docs/api.md").read_text()
    for module, prefix in ((rlnb, "rlnb"), (views, "views")):
        assert set(re.findall(rf"`{prefix}\.(\w+)", text)) - {"views"} == set(module.__all__)
        assert all(callable(getattr(module, name)) for name in module.__all__)


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda p: p.name
)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)", page.read_text()):
        found = page.parent / target if target else page
        assert found.exists(), target
        titles = re.findall(r"^#+ (.*)", found.read_text(), re.M) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles]


@pytest.mark.parametrize("path", sorted(ROOT.glob("benchmarks/*.yaml")), ids=lambda p: p.name)
def test_each_benchmark_is_valid_and_has_its_place_in_the_results(path):
    for entry in (entry for entry in read_sweep(path) if entry.notebook.stem in METHODS):
        method_of(entry.notebook.stem).Settings.resolve(**entry.parameters)
    assert f"<!-- {path.stem} -->" in (ROOT / "docs/results.md").read_text()


def test_the_settings_page_is_what_the_classes_say():
    assert reference.SETTINGS.read_text() == reference.settings_page(), "run `make reference`"
    for notebook in METHODS:
        for name in method_of(notebook).Settings.model_fields:
            assert f"\n| {name} |" in reference.settings_page()
