import functools
from pathlib import Path

import numpy as np
import pytest
import torch
import toys
from helpers import hash_of, resumes_bit_for_bit, tiny, train, trained
from hypothesis import given, settings
from hypothesis import strategies as st

import rlnb
from rlnb import views
from rlnb.envs.make import make_batch
from rlnb.envs.simulators.boxes import Blueprint, Lock
from rlnb.envs.simulators.particles import SparseSpread
from rlnb.methods.evaluate import evaluate
from rlnb.methods.onpolicy.curriculum.goalgan import GoalGAN
from rlnb.methods.onpolicy.curriculum.teachers import Taught
from rlnb.methods.onpolicy.curriculum.vacl import VACL
from rlnb.methods.onpolicy.roles import focus_near

WALK = "gym:toys:Walk-v0"


def teacher(kind, **changes):
    torch.manual_seed(0)
    random = np.random.default_rng(0)
    s = rlnb.Curriculum.Settings.resolve(method=kind.__name__.lower(), **changes)
    return kind(random.uniform(-0.1, 0.1, (300, 2)), s, random)


def teach(one, rounds, success):
    """`success` is a function of a start's distance from the origin."""
    for _ in range(rounds):
        starts = one.propose(100).clip(-1, 1)
        one.learn(starts, success(np.hypot(*starts.T)))
    return np.hypot(*one.propose(500).T)


def test_the_gans_samples_move_into_the_ring_of_middling_starts():
    gan = teacher(GoalGAN, gan_updates=30)

    def in_ring():
        radius = gan.generate(500).detach().norm(dim=1)
        return ((radius > 0.5) & (radius < 0.7)).float().mean()

    assert in_ring() < 0.05
    teach(gan, 20, lambda radius: np.select([radius < 0.5, radius < 0.7], [1, 0.5], 0))
    assert in_ring() > 0.6


@pytest.mark.parametrize("kind", [GoalGAN, VACL])
def test_with_no_middling_start_a_teacher_waits_goes_out_and_comes_back(kind):
    one = teacher(kind, gan_updates=15, capacity=100, round_starts=100, stride=0.1)
    assert teach(one, 3, np.zeros_like).max() < 0.15
    far = teach(one, 12, np.ones_like).mean()
    assert far > 0.3
    if kind is GoalGAN:
        assert teach(one, 4, np.zeros_like).mean() < 0.8 * far
    else:
        before = one.active.copy()
        teach(one, 4, np.zeros_like)
        assert len(one.active) and not np.array_equal(before, one.active)


def test_vacl_steps_down_the_density_and_thins_the_crowd():
    one = teacher(VACL, start_noise=1e-12, stride=0.2, capacity=10)
    one.solved, x = one.easy, torch.tensor([0.2, 0.05], dtype=float, requires_grad=True)
    (-9 * (x - torch.tensor(one.solved)).square().sum(1)).exp().sum().backward()
    down = (x - 0.2 * x.grad / x.grad.norm()).detach().numpy()
    assert one.spread(x.detach().numpy()[None])[0] == pytest.approx(down)
    lonely = np.random.default_rng(0).uniform(0.5, 1, (10, 2))
    assert sorted(one.thin(np.vstack([one.easy / 100, lonely]))[:, 0]) == sorted(lonely[:, 0])


@settings(max_examples=15)
@given(
    st.integers(0, 10**6),
    st.sampled_from([0, 0.3, 50]),
    st.sampled_from([(SparseSpread, 4), (Lock, 3, 4), (Blueprint, 1, 3, 3)]),
)
def test_any_proposal_is_repaired_and_a_legal_one_is_left_alone(seed, spread, task):
    env, random = task[0](5, seed, *task[1:]), np.random.default_rng(seed)
    proposed = random.normal(0, spread, (5, len(env.starts.high)))
    legal = env.starts.legal(proposed, random)
    assert (abs(legal) <= env.starts.high).all() and (
        env.starts.legal(legal, random) == legal
    ).all()
    kept = legal.copy()
    env.start(np.arange(5), legal)
    if task[0] is SparseSpread:
        assert abs(env.to_others()).min() >= 0.2
    else:  # nothing is pushed out of a wall or of another body
        env.step(np.full((5, env.agents, 5), 5) * [1, 1, 1, 0, 0])
        bodies = env.floor.places
        assert bodies == pytest.approx(legal.view(complex)[:, : bodies.shape[1]], abs=2e-3)
        assert not env.success().any()
    assert (legal == kept).all()


