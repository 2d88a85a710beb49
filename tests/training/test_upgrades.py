"""The command that made a run finds it again, whatever has become of the presets since."""

import re
import shutil
import warnings
from pathlib import Path

import nbformat
import pytest
from helpers import RELEASED, ROOT, change_preset, result_of

import rlnb
from rlnb.catalogue import method_of
from rlnb.cli import main
from rlnb.training import release_1

DIFFERS = "keeps its stored settings, though today's preset differs: .*lr is 0.001 there"


@pytest.fixture
def released(monkeypatch):
    """What commit 800fc9f left in a user's folder, by seed."""
    shutil.copytree(ROOT / "tests/releases/commands-1", ".", dirs_exist_ok=True)
    monkeypatch.syspath_prepend(".")
    return {int(re.search(r"-s(\d)-", p.name)[1]): p for p in Path("outputs").glob("ppo-*")}


def train(method=rlnb.PPO, /, **given):
    return rlnb.train(method, rlnb.configure(method, preset="smoke", **given))


@pytest.mark.parametrize("out", [False, True])
def test_release_1s_command_finds_its_run_and_carries_it_on(released, out, monkeypatch):
    unbroken = train(seed=1, out="unbroken")
    change_preset(monkeypatch, rlnb.PPO, lr=0.01, steps=800, units=8)
    for seed in (0, 1):  # one is finished, and one was paused
        with pytest.warns(UserWarning, match=DIFFERS + ".* To start afresh") as said:
            run = train(seed=seed, out=str(released[seed]) if out else None)
        assert len(said) == 1 and run.path == released[seed]
        assert (run.summary["status"], run.summary["env_steps"]) == ("finished", 400)
        assert (run.config.lr, run.config.units) == (0.001, 16)
    assert run.metrics.name.equals(unbroken.metrics.name)
    with pytest.warns(UserWarning, match=DIFFERS), pytest.warns(UserWarning, match="planned for"):
        assert train(seed=1, steps=500).summary["env_steps"] == 500
    assert train(out="afresh").config.lr == 0.01
    assert train(lr=0.02).path not in released.values()


@pytest.mark.parametrize("stored", RELEASED, ids=lambda p: f"{p.parent.name}/{p.name}")
def test_every_released_notebooks_command_finds_its_run(stored, monkeypatch):
    run = rlnb.load(shutil.copytree(stored, "run"))
    kind = method_of(run.summary["notebook"])
    change_preset(monkeypatch, kind, eval_every=7, steps=9_999)
    given = run.summary.get("given") or {"env": run.config.env, "preset": "smoke"}
    given |= {"envs": 1} if stored.name.startswith("doom") else {}
    with pytest.warns(UserWarning, match="today's preset differs: (.*; )?eval_every"):
        assert (
            rlnb.train(kind, rlnb.configure(kind, **given | {"out": "run"})).summary == run.summary
        )


def test_release_1s_own_code_is_found_with_a_doubt_and_an_edit_is_not(released, monkeypatch):
    import mine

    with pytest.warns(UserWarning, match="cannot tell, since release 1"):
        assert train(mine.Mine, seed=2).path == released[2]
    monkeypatch.setattr(mine, "WEIGHT", 3)
    assert train(mine.Mine, seed=2).path != released[2]


def test_a_new_setting_with_a_neutral_default_changes_no_runs_folder(released):
    train(seed=9)
    for config in Path("outputs").glob("ppo-*/config.yaml"):
        config.write_text(config.read_text().replace("huber: 0", "#"))
    before = set(Path("outputs").iterdir())
    with warnings.catch_warnings(action="error"):
        assert {train().path, train(seed=9).path} < before
    assert train(huber=1).path not in before


def test_todays_runs_record_what_was_given_and_outlive_their_preset_too(monkeypatch):
    paused, whole = train(entropy=0.1, minutes=1e-9), train(entropy=0.1, out="whole")
    assert paused.summary["given"] == {"preset": "smoke", "minutes": 1e-9, "entropy": 0.1}
    change_preset(monkeypatch, rlnb.PPO, lr=0.01, steps=800)
    with pytest.warns(UserWarning, match=DIFFERS):
        assert train(entropy=0.1).path == paused.path
    assert result_of(paused.path) == result_of(whole.path)
    assert train().config.lr == 0.01  # another command


