import re
from pathlib import Path

import pytest
from bs4 import BeautifulSoup
from helpers import ROOT

import rlnb
from rlnb import views


@pytest.mark.parametrize("thing", [rlnb.PPO.policy_loss, "RSSM.observe", rlnb.Actor, "advantages"])
def test_the_code_is_the_packages_own_at_the_line_that_it_names(thing):
    page = BeautifulSoup(views.source(thing).html, "html.parser")
    file, line = re.search(r": (\S+), line (\d+)", page.small.text).groups()
    shown = [text.strip() for text in page.pre.text.splitlines()]
    stored = (ROOT / file).read_text().splitlines()[int(line) - 1 :][: len(shown)]
    assert len(shown) > 3 and shown == [text.strip() for text in stored] and page.select("pre span")


def test_a_patched_function_is_shown_as_it_now_is_and_its_text_stays_text(monkeypatch):
    def mine(self, ratio, advantage):
        return "<script>"

    monkeypatch.setattr(rlnb.PPO, "policy_loss", mine)
    html = views.source("PPO.policy_loss").html
    assert f"{Path(__file__).name}, line" in html and "&lt;script" in html and "<script" not in html


def test_what_has_no_source_is_named():
    assert "no code named PPO.gone" in views.source("PPO.gone").text
    with pytest.raises(rlnb.BadInput, match="has no source"):
        views.source(len)
    with pytest.raises(rlnb.BadInput, match="no box 'critc'.*'critic'"):
        views.diagram("*actor | *critic", "actor > critc")
