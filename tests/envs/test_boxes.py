from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rlnb
from rlnb.envs.simulators.boxes import Blueprint, Lock
from rlnb.envs.simulators.floor import HALF, VIEW

STILL = 5


def scene(*places, headings=(0,)):
    """The agents, then the boxes."""
    env = Lock(1, 0, len(headings), len(places) - len(headings))
    env.start(np.array([0]), np.array([places], complex).view(float))
    env.floor.joints[0, : len(headings), 3] = headings
    return env


def act(env, steps=1, x=STILL, y=STILL, turn=STILL, lock=0, grab=0):
    columns = np.broadcast_arrays(x, y, turn, lock, grab, np.zeros(env.agents))[:5]
    return [env.step(np.stack(columns, -1)[None]) for _ in range(steps)][-1]


def test_a_free_box_is_pushed_and_a_locked_one_does_not_move():
    free, locked = scene(0, 0.45), scene(0, 0.45)
    act(free, 5, x=10)
    assert act(locked, 5, x=10, lock=1).reward.item() == pytest.approx(1.2)
    assert free.floor.places[0, 1].real > 1.5
    assert abs(locked.floor.places[0, 1] - 0.45) < 0.01


def test_a_grabbed_box_follows_and_turns_until_it_is_let_go():
    env = scene(1 + 1j, 1 + 1.45j, headings=[np.pi / 2])
    act(env, 6, x=2, y=2, turn=7, grab=1)
    (agent, box), heading = env.floor.places[0], env.floor.headings[0, 0]
    assert abs(agent - (1 + 1j)) > 1 and abs(heading - 1j) > 0.5
    assert (box - agent) / heading == pytest.approx(0.45, abs=0.02)
    act(env, 5, grab=1)
    box = env.floor.places[0, 1]
    act(env, 3, x=10, y=0)
    assert abs(env.floor.places[0, 1] - box) < 0.1 < abs(env.floor.places[0, 0] - box) - 1


def test_locking_needs_reach_and_sight_lasts_and_gives_way_to_unlocking():
    for env in (scene(0, 0.51), scene(0, 0.45, headings=[VIEW + 0.01])):
        act(env, lock=1, grab=1)
        assert not env.floor.welded.any()
    env = scene(0, 0.9, 0.45, headings=[0, np.pi])
    for lock, locked in ([1, 0], False), ([1, 1], True), ([0, 1], False):
        act(env, lock=lock)
        assert env.locked.item() == locked
    act(env, 2, x=[0, 10], lock=1)
    act(env, lock=0)
    assert env.locked.item()


@settings(max_examples=15)
@given(st.integers(0, 10**6))
def test_lines_of_sight_are_those_of_mujocos_rays_and_what_is_unseen_is_zero(seed):
    (env := Lock(1, seed, 1, 8, 4)).reset()
    floor = env.floor
    floor.joints[0, 1:, 3] = np.random.default_rng(seed).uniform(-0.7, 0.7, 8)
    floor.data.qpos[:] = floor.joints.ravel()
    floor.mujoco.mj_kinematics(floor.model, floor.data)
    eye, seen = floor.places[0, 0], env.observe()["vector"][0, 0, 10:].reshape(8, 11).any(1)
    for box, offset in enumerate(floor.places[0, 1:] - eye):
        ray = [eye.real, eye.imag, 0.1], [offset.real, offset.imag, 0]
        hits = [
            floor.mujoco.mju_rayGeom(at, turn, np.full(3, HALF), *map(np.array, ray), 6)
            for at, turn in zip(floor.data.xpos[2:], floor.data.xmat[2:], strict=True)
        ]
        clear = not any(0 <= hit < 1 for hit in np.delete(hits, box))
        assert seen[box] == (clear and abs(np.angle(offset / floor.headings[0, 0])) < VIEW)


def steer(env, goal, look, lock=1, grab=0, gain=5):
    n = env.agents
    push = gain * (goal - env.floor.places[:, :n])
    push *= np.maximum(1, 0.6 / abs(push).clip(0.3))  # the weakest push is not to be rounded away
    turn = 4 * np.angle(look / env.floor.headings[:, :n])
    motors = (np.round(x).clip(-5, 5) + STILL for x in (push.real, push.imag, turn))
    return np.stack(np.broadcast_arrays(*motors, lock, grab), -1).astype(int)


def lock_and_return(env):
    """Agent i sees to box i."""
    agents, boxes = np.hsplit(env.floor.places, 2)
    near = boxes + 0.35 * np.exp(1j * np.angle(agents - boxes))
    return steer(env, np.where(env.locked, env.homes, near), boxes - agents)


def build(env):
    (agent, box), held = np.hsplit(env.floor.places, 2), env.floor.welded[:, 0]
    near = box + 0.35 * np.exp(1j * np.angle(agent - box))
    return steer(env, np.where(held, agent + env.sites - box, near), box - agent, 0, 1)


@pytest.mark.parametrize(
    "env, solver, least",
    [
        (lambda: Lock(20, 1, 1, 1), lock_and_return, 0.9),
        (lambda: Lock(20, 1), lock_and_return, 0.8),
        (lambda: Blueprint(20, 1), build, 0.9),
    ],
)
def test_a_script_solves_the_task_and_standing_still_does_not(env, solver, least):
    env, rates = env(), []
    for policy in (solver, lambda env: np.full((20, env.agents, 5), [STILL] * 3 + [1, 0])):
        env.reset()
        ended = [e for _ in range(env.time_limit) for e in env.step(policy(env)).episodes]
        firsts = {e.env: e.measures["success_rate"] for e in reversed(ended)}
        rates.append(np.mean(list(firsts.values())))
    assert rates[0] >= least and rates[1] < 0.1


@pytest.mark.parametrize("speed", [1e12, 1e5])
def test_an_episode_that_blows_up_is_discarded_and_counted_in_silence(speed, capfd):
    env, twin = Lock(3, 0), Lock(3, 0)
    env.reset(), twin.reset()
    env.time_limit = twin.time_limit = 2
    actions = np.ones((3, 2, 5), int)
    env.floor.speeds[0, 2, 0] = speed
    step, sound = env.step(actions), twin.step(actions)
    assert step.truncated[:, 0].tolist() == [True, False, False] and not step.episodes
    assert (step.obs["vector"][1:] == sound.obs["vector"][1:]).all()
    assert np.isfinite(step.final_obs["vector"]).all() and np.isfinite(step.reward).all()
    assert [e.measures["discarded"] for e in env.step(actions).episodes] == [0, 0]
    assert [e.measures["discarded"] for e in env.step(actions).episodes] == [1]
    assert capfd.readouterr() == ("", "") and not Path("MUJOCO_LOG.TXT").exists()


@pytest.mark.parametrize(
    "name, options, says",
    [
        ("lock", {"boxes": 0}, "boxes = 0"),
        ("lock", {"boxes": 9, "floor": 3}, "do not fit"),
        ("lock", {"see_all": "maybe"}, "true or false"),
        ("blueprint", {"sites": 2}, "sites = 2.*1 to 1"),
    ],
)
def test_bad_sizes_are_refused(name, options, says):
    with pytest.raises(rlnb.BadInput, match=says):
        rlnb.make_env(f"boxes:{name}", **options)
