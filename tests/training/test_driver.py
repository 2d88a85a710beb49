import errno
import json
import os
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest
import torch
import toys
from helpers import METHODS, result_of, tiny, train

import rlnb
from rlnb import views
from rlnb.envs.adapters import dmc
from rlnb.nn.devices import cpu_threads
from rlnb.runs.folder import RunFolder
from rlnb.training.driver import Driver

VARIANTS = [(name, {}) for name in METHODS] + [
    ("Dreamer", {"env": toys.Choose, "critics": 2, "envs": 3, "warmup": 5, "replay_rows": 40}),
    ("Dreamer", {"env": "dmc:cartpole-swingup", "time_limit": 52}),
    ("Dreamer", {"env": toys.Mixed, "bits": 5, "convolutions": "paper"}),
    ("ActorPool", {"act_with": "plan", "obs": "pixels"}),
    ("Plan2Explore", {"adapt_steps": 30}),
]


def signal_after(monkeypatch, step, number=signal.SIGINT):
    log = Driver.log

    def interrupted(self, metrics):
        if self.method.env_steps > step:
            monkeypatch.setattr(Driver, "log", log)
            os.kill(os.getpid(), number)
        return log(self, metrics)

    monkeypatch.setattr(Driver, "log", interrupted)


@pytest.mark.parametrize("name, changes", VARIANTS)
def test_runs_repeat_and_resume_bit_for_bit(name, changes, monkeypatch):
    kind, changes = getattr(rlnb, name), changes | {"steps": 90, "collect_steps": 15}
    train(kind, out="whole", **changes)
    for step, number in ((0, signal.SIGINT), (30, signal.SIGTERM), (60, signal.SIGINT)):
        signal_after(monkeypatch, step, number)
        with pytest.raises(KeyboardInterrupt):
            train(kind, out="broken", **changes)
        summary = rlnb.load("broken").summary
        assert summary["status"] == "interrupted" and step < summary["env_steps"] < 90
    train(kind, out="broken", **changes)
    assert result_of("broken") == result_of("whole")


def test_evaluating_saving_and_looking_change_no_weight():
    rarely = train(out="rarely", steps=100, eval_every=1000)
    often = {"eval_every": 20, "checkpoint_seconds": 0, "eval_episodes": 13}
    views.open_loop(train(out="often", steps=60, **often))
    run = train(out="often", steps=100, **often)
    assert result_of("often")[0] == result_of("rarely")[0]
    curves = [r.metrics.query("name == 'eval/return'") for r in (rarely, run)]
    assert [curve.env_steps.tolist() for curve in curves] == [[100], [20, 40, 60, 80, 100]]
    assert (rarely.summary["eval"]["episodes"], run.summary["eval"]["episodes"]) == (2, 13)
    saves = [max(r.path.glob("checkpoint/state-*.json")).name for r in (rarely, run)]
    assert saves[0] < saves[1]
    finer = train(out="finer", curve_episodes=5).metrics.query("name == 'eval/return'")
    assert finer.value.iloc[0] != curves[1].value.iloc[0]


def test_minutes_pauses_with_a_score():
    paused = train(out="paused", minutes=1e-9)
    assert paused.summary["status"] == "interrupted" and paused.summary["eval"]["episodes"] == 2
    assert train(out="paused").summary["status"] == "finished"
    assert result_of("paused") == result_of(train(out="whole").path)


def test_more_steps_extend_the_last_phase():
    train(rlnb.Plan2Explore, adapt_steps=20)
    assert train(rlnb.Plan2Explore, adapt_steps=20, steps=100).method().adapt_from == 40


def test_threads_and_device_reach_torch():
    assert train(threads=2).summary["hardware"]["threads"] == 2
    assert train(seed=1, device="cpu").summary["hardware"]["threads"] == 1
    for device in ("cuda:99", "gpu"):
        with pytest.raises(rlnb.BadInput, match=f"device = '{device}' does not work here"):
            train(seed=2, device=device)


def test_a_stored_run_is_scored_on_its_own_threads_and_leaves_the_callers():
    run, seen = train(), set()
    note = torch.nn.modules.module.register_module_forward_hook(
        lambda *_: seen.add(torch.get_num_threads())
    )
    with note, cpu_threads(3):
        assert rlnb.load(run.path).evaluate() == run.summary["eval"]
        assert seen == {1} and torch.get_num_threads() == 3