def test_sparse_spread_pays_only_when_all_are_covered_and_scores_the_last_steps():
    env = SparseSpread(3, 0)
    starts = [[0, 2, 0.14, 2], [0, 2, 0.16, 2], [0, 0.05, 1, 2]]
    obs = env.start(np.arange(3), np.array(starts, complex).view(float))
    assert obs["vector"][1, 0] == pytest.approx([0, 0, 0, 0, 0, 0.16, 0, 1, 2, 0, 2, 0])
    steps = [env.step(np.zeros((3, 2), int)) for _ in range(70)]
    assert steps[0].reward[:, 0] == pytest.approx([0.4, 0, -0.1])
    rates = [list(episode.measures.values()) for episode in steps[-1].episodes[:2]]
    assert rates == [[1, 1], [0.5, 0]] and 2.5 < abs(env.position.view(float)).max() < 3


@pytest.mark.parametrize("method", ["goalgan", "vacl"])
def test_a_users_own_task_is_learned_from_starts_that_move_outwards(method):
    sizes = {"steps": 9000, "envs": 8, "rollout": 24, "time_limit": 24, "round_starts": 16}
    rates = {"lr": 0.01, "gan_updates": 10, "normalise": False, "discount": 0.9}
    learner = trained(rlnb.Curriculum, env=WALK, method=method, **sizes | rates)
    first, *_, last = (abs(kept["starts"]).mean() for kept in learner.history.values())
    assert first < 2 and last > 5
    assert evaluate(learner.policy, learner.settings, 30, 0)["success_rate"] > 0.9


@pytest.mark.parametrize(
    "changes",
    [
        {"method": "goalgan", "env": WALK, "steps": 280},
        {"method": "vacl", "env": WALK, "steps": 280},
        {"method": "vacl", "env": "boxes:lock", "time_limit": 5},
        {"method": "goalgan", "env": "mpe:sparse_spread", "time_limit": 3},
        {"method": "uniform", "env": "boxes:blueprint", "time_limit": 5, "net": "attention"},
    ],
)
def test_a_curriculum_resumes_bit_for_bit(changes, recwarn):
    resumes_bit_for_bit(rlnb.Curriculum, recwarn, **changes)


class Coin(toys.Walk):
    """From any start, an episode succeeds at once with the chance `rate`, or else fails late."""

    def __init__(self, rate):
        super().__init__()
        self.rate = rate

    def step(self, action):
        self.t += 1
        won = self.t == 1 and self.np_random.random() < self.rate
        return np.float32([0]), float(won), won, self.t == 30, {"is_success": won}


@pytest.mark.parametrize("rate", [0.5, 0.7])
def test_a_round_counts_the_first_episodes_to_start_so_quick_wins_gain_nothing(rate):
    sizes = {"envs": 32, "round_starts": 8, "tries": 4, "time_limit": 30}
    s = tiny(rlnb.Curriculum, env=Coin, env_args={"rate": rate}, **sizes)
    env = Taught(make_batch(s, s.envs, 0), rlnb.Teacher, s)
    env.reset()
    for step in range(1200):
        env.step(np.zeros((s.envs, 1), int))
        if step == 10:  # open episodes that are lost must not hold the round up
            env.reset()
    success = np.array([success for _, success in env.ended])
    assert success.shape[0] > 20 and success.shape[1] == 8 and (success * 4 % 1 == 0).all()
    assert success.mean() == pytest.approx(rate, abs=0.04)


