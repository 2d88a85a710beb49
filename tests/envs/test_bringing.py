"""The ways in which users bring a task: names, wrappers, time limits, units and teams."""

import json
import sys
from contextlib import closing
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import toys
from helpers import TOY, result_of, resumes_bit_for_bit, tiny, train, trained

import rlnb
from rlnb import views
from rlnb.cli import main
from rlnb.envs.make import make_batch
from rlnb.methods.evaluate import evaluate

CLIP = {"gymnasium.wrappers:ClipReward": {"min_reward": 0, "max_reward": 0.25}}
MODULE = """
import gymnasium as gym
import toys

def make(render_mode=None):
    return toys.Reach()

def many():
    return gym.make_vec("CartPole-v1", 3, vectorization_mode="sync")

def native():
    return gym.make_vec("CartPole-v1", 3, vectorization_mode="vector_entry_point")

gym.register("Mine-v0", make)
"""


@pytest.fixture
def mine(monkeypatch):
    Path("brought.py").write_text(MODULE)
    monkeypatch.syspath_prepend(Path.cwd())
    yield
    sys.modules.pop("brought"), gym.registry.pop("Mine-v0")


@pytest.mark.parametrize("name", ["make", "Mine-v0", "many", "native"])
def test_a_module_gives_a_function_an_id_or_a_vector_environment(name, mine, recwarn):
    resumes_bit_for_bit(rlnb.PPO, recwarn, env=f"brought:{name}")
    assert "<video" in views.video(rlnb.load("whole")).html or name == "native"


def test_a_name_cannot_call_just_any_installed_function():
    with pytest.raises(rlnb.BadInput, match="does not look like an environment"):
        train(rlnb.PPO, env="pathlib:Path.cwd")


def test_evaluation_sees_wrappers_and_not_train_wrappers():
    bare, both, training = (
        train(rlnb.PPO, **given) for given in ({}, {"wrappers": [CLIP]}, {"train_wrappers": [CLIP]})
    )
    assert result_of(bare.path)[0] != result_of(both.path)[0] == result_of(training.path)[0]
    chance = [run.summary["random_return"] for run in (bare, training, both)]
    assert chance[0] == chance[1] != chance[2] and 0 <= both.summary["eval"]["return_mean"] <= 2.5
    assert training.metrics.query("name == 'train/return'").value.max() > 2.5
    runs = rlnb.load_runs("outputs")
    assert sorted(runs.groupby("task").variant.nunique()) == [1, 2]


def test_wrappers_come_as_text_or_as_classes():
    flat = gym.wrappers.FlattenObservation
    given = (
        "[gymnasium.wrappers:FlattenObservation]",
        "gymnasium.wrappers:FlattenObservation",
        [flat],
    )
    for wrappers in given:
        assert trained(rlnb.PPO, env=toys.Recall, wrappers=wrappers).spec.leaves[0].shape == [18]


@pytest.mark.parametrize(
    "changes, says",
    [
        ({"wrappers": ["gymnasium.wrappers:NormalizeObservation"]}, "running statistics.*Remove"),
        ({"train_wrappers": ["gymnasium.wrappers:NormalizeReward"]}, "running statistics"),
        ({"wrappers": ["gymnasium.wrappers:ClipRewad"]}, "nearest valid choice is 'ClipReward'"),
        ({"wrappers": ["FlattenObservation"]}, "Write module:Class"),
        ({"wrappers": ["gymnasium.wrappers:FrameStackObservation"]}, "stack_size"),
        ({"train_wrappers": ["gymnasium.wrappers:TimeAwareObservation"]}, "Move those"),
        ({"read_as": {"obs": "numbers"}}, "no entry.*'observation'"),
        ({"read_as": {"observation": "image"}}, "Read it as numbers"),
        ({"env": "minatar:brekout"}, "nearest valid choice is 'minatar:breakout'"),
    ],
)
def test_bad_input_is_named_and_leaves_no_folder(changes, says, tmp_path):
    with pytest.raises(rlnb.BadInput, match=says):
        train(rlnb.PPO, **changes)
    assert not list(tmp_path.iterdir())