def test_settings_that_name_a_preset_without_its_values_are_pointed_out():
    settings = rlnb.PPO.Settings(preset="smoke", steps=64, eval_episodes=1)
    with pytest.warns(UserWarning, match=r"lacks the smoke preset's .*rlnb.configure\(PPO"):
        rlnb.train(rlnb.PPO, settings)


@pytest.mark.filterwarnings("error:.*applies no preset")
@pytest.mark.parametrize("preset", ["smoke", "laptop"])
def test_configured_or_stored_settings_are_not_pointed_out(preset):
    settings = rlnb.configure(rlnb.PPO, preset=preset, steps=64, eval_episodes=1)
    run = rlnb.train(rlnb.PPO, settings)
    older = {name: value for name, value in run.config.items() if name != "own_time_limit"}
    assert rlnb.train(rlnb.PPO, rlnb.PPO.Settings.exactly(older)).path == run.path


def test_the_same_run_is_shown_and_a_changed_one_is_new():
    run = train()
    before = {
        path: path.stat().st_mtime_ns for path in run.path.glob("*.*") if path.name != ".lock"
    }
    assert train(threads=2, minutes=5).summary == run.summary
    with pytest.warns(UserWarning, match="already done 60 steps, more than the 40 asked for"):
        assert train(steps=40).summary == run.summary
    assert before == {path: path.stat().st_mtime_ns for path in before}
    assert train(horizon=3).path != run.path


def test_a_folder_with_anything_else_is_refused_untouched():
    train(out="run")
    with pytest.raises(rlnb.BadInput, match="horizon is 4 there and 3 here"):
        train(out="run", horizon=3)
    Path("thesis").mkdir()
    Path("thesis/draft.tex").touch()
    with pytest.raises(rlnb.BadInput, match=r"other files \(draft.tex\)"):
        train(out="thesis")
    assert os.listdir("thesis") == ["draft.tex"]


def test_a_folder_has_one_writer():
    train(out="run")
    with (
        RunFolder("run").locked(),
        pytest.raises(rlnb.BadInput, match="Another process is writing"),
    ):
        train(out="run", steps=80)


@pytest.mark.parametrize(
    "fault, workers, cause",
    [
        ("observation", 0, "non-finite observation"),
        ("reward", 0, "non-finite reward"),
        ("shape", 0, "declared shape"),
        ("raise", 0, "OSError: the motor burned out"),
        ("raise", 1, "OSError: the motor burned out"),
        ("die", 1, r"worker died \(exit code 7\)"),
    ],
)
def test_a_faulty_environment_fails_the_run_and_keeps_its_checkpoint(fault, workers, cause):
    with pytest.raises(rlnb.RunFailed, match=f"at step 40: .*{cause}"):
        train(
            out="run",
            env_args={"fault": fault, "at": 45},
            workers=workers,
            checkpoint_seconds=0,
            eval_every=99,
        )
    run = rlnb.load("run")
    assert (run.summary["status"], run.summary["env_steps"]) == ("failed", 40)
    assert run.policy()([0.5]) in toys.Reach.action_space


def test_a_loss_that_is_not_finite_fails_the_run():
    class Exploding(rlnb.Dreamer):
        def reward_loss(self, predicted, real):
            return super().reward_loss(predicted, real) / (self.env_steps < 60)

    with pytest.raises(rlnb.RunFailed, match="at step 60: loss/.* is not finite"):
        train(Exploding, out="run", checkpoint_seconds=0)
    assert np.isfinite(rlnb.load("run", Exploding).policy()([0.5]))


@pytest.mark.parametrize("writes", [0, 1, 2, 3, 4, 5, 6, 7])
def test_a_full_disk_keeps_the_last_good_checkpoint(writes, monkeypatch):
    options = {"checkpoint_seconds": 0, "steps": 80}
    signal_after(monkeypatch, 20)
    with pytest.raises(KeyboardInterrupt):
        train(out="run", **options)
    left = iter(range(writes + 3))

    def fsync(_):
        if next(left, None) is None:
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as full, pytest.raises(rlnb.RunFailed, match="No space left"):
        full.setattr(os, "fsync", fsync)
        train(out="run", **options)
    train(out="run", **options)
    assert result_of("run") == result_of(train(out="whole", **options).path)


