"""Machines that lack a part."""

import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import first_cell
import pytest
from helpers import ROOT
from packaging.requirements import Requirement

from rlnb.catalogue import cells_of, notebooks

WITHOUT_DOOM = """
import sys
sys.modules["vizdoom"] = None
import rlnb
from rlnb.notebook.listing import overview

assert "with ViZDoom installed" in overview()
print(rlnb.train(rlnb.PPO, rlnb.PPO.Settings.resolve(preset="smoke")).summary["status"])
for name in "CartPol-v1", "doom:basic":
    try:
        rlnb.train(rlnb.A2C, rlnb.A2C.Settings.resolve(preset="smoke", env=name))
    except rlnb.BadInput as error:
        print(error)
"""


def test_without_vizdoom_only_its_tasks_are_refused():
    said = subprocess.check_output([sys.executable, "-c", WITHOUT_DOOM], text=True)
    status, misspelt, doom = said.splitlines()[-3:]
    assert status == "finished" and "CartPole-v1" in misspelt and "pip install vizdoom" in doom


@pytest.mark.parametrize(
    "system, needed, pinned",
    [
        ("#1 SMP PREEMPT_DYNAMIC Debian 6.1.76-1", True, "==1.3.3"),
        ("Darwin Kernel Version 24.1.0: root", True, "==1.3.3"),
        ("Darwin Kernel Version 23.6.0: root", True, "==1.3.2"),
        ("Darwin Kernel Version 22.6.0: root", False, None),
    ],
)
def test_each_mac_asks_only_for_a_vizdoom_that_has_a_wheel_for_it(system, needed, pinned):
    def asked(lines):
        found = (Requirement(x.split("#")[0]) for x in lines if x.startswith("vizdoom"))
        return [str(r.specifier) for r in found if r.marker.evaluate({"platform_version": system})]

    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert bool(asked(project["dependencies"])) == needed
    assert not pinned or asked((ROOT / "requirements.txt").read_text().splitlines()) == [pinned]


@pytest.mark.slow
def test_make_installs_the_rest_when_torchs_cpu_build_is_out_of_reach():
    for name in ("Makefile", "requirements.txt", "pyproject.toml"):
        shutil.copy(ROOT / name, name)
    Path(".venv/bin").mkdir(parents=True)
    for name in ("python", "pip"):  # notes its words, and fails on any other index
        program = Path(".venv/bin", name)
        program.write_text('#!/bin/sh\necho "$*" >>calls\ncase "$*" in *index-url*) exit 1; esac\n')
        program.chmod(0o755)
    subprocess.run(["make", ".venv/installed", "TORCH_INDEX=nowhere"], check=True)
    torch, rest = Path("calls").read_text().splitlines()
    assert "nowhere torch==" in torch and "-r requirements.txt" in rest


@pytest.mark.parametrize("name", notebooks())
def test_a_notebooks_first_code_installs_rlnb_only_where_it_is_missing(name, monkeypatch):
    code = next("".join(c["source"]) for c in cells_of(name) if c["cell_type"] == "code")
    assert code == first_cell.CODE, "run `make reference`"
    calls = []
    monkeypatch.setattr(subprocess, "check_call", calls.append)
    exec(code, {})
    assert not calls
    monkeypatch.setitem(sys.modules, "rlnb", None)
    exec(code, {})
    assert [call[-1] for call in calls] == [first_cell.SOURCE, "dm_control"]