class Lives(toys.Reach):
    def reset(self, **options):
        return super().reset(**options)[0], {"lives": 4}

    def step(self, action):
        return *super().step(action)[:4], {"lives": 4 - self.t // 3}


def test_a_lost_life_ends_an_episode_for_learning_but_scores_are_of_whole_games(recwarn):
    lives = {"env": Lives, "train_wrappers": ["rlnb:LifeLoss"]}
    with closing(make_batch(tiny(rlnb.PPO, **lives), 1, 0, training=True)) as env:
        env.reset()
        steps = [env.step(np.zeros((1, 1, 1))) for _ in range(10)]
    assert [t for t, step in enumerate(steps, 1) if step.terminated.all()] == [3, 6, 9]
    (game,) = (episode for step in steps for episode in step.episodes)
    assert game.length == 10 and game.score == pytest.approx(sum(s.reward.item() for s in steps))
    resumes_bit_for_bit(rlnb.PPO, recwarn, **lives)


def long_task():
    return gym.wrappers.TimeLimit(toys.Reach(length=10**6), 10_050)


@pytest.mark.parametrize(
    "changes, length",
    [({}, 10_050), ({"own_time_limit": False}, 10_000), ({"time_limit": 10_000}, 10_000)],
)
def test_a_tasks_own_time_limit_wins_over_the_default_alone(changes, length):
    settings = rlnb.configure(rlnb.PPO, env=long_task, action_repeat=1000, **changes)
    with closing(make_batch(settings, 1, 0)) as env:
        env.reset()
        while not (episodes := env.step(np.zeros((1, 1, 1))).episodes):
            pass
    assert episodes[0].length == length


class Clocks(rlnb.BatchedEnv):
    """Each world shows its time. Of a batch of several, the first ends at 3, and the rest never."""

    def __init__(self, count, seed):
        super().__init__(count, seed)
        self.spec = rlnb.Spec.from_spaces(gym.spaces.Box(0, np.inf, (1,)), gym.spaces.Discrete(2))
        self.time = np.zeros(count)

    def see(self):
        return {"vector": np.float32(self.time)[:, None, None]}

    def reset(self):
        self.time[:] = 0
        return self.see()

    def step(self, actions):
        self.time += 1
        final, ends = self.see(), (self.time == 3) & (np.arange(self.count) == 0) & (self.count > 1)
        self.time[ends] = 0
        reward, flags = np.ones((self.count, 1), np.float32), ends[:, None]
        episodes = [rlnb.Episode(0, 3, 3)] * int(ends[0])
        return rlnb.Step(self.see(), reward, flags, flags & False, final, self.count, episodes)

    def state_dict(self):
        return {"time": self.time.copy()}

    def load_state_dict(self, state):
        self.time = state["time"].copy()


def test_time_limit_binds_each_world_of_a_users_batch(recwarn):
    with closing(make_batch(tiny(rlnb.PPO, env=Clocks, time_limit=5), 2, 0)) as env:
        env.reset()
        steps = [env.step(np.zeros((2, 1), int)) for _ in range(15)]
    assert [step.obs["vector"].ravel().tolist() for step in steps] == [
        [t % 3, t % 5] for t in range(1, 16)
    ]
    assert {(e.env, e.score, e.length) for s in steps for e in s.episodes} == {(0, 3, 3), (1, 5, 5)}
    resumes_bit_for_bit(rlnb.PPO, recwarn, env=Clocks, time_limit=5)


class InUnits(toys.Reach):
    def __init__(self, metres, euros):
        super().__init__()
        self.metres, self.euros = metres, euros
        self.observation_space = gym.spaces.Box(-2 * metres, 2 * metres, (1,))

    def reset(self, **options):
        return super().reset(**options)[0] * np.float32(self.metres), {}

    def step(self, action):
        obs, reward, *rest = super().step(action)
        return obs * np.float32(self.metres), reward * self.euros, *rest


LEARNS = {
    rlnb.PPO: {"steps": 3600, "envs": 8, "rollout": 15, "lr": 0.02, "epochs": 3, "discount": 0.8},
    rlnb.Dreamer: {"preset": "laptop", "steps": 1000, "seed_steps": 200, "collect_steps": 100},
}


@pytest.mark.parametrize("method", [rlnb.PPO, pytest.param(rlnb.Dreamer, marks=pytest.mark.slow)])
@pytest.mark.parametrize("metres, euros", [(1e-6, 1e6), (1e6, 1e-6)])
def test_learning_does_not_depend_on_units(method, metres, euros):
    units = {"env": InUnits, "env_args": {"metres": metres, "euros": euros}}
    learner = trained(method, **LEARNS[method] | units)
    # Random actions earn about 3, standing still 5, and perfect play 9.8.
    assert evaluate(learner.policy, learner.settings, 20, 0)["return_mean"] / euros > 8.5


@pytest.mark.parametrize("unit", [1e-6, 1e6])
def test_nor_does_it_on_a_board_that_is_convolved(unit):
    def task():
        seen = gym.spaces.Box(0, unit, (2, 3, 3))
        return gym.wrappers.TransformObservation(toys.Recall(), lambda x: x * unit, seen)

    changes = {"net": "convlstm", "board_layers": 1, "lr": 0.01, "entropy": 0}
    learner = trained(rlnb.PPO, env=task, **LEARNS[rlnb.PPO] | changes)
    assert evaluate(learner.policy, learner.settings, 20, 0)["return_mean"] == 1


class Understaffed(toys.Crew):
    possible_agents = [*toys.Crew.possible_agents, "cook_2"]

    def reset(self, seed=None, options=None):
        super().reset(seed)
        self.agents.pop()
        return self.see(), {}

    def step(self, actions):
        obs, rewards, *rest = super().step(actions)
        return obs, dict.fromkeys(rewards, np.ones(1)), *rest


def test_a_teams_return_is_over_the_agents_that_took_part():
    assert train(rlnb.MAPPO, env=Understaffed).summary["eval"]["return_mean"] == (4 + 2 + 4) / 3


def test_a_run_is_scored_on_a_changed_task_and_borrowed_from_by_one(capsys):
    run = train(out="run")
    score = run.summary["eval"]["return_mean"]
    assert main(["eval", "run", "--json", "--env-args", "{sign: -2}"]) == 0
    assert json.loads(capsys.readouterr().out.splitlines()[-1])["return_mean"] == -2 * score
    other = train(env=toys.Blind, model_from="run")
    assert result_of(other.path)[0] != result_of(train(env=toys.Blind).path)[0]
    with pytest.raises(rlnb.BadInput, match="keeps the spaces"):
        train(rlnb.PPO, env=toys.Copy).evaluate(env_args={"actions": "bits"})


def test_release_1s_rules_still_take_a_table_for_an_image():
    def table():
        return gym.wrappers.TransformObservation(
            toys.Reach(), lambda x: np.full((20, 20), x[0]), gym.spaces.Box(-2, 2, (20, 20))
        )

    assert trained(rlnb.PPO, env=table, reading_rules=1).spec.images
    assert trained(rlnb.PPO, env=table).spec.vector_size == 400


def test_check_says_how_a_task_is_read_and_who_takes_it(capsys):
    def check(*words):
        assert main(["check", *words]) == 0
        lines = capsys.readouterr().out.splitlines()
        return {line[:16].strip(): line[16:] for line in lines}

    taxi = check("Taxi-v4")
    assert taxi[""] == "info/action_mask: mask" and taxi["Actions"] == "one of 6"
    assert taxi["Episodes"].startswith("200 steps") and taxi["Repeats"].startswith("yes")
    assert taxi["ppo"] == taxi["dreamer"] == "yes" and "are discrete" in taxi["planet"]
    assert "left out" in check("Taxi-v4", "-p", "read_as", "{info/action_mask: left out}")[""]
    assert check(TOY, "-p", "env_args", "{fault: unseeded}")["Repeats"].startswith("no")
    team = check("pz:toys")
    assert (team["Agents"], team["mappo"], team["ppo"][:2]) == ("pilot_0", "yes", "no")
    assert main(["check", TOY, "-p", "env_args", "{fault: raise}"]) == 1
    assert "motor burned out" in capsys.readouterr().err
    assert not list(Path().iterdir())


def test_runs_under_other_rules_are_pooled_only_where_they_read_the_task_alike():
    for env in (TOY, "Taxi-v4"):
        for rules in (1, 2):
            train(rlnb.PPO, env=env, seed=rules, reading_rules=rules)
    assert rlnb.load_runs("outputs").groupby("env").variant.nunique().to_dict() == {
        TOY: 1,
        "Taxi-v4": 2,
    }