def test_a_damaged_checkpoint_and_half_a_row_lose_nothing():
    options = {"checkpoint_seconds": 0, "steps": 80}
    whole = train(out="whole", **options)
    shutil.copytree("whole", "run")
    summary = Path("run/summary.json")
    summary.write_text(json.dumps(whole.summary | {"status": "running"}))
    max(Path("run/checkpoint").glob("state-*.safetensors")).write_bytes(b"")
    with open("run/metrics.csv", "a") as file:
        file.write("80,1.0,loss/k")
    assert rlnb.load("run").summary["status"] == "interrupted"
    with pytest.warns(UserWarning, match="Damaged checkpoint"):
        train(out="run", **options)
    assert result_of("run") == result_of("whole")


def test_an_environment_that_ignores_its_seed_resumes_with_a_warning():
    train(env_args={"fault": "unseeded"}, steps=45)
    with pytest.warns(UserWarning, match="new episodes start here"):
        assert train(env_args={"fault": "unseeded"}).summary["env_steps"] == 60


def test_a_moved_run_plays_in_plain_dm_control():
    trained = train(env="dmc:walker-walk", out="run", time_limit=40)
    Path("run").rename("moved")
    run = rlnb.load("moved")
    assert run.evaluate() == trained.summary["eval"] != run.evaluate(seed=5)
    assert run.config.seed == run.config["seed"] == 0 and "out" not in run.config
    ours, theirs, policy = run.make_env(), dmc.suite().load("walker", "walk"), run.policy()
    theirs.task.random.seed(3)
    obs, step, second = ours.reset(seed=3)[0], theirs.reset(), run.policy()
    for _ in range(5):
        obs, reward, *_ = ours.step(policy(obs))
        action = second(step.observation)
        *_, step = held = [theirs.step(action) for _ in range(second.action_repeat)]
        assert reward == pytest.approx(sum(s.reward for s in held))


def test_a_policy_remembers_until_it_is_reset_and_moves_no_global_generator():
    run = train(rlnb.PlaNet)
    state = torch.get_rng_state()
    run.policy()([0.1])
    assert torch.equal(state, torch.get_rng_state())
    policy = train().policy()
    first, second = policy([0.1]), policy([0.1])
    policy.reset()
    assert first == policy([0.1]) != second


def test_the_best_weights_are_kept_beside_the_final_ones():
    run = train(steps=200, actor_lr=0.3)
    curve = run.metrics.query("name == 'eval/return'")
    assert run.method(best=True).env_steps == curve.env_steps[curve.value.idxmax()] < 200


class Counting(rlnb.BatchedEnv):
    """A user's batched simulator: pays the action, for five steps."""

    spec = rlnb.Spec.from_spaces(toys.Reach.observation_space, toys.Reach.action_space)

    def reset(self):
        self.t, self.score = 0, np.zeros(self.count)
        return {"vector": np.zeros((self.count, 1, 1), np.float32)}

    def step(self, actions):
        self.t, self.score = self.t + 1, self.score + actions[:, 0, 0]
        final, over = {"vector": np.float32(actions)}, np.full((self.count, 1), self.t == 5)
        ended = [rlnb.Episode(i, s, 5) for i, s in enumerate(self.score) if self.t == 5]
        obs = self.reset() if ended else final
        return rlnb.Step(obs, actions[..., 0], over & False, over, final, self.count, ended)

    def state_dict(self):
        return dict(vars(self))

    def load_state_dict(self, state):
        vars(self).update(state)


def test_a_users_batched_simulator_trains_and_resumes():
    options = {"env": Counting, "envs": 2, "collect_steps": 6, "eval_every": 999}
    train(out="run", steps=42, **options)
    train(out="run", **options)
    assert result_of("run")[0] == result_of(train(out="whole", **options).path)[0]
    assert tiny(rlnb.Dreamer, **options).stored()["env"] == "python:Counting"
