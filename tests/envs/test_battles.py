import numpy as np
import pytest
from helpers import tiny
from hypothesis import given, settings
from hypothesis import strategies as st

import rlnb
from rlnb.envs.simulators.battles import Battle
from rlnb.envs.simulators.combat import ATTACK, STOP
from rlnb.methods.evaluate import RandomPolicy, evaluate

NORTH, EAST, SOUTH, WEST = range(4)


def battle(*places, name="3m"):
    """Units stand where they are told, and the others are dead. Weapons are never late."""
    (env := Battle(1, 0, name)).reset()
    env.position[0] = [16j if at is None else at for at in places]
    env.health[0] *= [at is not None for at in places]
    env.luck = lambda: (np.zeros(env.goal.shape), np.zeros(env.health.shape))
    return env


def step(env, *actions):
    return env.step(np.array([[*actions, *[STOP] * (env.allies - len(actions))]]))


def test_maps_have_their_armies_and_sizes():
    env = Battle(1, 0, "3s5z_vs_3s6z")
    assert env.names == ["stalker"] * 3 + ["zealot"] * 5 + ["stalker"] * 3 + ["zealot"] * 6
    assert (env.spec.vector_size, env.spec.state_size, env.spec.classes) == (218, 204, [14])
    with pytest.raises(rlnb.BadInput, match="Unknown map.*3m, 8m"):
        rlnb.make_env("battle:4m")


def test_units_walk_die_at_the_edge_and_push_each_other_apart():
    env = battle(4 + 4j, 1 + 20j, 4 + 28j, 30 + 16j, None, None)
    result = step(env, NORTH, WEST)
    assert env.position[0, 0] == pytest.approx(4 + 4j + 3.15j / 2)
    assert env.health[0, :3].tolist() == [45, 0, 45]
    assert not result.obs["vector"][0, 1].any() and not result.terminated.any()
    assert np.flatnonzero(result.obs["legal"][0, 1]).tolist() == [STOP]
    env = battle(4 + 4j, 4.25 + 4j, None, 30 + 16j, None, None)
    step(env)
    assert env.position[0, :2] == pytest.approx([3.75 + 4j, 4.5 + 4j], abs=1e-4)


def test_a_shot_needs_range_and_a_cool_weapon_and_the_last_one_wins():
    env = battle(10 + 16j, 9 + 16j, None, 14 + 16j, None, None)
    assert env.observe()["legal"][0, :2, ATTACK].tolist() == [True, False]  # 5 is not under 5
    assert step(env, ATTACK, ATTACK).reward[0] == pytest.approx([9 / 45 / 3] * 3)
    assert env.health[0, [0, 1, 3]].tolist() == [36, 45, 36]
    assert env.cooldown[0, 0] == pytest.approx(0.61 - 7 / 16)
    env.health[0, 3] = 9
    result = step(env, ATTACK)
    assert result.reward[0] == pytest.approx([1 + 9 / 45 / 3] * 3) and result.terminated.all()
    assert result.episodes[0].measures == {"win_rate": 1}


def test_when_the_last_two_fall_together_nobody_wins():
    env = battle(10 + 16j, None, None, 14 + 16j, None, None)
    env.health[0, [0, 3]] = 9
    assert step(env, ATTACK).episodes[0].measures == {"win_rate": 0}


def test_the_enemy_keeps_its_target_chases_what_it_sees_and_else_crosses_the_field():
    env = battle(10 + 16j, 14 + 20.5j, None, 14 + 16j, 14 + 28j, 30 + 3j)
    env.goal[0, 2] = 2 + 3j
    step(env, STOP, SOUTH)
    assert env.action[0, 3:].tolist() == [ATTACK + 2, SOUTH, WEST]
    step(env)  # ally 1 is the nearer now
    assert env.action[0, 3] == ATTACK + 2


@settings(max_examples=6)
@given(st.integers(0, 10**6), st.sampled_from(["3m", "2s3z", "5m_vs_6m", "3s_vs_5z"]))
def test_health_only_falls_and_the_return_is_the_damage_done(seed, name):
    env, s = Battle(8, seed, name), tiny(rlnb.MAPPO)
    obs, policy = env.reset(), RandomPolicy(env.spec, s)
    for _ in range(40):
        before, result = env.health.copy(), env.step(policy.act(obs, np.ones(8, bool)))
        obs, going = result.obs, ~result.ended
        assert (env.health <= before)[going].all() and abs(obs["vector"]).max() <= 1
        assert env.returns[:, 0] == pytest.approx(1 - env.strength())


@pytest.mark.parametrize("name, score", [("3m", 0.17), ("2s3z", 0.21), ("5m_vs_6m", 0.14)])
def test_random_play_earns_what_it_does_in_jaxmarl(name, score):
    s = rlnb.MAPPO.Settings.resolve(env=f"battle:{name}")
    found = evaluate(lambda: RandomPolicy(Battle(1, 0, name).spec, s), s, 500, 0)
    assert found["return_mean"] == pytest.approx(score, abs=0.02) and found["win_rate"] == 0
