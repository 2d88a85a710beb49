"""The guides' own code, run as it is written. Only its size is cut."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import nbformat
import numpy as np
import onnxruntime
import pytest
from helpers import blocks, command

import rlnb

pytestmark = pytest.mark.slow


def smaller(code):
    code = re.sub(r"-p steps \d+|steps=length,|steps: [\d_]+,", "", code)
    return code.replace("laptop", "smoke").replace("[0, 1, 2, 3, 4]", "[0, 1]")


def follow(lines):
    for line in smaller(lines).splitlines():
        command(*shlex.split(line)[1:])


def test_an_environment_of_ones_own_trains_from_a_cell_and_from_a_module():
    classes, cell, ending = blocks("docs/own-environment.md", "python")
    Path("cell.ipy").write_text(classes + smaller(cell))
    subprocess.run([sys.executable, "-m", "IPython", "--ipython-dir=.", "cell.ipy"], check=True)
    Path("canal.py").write_text(classes + ending)
    follow(*blocks("docs/own-environment.md", "sh"))
    runs = rlnb.load_runs("outputs")
    assert set(runs.status) == {"finished"} and len(runs) == 6
    from_a_module = {"canal:Dock", "canal:Dock-v0", "pz:canal"}
    assert set(runs.env) == {"python:Dock", "python:Docks", *from_a_module}
    for _, pair in runs.groupby(runs.variant.str.split(",").str[0]):
        assert pair.return_mean.nunique() == 1  # where the class is kept changes nothing


def change_the_loss():
    follow(blocks("docs/own-method.md", "sh")[0])
    notebook = nbformat.read("mine/ppo.ipynb", 4)
    notebook.cells.insert(3, nbformat.v4.new_code_cell(blocks("docs/own-method.md", "python")[0]))
    nbformat.write(notebook, "mine/ppo.ipynb")


def test_an_idea_goes_through_a_search_and_a_figure_to_an_exported_policy():
    page = "docs/idea-to-paper.md"
    (tune,), (study,) = blocks(page, "yaml"), blocks(page, "python")
    search, compare, ship = blocks(page, "sh")
    change_the_loss()
    tune = smaller(tune).replace("trials: 12", "trials: 2").replace("seeds: 5", "seeds: 1")
    Path("mine/tune.yaml").write_text(tune)
    follow(search)
    exec(study.replace("[0, 1, 2, 3, 4]", "[0]"), names := {})
    follow(compare + ship)
    assert (
        "Task & Clipping & Penalty (ours)" in Path("outputs/study/comparison-tasks.tex").read_text()
    )
    assert names["tuned"].items() <= rlnb.load("final").config.items()
    session = onnxruntime.InferenceSession("policy.onnx")
    policy = rlnb.load("final").policy()
    for observation in np.random.default_rng(0).normal(size=(20, 4)).astype("f"):
        assert session.run(None, {"observation": observation}) == [policy(observation)]


def test_a_changed_loss_is_swept_against_the_original_into_a_figure_and_a_table():
    page = "docs/own-method.md"
    (_, sweep), (_, by_hand) = blocks(page, "sh"), blocks(page, "python")
    change_the_loss()
    Path("mine/penalty.yaml").write_text(smaller(*blocks(page, "yaml")))
    follow(sweep)
    folders = rlnb.load_runs("outputs/penalty").groupby("variant").run
    methods = {name: {rlnb.load(f).summary["method"] for f in own} for name, own in folders}
    assert methods == {"clipped": {"PPO"}, "penalty": {"Penalty"}}
    assert Path("outputs/penalty/comparison.pdf").read_bytes().startswith(b"%PDF")
    assert "CartPole-v1 & penalty & 2 &" in Path("outputs/penalty/comparison.tex").read_text()
    exec(by_hand.replace('env="', 'preset="smoke", env="'), names := {})
    assert names["method"].env_steps == 1000
