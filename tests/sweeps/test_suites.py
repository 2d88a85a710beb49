"""Suites in sweep files, and the one setting that runs them."""

from pathlib import Path

import pytest

import rlnb
from rlnb.catalogue import METHODS, method_of
from rlnb.envs.doom import engine
from rlnb.envs.names import SIMULATORS
from rlnb.notebook.listing import overview
from rlnb.runs.suites import suites
from rlnb.sweeps.grid import read_sweep
from rlnb.sweeps.sweep import run_sweep


def sweep_file(text):
    Path("sweep.yaml").write_text(f"notebook: ppo\n{text}")
    return Path("sweep.yaml")


def test_a_suite_is_its_tasks_at_its_budget_with_one_setting():
    entries = read_sweep(sweep_file("suite: mujoco\ngrid: {seed: [0, 1]}"))
    assert [entry.parameters for entry in entries] == [
        {"env": f"{name}-v5", "seed": seed, "preset": "general", "steps": 1_000_000}
        for name in ("HalfCheetah", "Hopper", "Walker2d", "Ant")
        for seed in (0, 1)
    ]
    part = read_sweep(sweep_file("suite: mujoco-tuning\nparameters: {steps: 5000, preset: paper}"))
    assert [entry.parameters for entry in part] == [
        {"env": env, "preset": "paper", "steps": 5000} for env in ("HalfCheetah-v5", "Hopper-v5")
    ]


@pytest.mark.parametrize(
    "text, message",
    [
        ("suite: clasic", "nearest valid choice is 'classic'"),
        ("suite: [classic]", "suite"),
        ("suite: classic\ngrid: {env: [Taxi-v4]}", "both suite and env"),
        ("suite: classic\nvariants: [{name: a, parameters: {env: Taxi-v4}}]", "both suite and env"),
        ("suite: classic\ngrid: {steps: [1000, 1e6]}", "allows 500,000 steps, not 1,000,000"),
    ],
)
def test_a_sweep_that_is_not_the_suite_is_refused(text, message):
    with pytest.raises(rlnb.BadInput, match=message):
        read_sweep(sweep_file(text))


@pytest.mark.parametrize("name", suites())
def test_each_task_of_a_suite_is_listed_has_a_reference_and_steps(name):
    listed = overview()
    for env in suites()[name].tasks:
        assert env in listed and suites()[name].reference(env)
        kind = rlnb.MAPPO if name == "battles" else rlnb.PPO
        method = kind(rlnb.configure(kind, env=env, preset="smoke", envs=1, rollout=2))
        method.iterate()
        method.close()
        assert method.env_steps


@pytest.mark.parametrize("notebook", METHODS)
def test_general_follows_a_family_and_never_a_name(notebook):
    kind, families = method_of(notebook).Settings, {}
    for env in [*SIMULATORS, *engine.names(), *(e for s in suites().values() for e in s.tasks)]:
        found = kind.from_preset({"preset": "general", "env": env})
        assert found == families.setdefault(env.rpartition(":")[0], found), env


@pytest.mark.parametrize("notebook", METHODS)
def test_laptop_is_general_on_a_task_that_it_does_not_know(notebook):
    kind = method_of(notebook).Settings
    for env in ("Mine-v0", "dmc:quadruped-run", "battle:3s5z", "ALE/Pong-v5", "doom:mine.cfg"):
        assert kind.from_preset({"env": env}) == kind.from_preset({"env": env, "preset": "general"})


@pytest.mark.slow
def test_a_suites_report_has_the_published_scores_and_the_sweeps_own_references():
    text = "suite: classic-untouched\nparameters: {preset: smoke, time_limit: 10000}\n"
    folder = run_sweep(sweep_file(text + "references: {Acrobot-v1: [-1e9, 1]}"), at_once=2)
    assert "Zoo PPO: DLR-RM/rl-baselines3-zoo" in (folder / "report.html").read_text()
    assert "Exercises" not in (folder / "report.html").read_text()
    lander = rlnb.load_runs(folder).return_mean[1]
    overall = (folder / "comparison.csv").read_text().splitlines()[-1].split(",")[5]
    assert float(overall) == pytest.approx((1 + (lander + 200) / 442.1) / 2, abs=1e-5)
