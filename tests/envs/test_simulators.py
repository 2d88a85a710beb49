import importlib
from collections import deque
from pathlib import Path

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from helpers import tiny, train
from hypothesis import given, settings
from hypothesis import strategies as st
from pettingzoo.test import parallel_api_test, parallel_seed_test

import rlnb
from rlnb.envs.names import SIMULATORS
from rlnb.envs.simulators.levels import BOX, FLOOR, PLAYER, TARGET, generate, level_text, parse
from rlnb.envs.simulators.sokoban import Sokoban

seeds = st.integers(0, 10**6)


@pytest.mark.parametrize(
    "name, agents",
    [
        ("spread_v4", 1),
        ("spread_v4", 3),
        ("spread_v4", 6),
        ("reference_v3", 0),
        ("speaker_listener_v4", 0),
    ],
)
@settings(max_examples=8)
@given(seed=seeds, crowding=st.sampled_from([1, 0.2]))
def test_particle_worlds_match_mpe2_step_for_step(name, agents, seed, crowding):
    real = importlib.import_module(f"mpe2.simple_{name}").parallel_env(
        **{"N": agents} if agents else {}
    )
    ours = rlnb.make_env(f"mpe:simple_{name[:-3]}", **{"agents": agents} if agents else {})
    real.reset(seed=seed)
    ours.reset(seed=0)
    world, batch = real.unwrapped.world, ours.batch
    movers = [agent for agent in world.agents if agent.movable]
    for mover in movers:
        mover.state.p_pos *= crowding
    batch.position[0] = [complex(*mover.state.p_pos) for mover in movers]
    batch.landmarks[0] = [complex(*mark.state.p_pos) for mark in world.landmarks]
    for agent in world.agents:
        if not agent.silent:
            batch.goal[0, movers.index(agent.goal_a)] = world.landmarks.index(agent.goal_b)
    random = np.random.default_rng(seed)
    while real.agents:
        assert all(real.action_space(a) == ours.action_space(a) for a in ours.agents)
        actions = {a: int(random.integers(real.action_space(a).n)) for a in real.agents}
        for want, got in zip(real.step(actions)[:4], ours.step(actions)[:4], strict=True):
            assert list(want) == list(got)
            for agent in want:
                np.testing.assert_allclose(got[agent], want[agent], atol=1e-5, rtol=1e-6)
    assert not ours.agents


@pytest.mark.filterwarnings("ignore:.*(infinity|unconventional|spec)")
@pytest.mark.parametrize("name", SIMULATORS)
def test_each_simulator_passes_its_librarys_own_checks_and_draws(name):
    env = rlnb.make_env(name)
    if hasattr(env, "possible_agents"):
        parallel_api_test(env, 60)
        parallel_seed_test(lambda: rlnb.make_env(name))
    else:
        check_env(env)
    pictures = [(env.reset(seed=seed), env.render())[1] for seed in range(4)]
    team = getattr(env, "agents", [])
    env.step({a: np.ones(env.action_space(a).shape, int)[()] for a in team} or 1)
    pictures.append(env.render())
    assert pictures[0].shape == (320, 320, 3) and len({p.tobytes() for p in pictures}) > 1


def shortest_solution(level):
    """By a plain forward search, which shares nothing with the generator."""
    floor, targets, boxes, (player,) = (
        frozenset(complex(x, y) for y, x in np.argwhere(plane)) for plane in level
    )
    queue, seen = deque([(player, boxes, [])]), set()
    while queue:
        player, boxes, moves = queue.popleft()
        if boxes == targets:
            return moves
        for action, way in enumerate([-1j, 1j, -1, 1]):
            ahead, pushed = player + way, boxes
            if ahead in boxes:
                pushed = boxes - {ahead} | {ahead + way}
            fits = ahead in floor and pushed <= floor and len(pushed) == len(boxes)
            if fits and (ahead, pushed) not in seen:
                seen.add((ahead, pushed))
                queue.append((ahead, pushed, [*moves, action]))


@given(seeds, st.sampled_from([(6, 1, 3), (7, 2, 8), (7, 2, 15), (7, 3, 8), (9, 2, 12)]))
def test_held_out_levels_are_solvable_need_their_moves_and_pay_as_promised(seed, sizes):
    size, boxes, least = sizes
    env = rlnb.make_env("game:sokoban", size=size, boxes=boxes, min_moves=least, max_moves=200)
    env.reset(seed=seed)
    moves = shortest_solution(env.batch.board[0])
    assert len(moves) >= least and env.batch.board[0, BOX].sum() == boxes
    steps = [env.step(move) for move in moves]
    assert [step[2] for step in steps] == [False] * (len(moves) - 1) + [True]
    assert sum(step[1] for step in steps) == pytest.approx(10 + boxes - 0.1 * len(moves), abs=1e-4)
    assert steps[-1][4] == {"success_rate": 1}


