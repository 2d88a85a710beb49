"""The result card says when a run has not learned, and only then."""

from types import SimpleNamespace

import numpy as np
import pytest

import rlnb
from rlnb.training.advice import advice

STEPS = np.arange(1, 21) * 5000
SHARE = STEPS / STEPS[-1]
CHOICES = SimpleNamespace(agents=[SimpleNamespace(discrete=True)])
TORQUES = SimpleNamespace(agents=[SimpleNamespace(discrete=False, action_low=[-1, -1])])
PLATEAU, FLAT = np.minimum(400 * SHARE, 100), np.zeros(20)
EARLY = np.where(SHARE < 0.3, 1, 0.01)


def said(curve, entropy=FLAT + 1, spec=CHOICES, spread=10, method=rlnb.PPO, env="Mine-v0"):
    settings = method.Settings.resolve(env=env, steps=100_000)
    rows = [(t, 0, "eval/return", value) for t, value in zip(STEPS, curve, strict=True)]
    rows += [(t, 0, "policy/entropy", value) for t, value in zip(STEPS, entropy, strict=True)]
    score = {"return_mean": curve[-1], "return_std": spread, "episodes": 100}
    return " ".join(advice(settings, spec, rows, score, chance=0))


def test_a_run_that_has_learned_and_settled_gets_no_advice():
    assert not said(PLATEAU)
    assert not said(PLATEAU, entropy=np.where(SHARE < 0.8, 1, 0.01))


def test_noise_on_a_plateau_is_seldom_taken_for_a_climb():
    random = np.random.default_rng(0)
    assert sum(bool(said(PLATEAU + random.normal(0, 15, 20))) for _ in range(200)) < 20


def test_a_climbing_curve_asks_for_steps():
    assert said(100 * SHARE) == "The curve is still climbing. Try steps = 200,000, with a new out."


def test_a_gain_within_the_scores_own_error_is_none():
    assert "no better than random play. Try entropy = 0.02" in said(PLATEAU, spread=600)
    assert "noise_correlation = 0.85" in said(FLAT, spec=TORQUES, method=rlnb.MAPPO)
    assert "Try noise = " in said(FLAT, method=rlnb.Dreamer)
    assert "ensemble_bonus = 0.1," in said(FLAT, spec=TORQUES, method=rlnb.Dreamer, env="dmc:a-b")


def test_a_collapse_is_named_where_nothing_was_learned_since():
    assert "collapsed by step 30,000" in said(PLATEAU, EARLY)
    assert "collapsed" in said(PLATEAU, EARLY, env="CartPole-v1")
    assert not said(5 * PLATEAU, EARLY, env="CartPole-v1")
    assert "entropy = 0.03" in said(FLAT, EARLY) and "random" in said(FLAT, EARLY)
    assert "collapsed" not in said(100 * SHARE, EARLY)
    assert "collapsed" not in said(PLATEAU, 4 * EARLY, TORQUES)  # each spread is still a seventh
    assert "collapsed" in said(PLATEAU, 5 * EARLY, TORQUES)


@pytest.mark.parametrize("lr, learns", [(1e-12, False), (3e-3, True)])
def test_the_card_of_a_real_run(lr, learns):
    sizes = {"steps": 6000, "envs": 8, "rollout": 64, "eval_episodes": 10, "sampled": True}
    settings = rlnb.configure(rlnb.PPO, preset="general", lr=lr, **sizes)
    run = rlnb.train(rlnb.PPO, settings)
    for card in (repr(run), rlnb.load(run.path)._repr_html_()):
        assert ("no better than random" in card) != learns