def test_a_long_run_keeps_a_few_evenly_spaced_rounds():
    learner = rlnb.Curriculum(tiny(rlnb.Curriculum, env=WALK))
    for _ in range(150):
        learner.remember(np.zeros((500, 8)), np.zeros(500))
    assert list(learner.history) == list(range(0, 150, 8))
    assert len(learner.history[8]["starts"]) <= 64


VACL_ = {"method": "vacl"}
CHANGES = {
    "method": ("uniform", {}),
    "round_starts": (7, {}),
    "tries": (3, {}),
    "too_hard": (0.6, {}),
    "too_easy": (0.3, {}),
    "remembered": (0.8, {}),
    "capacity": (10, VACL_),
    "start_noise": (0.3, {}),
    "stride": (0.5, VACL_),
    "gan_units": (5, {}),
    "gan_updates": (3, {}),
    "gan_lr": (0.1, {}),
}


@functools.cache
def learned(**changes):
    learner = trained(rlnb.Curriculum, env=WALK, steps=1000, rollout=50, time_limit=4, **changes)
    return hash_of(learner.state_dict()["weights"])


def test_every_setting_changes_the_weights():
    own = rlnb.Curriculum.Settings.model_fields.keys() - rlnb.MAPPO.Settings.model_fields.keys()
    assert own == set(CHANGES)
    for name, (value, needed) in CHANGES.items():
        assert learned(**needed | {name: value}) != learned(**needed), name


@pytest.mark.parametrize(
    "changes, says",
    [
        ({"env": "mpe:simple_spread"}, "cannot be started from a given state.*rlnb.Starts"),
        ({"env": "CartPole-v1"}, "cannot be started from a given state"),
        ({"env": WALK, "workers": 1}, "Leave workers at 0"),
        ({"env": WALK, "env_args": {"low": [30]}}, "low below high"),
        ({"too_hard": 0.95}, "must be below too_easy"),
    ],
)
def test_bad_input_is_named_and_leaves_no_folder(changes, says):
    with pytest.raises(rlnb.BadInput, match=says):
        train(rlnb.Curriculum, out="run", **changes)
    assert not Path("run").exists()


def test_a_task_that_never_says_whether_it_succeeded_is_told_to():
    with pytest.raises(rlnb.RunFailed, match="is_success"):
        train(rlnb.Curriculum, env=WALK, env_args={"says": "won"})


def test_the_views_follow_the_rounds_and_draw_the_baseline():
    train(rlnb.Curriculum, env=WALK, method="uniform", out="runs/uniform")
    run = train(rlnb.Curriculum, env=WALK, steps=280, out="runs/gan")
    widget = views.scrub_starts(run)
    before, widget.children[0].value = widget.image.value, len(widget.children[0].options) - 1
    assert widget.image.value != before
    lines = views.rates(run, "runs").axes[0].lines
    assert [line.get_label() for line in lines] == ["this run", "Curriculum, method=uniform"]
    assert "no starts" in views.starts_video(train(rlnb.Curriculum, env=WALK, steps=1)).text
    assert tiny(rlnb.Curriculum, env="boxes:lock").reward_weights == []


def test_a_focused_view_ignores_the_order_of_entities_and_keeps_their_directions():
    spec = rlnb.make_env("mpe:sparse_spread", agents=3).batch.spec
    own, others = [1, 2, 3, 4], [0, 0, 0, -2]
    marks = np.float32([[0, 3, 4], [1, 0, 0], [0, -0.1, 0]])
    first, second = (
        focus_near(np.float32([*own, *rows.ravel(), *others]), spec)
        for rows in (marks, marks[::-1])
    )
    far, seen = np.log(51), [*own, 1, 0, 0, 0, -np.log(2), 0]
    assert np.array_equal(first, second)
    assert first == pytest.approx([*seen, 0, 0.6 * far, 0.8 * far, 0, -np.log(21), 0, 0], abs=1e-5)
    with pytest.raises(rlnb.BadInput, match="says where its entities are"):
        rlnb.MAPPO(tiny(rlnb.MAPPO, env="game:escalation", focus_near=True))