def test_training_never_sees_a_room_of_evaluation_and_large_rooms_work():
    rooms = []
    for seed in (0, 1):
        (env := Sokoban(1500, seed)).reset()
        rooms.append({room.tobytes() for room in env.board[:, FLOOR]})
    assert min(map(len, rooms)) > 500 and not rooms[0] & rooms[1]
    for size, boxes in ((10, 4), (20, 8)):
        level = generate(0, size, boxes, 8, True)
        assert level[1:].sum((1, 2)).tolist() == [boxes, boxes, 1]
        assert not (level[BOX] & level[TARGET]).any()
    with pytest.raises(rlnb.BadInput, match="Found no level.*raise size"):
        rlnb.make_env("game:sokoban", size=5, boxes=3, min_moves=60)


@pytest.mark.parametrize(
    "before, after, reward",
    [
        ("@ $.", " @$.", -0.1),
        ("@$ .", " @$.", -0.1),
        ("@$.$.", " @*$.", 0.9),
        ("@* $.", " +$$.", -1.1),
        ("@$$..", "@$$..", -0.1),
        (".@$", ".@$", -0.1),
        (".$@", ".$@", -0.1),
    ],
)
def test_a_step_to_the_right(before, after, reward):
    def level(row):
        return f"{'#' * (len(row) + 2)}\n#{row}#\n{'#' * (len(row) + 2)}"

    env = rlnb.make_env("game:sokoban", levels=level(before))
    env.reset(seed=0)
    assert env.step(3)[1] == pytest.approx(reward)
    assert (env.batch.board[0] == parse(level(after), "")[0]).all()


LEVELS = "; 1\n#####\n#@$.#\n#####\n\nTitle: Level #2\n  ####\n###. #\n# $* #\n#@   #\n######\n"


@pytest.mark.parametrize(
    "saved",
    [
        LEVELS.encode("utf-8-sig"),
        LEVELS.replace("\n", "\r\n").encode(),
        LEVELS.replace("\n", " \t\n").encode("utf-16"),
        LEVELS.replace(" ", "\xa0").rstrip().encode(),
    ],
)
def test_a_level_file_as_people_save_it_is_the_clean_one(saved):
    Path("mine.txt").write_bytes(saved)
    assert level_text("mine.txt") == LEVELS
    levels = parse(LEVELS, "")
    assert levels.shape == (2, 4, 5, 6) and levels[1].sum((1, 2)).tolist() == [10, 2, 2, 1]
    assert levels[1, PLAYER, 3, 1] and (parse(LEVELS.replace("  ", "-_"), "") == levels).all()


def test_a_run_keeps_its_levels_and_holds_some_out():
    Path("mine.txt").write_text(LEVELS)
    run = train(rlnb.PPO, env="game:sokoban", env_args={"levels": "mine.txt"})
    Path("mine.txt").unlink()
    assert rlnb.load(run.path).evaluate() == run.summary["eval"]
    for seed, boxes in ((0, 1), (1, 2)):
        (env := Sokoban(9, seed, levels=LEVELS)).reset()
        assert (env.board[:, BOX].sum((1, 2)) == boxes).all()


@pytest.mark.parametrize(
    "old, new, says",
    [
        ("# $* #", "# $X #", "line 9: 'X' has no meaning"),
        ("#@   #", "#    #", "line 7: the level has 0 players"),
        ("#@$.#", "#@$$#", "line 2: the level has 2 boxes and 0 targets"),
        ("#@   #", "#@", "line 7: the level has a gap in its row 4"),
        ("#####\n#@$.#\n#####", "######\n#@$#.#\n######", "line 2: .* walled off"),
        (LEVELS, "nothing here", "holds no Sokoban level"),
    ],
)
def test_a_malformed_level_is_named_with_its_line(old, new, says):
    Path("mine.txt").write_text(LEVELS.replace(old, new))
    with pytest.raises(rlnb.BadInput, match=f"mine.txt,? {says}"):
        tiny(rlnb.PPO, env="game:sokoban", env_args={"levels": "mine.txt"})