def test_a_value_that_the_user_took_away_or_set_in_a_class_is_no_change_of_preset():
    assert train(lr=0.01).path != train().path

    def own(default):
        class Mine(rlnb.PPO):
            class Settings(rlnb.PPO.Settings):
                lr: float = rlnb.setting(default, "Mine")

        return Mine

    assert [train(own(lr)).config.lr for lr in (0.1, 0.2)] == [0.1, 0.2]
    pendulum = rlnb.configure(rlnb.PPO, steps=64, eval_episodes=1).replace(env="Pendulum-v1")
    usual = rlnb.configure(rlnb.PPO, steps=64, eval_episodes=1, env="Pendulum-v1")
    assert rlnb.train(rlnb.PPO, pendulum).path != rlnb.train(rlnb.PPO, usual).path


def test_old_and_new_runs_are_pooled_only_if_they_are_alike(released, monkeypatch):
    shutil.rmtree("outputs/study")
    train(seed=5)
    change_preset(monkeypatch, rlnb.PPO, lr=0.01)
    train(seed=6)
    variant = rlnb.load_runs("outputs").set_index("seed").variant
    assert variant[0] == variant[5] == "PPO, lr=0.001" and variant[6] == "PPO, lr=0.01"
    assert variant[3] == "PPO, lr=0.001, planned_steps=200"


@pytest.mark.slow
def test_release_1s_sweep_keeps_its_runs_and_only_afresh_redoes_them(released):
    def sweep(*words):
        assert main(["sweep", "study.yaml", "--jobs", "2", *words]) == 0
        return rlnb.load_runs("outputs/study")

    old = {str(path): result_of(path) for path in Path("outputs/study/runs").iterdir()}
    notebook = nbformat.read("short.ipynb", 4)
    notebook.cells[0].source += "\nimport helpers, pytest\npatch = pytest.MonkeyPatch()\n"
    notebook.cells[0].source += "helpers.change_preset(patch, rlnb.PPO, lr=0.01, steps=200)"
    nbformat.write(notebook, "short.ipynb")
    Path("study.yaml").write_text(Path("study.yaml").read_text().replace("1]", "1, 2]"))
    with pytest.warns(UserWarning) as said:
        runs = sweep()
    notes, pooling = (str(warning.message) for warning in said if warning.category is UserWarning)
    assert re.search(DIFFERS + ".* 1 more.*--afresh", notes) and "not pooled" in pooling
    assert {path: result_of(path) for path in runs.run[:2]} == old
    assert runs.variant.tolist() == ["short, lr=0.001", "short, lr=0.001", "short, lr=0.01"]
    fresh = sweep("--afresh")
    assert fresh.lr.tolist() == [0.01] * 3 and fresh.run[2] == runs.run[2]
    assert sweep().run.equals(fresh.run) and {path: result_of(path) for path in old} == old


LEGACY = """import rlnb
def made(base):
    class Mine(base):
        class Settings(base.Settings):
            boost: float = rlnb.setting(1.5, "More")
    return Mine
"""
HASHES = {"Dreamer": "166f029c3f0f", "PlaNet": "4a706fb08906", "ActorPool": "bb970b6ed181"}
HASHES |= {"Plan2Explore": "da6bbec012fe", "PPO": "589e530f6ff2", "MAPPO": "a2118bf6e3bb"}
HASHES |= {"RPG": "0cb725da82b9", "Curriculum": "15042bc86170", "A2C": "e15faeb8daee"}
HASHES |= {"QD": "3c3c81d69c48"}


def test_a_users_settings_class_hashes_as_it_did_under_release_1(monkeypatch):
    Path("legacy.py").write_text(LEGACY)
    monkeypatch.syspath_prepend(".")
    import legacy

    assert {n: release_1.fingerprint(legacy.made(getattr(rlnb, n))) for n in HASHES} == HASHES
