import json
from pathlib import Path

import optuna
import psutil
import pytest
from distributed import LocalCluster
from helpers import alive, command, start, wait_for, write_notebook
from hypothesis import given
from hypothesis import strategies as st

import rlnb
from rlnb.catalogue import METHODS, method_of
from rlnb.cli import main
from rlnb.runs.files import read_yaml
from rlnb.sweeps.ranges import default_ranges, read_range

# It scores `aim` at once, and its trials fail above 0.9.
METHOD = """
import time, numpy as np
class Steady(rlnb.Policy):
    def decide(self, obs, first):
        return np.full((len(first), 1, 1), self.aim, np.float32)
class Method(rlnb.Method):
    class Settings(rlnb.Settings):
        aim: float = rlnb.setting(0.0, "", ge=-1, le=1)
        seed_steps: int = 0
        collect_steps: int = 0
        idle: int = rlnb.setting(0, "")
    def iterate(self):
        self.env_steps += 10
        if self.settings.aim > 0.9 and self.settings.seed >= 1000:
            raise ValueError("too bold")
        if self.settings.aim < -0.5 and self.settings.seed >= 1000 and self.env_steps > 220:
            time.sleep(0.3)  # a hopeless trial is still going when the search looks
        return {}
    def policy(self):
        policy = Steady(self.spec, self.settings)
        policy.aim = self.settings.aim
        return policy
"""
SEARCH = """
notebook: short.ipynb
parameters: {env: "toys:Paid", aim: -0.9, steps: 600, eval_every: 50, eval_episodes: 1}
search:
  trials: 10
  batch: 5
  seeds: 1
  ranges: {aim: {linear: [-1, 1]}, idle: {whole: [0, 9]}}
"""


def sweep(text, *words):
    write_notebook("short.ipynb", METHOD if "aim" in text else "Method = rlnb.Dreamer")
    Path("s.yaml").write_text(text if "notebook" in text else f"notebook: short.ipynb\n{text}")
    return ["sweep", "s.yaml", *words]


@pytest.mark.parametrize(
    "text, says",
    [
        ("{trails: 3, trials: 3}", "search has the unknown key 'trails'. The nearest valid choice"),
        ("{ranges: {}}", "search: trials: Field required"),
        ("{trials: 3, ranges: {lam: [0, 1]}}", "ranges: lam: write a range as {linear"),
        ("{trials: 3, ranges: {lam: {log: [0, 1]}}}", "a log range lies above 0"),
        ("{trials: 3, ranges: {lam: {linear: [1, 0]}}}", "the lower first"),
        ("{trials: 3, ranges: {batch: {whole: [1, 2.5]}}}", "two whole numbers"),
        ("{trials: 3}\ngrid: {seed: [0]}", "takes no grid"),
        ("{trials: 3, ranges: {steps: {whole: [10, 20]}}}", "differ in steps"),
        ("{trials: 3, ranges: {batch: {linear: [1, 9]}}}", "batch = 1.5 is not valid"),
    ],
)
def test_a_bad_search_is_refused_before_anything_runs(text, says, capsys):
    assert main(sweep(f"search: {text}")) == 2
    assert says in capsys.readouterr().err and not Path("outputs").exists()


def test_a_bad_file_of_baselines_is_refused_before_anything_runs(capsys):
    Path("b.csv").write_text("task,method,steps,score\nOther,x,1,2\n")
    assert main(sweep("baselines: b.csv")) == 2
    assert "no score on these tasks" in capsys.readouterr().err and not Path("outputs").exists()


@pytest.mark.parametrize("notebook", METHODS)
def test_every_method_takes_its_default_ranges(notebook):
    ranges = default_ranges(notebook)
    assert len(ranges) >= 4
    for name, own in ranges.items():
        for value in own.examples():
            assert getattr(method_of(notebook).Settings.resolve(**{name: value}), name) == value


@given(st.sampled_from(["linear", "log"]), st.floats(1e-6, 1e6), st.floats(1e-6, 9))
def test_a_proposal_lies_in_its_range(kind, low, more):
    own = read_range({kind: [low, low * (1 + more)]})
    trial = optuna.create_study(sampler=optuna.samplers.RandomSampler(0)).ask()
    assert low <= own.propose(trial, "x") <= low * (1 + more)


def found(folder):
    return json.loads(Path(folder, "sweep.json").read_text())["search"]


@pytest.mark.slow
def test_a_killed_search_carries_on_elsewhere_and_ends_like_one_left_alone():
    command(*sweep(SEARCH, "--jobs", 2, "--out", "whole"))
    search = found("whole")
    trials, best = search["trials"], read_yaml(Path("whole/best.yaml"))
    finished = [trial for trial in trials if trial["state"] == "finished"]
    assert best["aim"] == max(trial["parameters"]["aim"] for trial in finished) > 0
    assert search["importance"]["aim"] > search["importance"]["idle"]
    stopped = [trial for trial in trials if trial["state"] == "stopped"]
    assert stopped and max(trial["score"] for trial in stopped) < best["aim"]
    assert any(rlnb.load(Path("whole", t["folder"])).summary["env_steps"] < 600 for t in stopped)
    assert len(rlnb.load_runs("whole/trials")) == 10
    again = rlnb.load_runs("whole")
    assert "too bold" in next(trial["reason"] for trial in trials if trial["state"] == "failed")
    means = again.groupby("variant").return_mean.mean().to_dict()
    assert means == pytest.approx({"Winner": best["aim"], "Preset": 0, "Start": -0.9}, abs=1e-6)
    assert "quote what it scores on new seeds" in Path("whole/report.html").read_text()
    said, _ = command("run", "short.ipynb", "-f", "whole/best.yaml")
    assert f"Return {best['aim']:.3g}" in said

    process = start(*sweep(SEARCH, "--jobs", 2))
    wait_for(lambda: len(list(Path("outputs/s/trials").glob("runs/*/report.html"))) >= 3)
    family = psutil.Process(process.pid).children(recursive=True)
    process.kill()
    process.communicate()
    wait_for(lambda: not alive(family))
    done = [Path("outputs/s", trial["folder"], "summary.json") for trial in finished]
    done = [path for path in done if path.exists() and '"finished"' in path.read_text()]
    times = [(path.parent / "metrics.csv").read_text() for path in done]
    local = {"host": "127.0.0.1", "dashboard_address": None, "processes": False}
    with LocalCluster(n_workers=1, threads_per_worker=2, protocol="tcp", **local) as cluster:
        command(*sweep(SEARCH, "--cluster", cluster.scheduler_address))
    assert found("outputs/s") == search
    assert done and times == [(path.parent / "metrics.csv").read_text() for path in done]

    Path("b.csv").write_text("task,method,steps,score\ntoys:Paid,Theirs,600,0.25\n")
    longer = SEARCH.replace("seeds: 1", "seeds: 2\n  stop_early: false") + "baselines: b.csv"
    command(*sweep(longer, "--jobs", 2))
    assert "Theirs" in Path("outputs/s/comparison-tasks.tex").read_text()
    assert {trial["state"] for trial in found("outputs/s")["trials"]} == {"finished", "failed"}
    assert set(rlnb.load_runs("outputs/s").seed) == {0, 1}
