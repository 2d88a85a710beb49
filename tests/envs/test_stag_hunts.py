import numpy as np
import pytest

import rlnb
from rlnb.envs.simulators.stag_hunts import Escalation, MonsterHunt, StagHunt
from rlnb.methods.onpolicy.rpg.basins import chance_of_stag, reaches_stag

LEFT, RIGHT, UP, DOWN, STAY = range(5)
WORLDS = 600


def board(kind, *places, **options):
    """Many worlds in one position, given as (row, column) of the agents and then all else."""
    game = kind(WORLDS, 0, **options)
    game.reset()
    game.cells[:] = [5 * row + column for row, column in places]
    return game


def step(game, *actions):
    return game.step(np.tile(actions, (WORLDS, 1)))


def places(game, thing):
    return {divmod(cell, 5) for cell in game.cells[:, thing].tolist()}


def always(array):
    assert (array == array[0]).all()
    return array[0].tolist()


def test_the_matrix_game_pays_its_table_shows_the_last_round_and_lasts_ten():
    game = StagHunt(WORLDS, 0)
    assert always(game.reset()["vector"]) == [[-1, -1]] * 2
    for actions, rewards in {(0, 0): [4, 4], (0, 1): [-50, 3], (1, 0): [3, -50]}.items():
        result = step(game, *actions)
        assert always(result.reward) == rewards and not result.episodes
        assert always(result.obs["vector"]) == [list(actions), list(actions[::-1])]
    episodes = [step(game, 1, 1).episodes for _ in range(7)]
    assert not any(episodes[:-1]) and episodes[-1][0].score == 4 - 47 + 7
    assert list(episodes[-1][0].measures.values()) == [1, 1, 1, 7]
    once = StagHunt(WORLDS, 0, rounds=1, weights=[9, 0, 0, 0])
    once.reset()
    assert [step(once, 0, 0).episodes[0].measures["events/stag_together"] for _ in "12"] == [1, 1]
    assert step(once, 0, 0).episodes[0].score == 9


@pytest.mark.parametrize("game", [MonsterHunt(WORLDS, 0, agents=4), Escalation(WORLDS, 0)])
def test_things_start_on_distinct_cells_anywhere_and_time_runs_out_at_fifty(game):
    game.reset()
    assert all(len(set(row)) == len(row) for row in game.cells.tolist())
    assert len(places(game, -1)) == 25
    results = [step(game, *[STAY] * game.agents) for _ in range(50)]
    assert not any(result.episodes for result in results[:-1]) and results[-1].truncated.all()


def test_agents_move_stop_at_the_edge_and_see_themselves_first():
    game = board(MonsterHunt, (0, 0), (0, 2), (0, 4), (4, 4), (4, 0), (4, 1), agents=3)
    assert always(step(game, LEFT, DOWN, UP).obs["vector"])[1] == [
        1,
        2,
        0,
        0,
        0,
        4,
        3,
        4,
        4,
        0,
        4,
        1,
    ]
    step(game, RIGHT, UP, LEFT)
    assert always(game.cells[:, :3]) == [1, 2, 3]


@pytest.mark.parametrize(
    "agents, apples, ends",
    [
        ([(2, 4), (0, 0)], [(4, 0), (4, 4)], {(2, 3)}),  # the nearest
        ([(0, 2), (4, 2)], [(4, 0), (4, 4)], {(1, 2)}),  # a tie goes to the first
        ([(0, 1), (4, 4)], [(4, 0), (0, 4)], {(1, 2), (2, 1)}),  # a coin picks the axis
        ([(0, 1), (4, 4)], [(1, 2), (0, 4)], {(2, 1)}),  # it steps round an apple
        ([(0, 1), (4, 4)], [(1, 2), (2, 1)], {(1, 2), (2, 1)}),  # but not round two
        ([(2, 4), (0, 0)], [(2, 3), (4, 4)], {(2, 3)}),  # or one that is straight ahead
    ],
)
def test_the_monster_chases(agents, apples, ends):
    game = board(MonsterHunt, *agents, (2, 2), *apples)
    assert not step(game, STAY, STAY).reward.any()
    assert places(game, 2) == ends and [places(game, 3), places(game, 4)] == [{a} for a in apples]


@pytest.mark.parametrize(
    "agents, actions, apple, rewards",
    [
        ([(2, 3), (2, 4)], [STAY, LEFT], (4, 4), [5, 5]),
        ([(2, 3), (2, 4)], [STAY, STAY], (4, 4), [-2, 0]),
        ([(2, 3), (0, 0)], [LEFT, STAY], (4, 4), [0, 0]),  # swapping cells is no meeting
        ([(2, 4), (0, 0)], [LEFT, STAY], (2, 3), [-2 + 2, 0]),
        ([(2, 4), (4, 3)], [STAY, RIGHT], (4, 4), [0, 2]),
        ([(2, 3), (2, 3), (0, 0)], [STAY] * 3, (4, 4), [-2, -2, 0]),  # a catch needs them all
        ([(2, 3), (2, 3), (1, 3)], [STAY, STAY, DOWN], (4, 4), [5, 5, 5]),
    ],
)
def test_meetings_and_apples_pay(agents, actions, apple, rewards):
    game = board(MonsterHunt, *agents, (2, 2), apple, (4, 0), agents=len(agents))
    result = step(game, *actions)
    assert always(result.reward) == rewards == always(result.events @ [5, 2, -2])
    assert (len(places(game, -3)) > 1) == result.events[0, :, [0, 2]].any()
    assert (len(places(game, -2)) > 1) == result.events[0, :, 1].any()


def test_a_coin_gives_a_shared_apple_to_one_and_things_respawn_on_any_free_cell():
    game = board(MonsterHunt, (2, 4), (2, 4), (2, 2), (2, 3), (4, 0))
    result = step(game, LEFT, LEFT)
    assert (
        always(np.sort(result.reward)) == [5, 7] and 0.4 < (result.reward[:, 0] == 7).mean() < 0.6
    )
    free = {(row, column) for row in range(5) for column in range(5)} - {(2, 3), (4, 0)}
    assert (
        places(game, 2) == places(game, 3) == free and (game.cells[:, 2] != game.cells[:, 3]).all()
    )


def test_the_light_pays_both_and_moves_to_a_neighbour():
    game = board(Escalation, (0, 0), (1, 1), (0, 1))
    assert always(step(game, RIGHT, UP).reward) == [1, 1] and always(game.streak) == 1
    assert places(game, 2) == {(0, 0), (0, 2), (1, 1)}


@pytest.mark.parametrize(
    "streak, actions, rewards, ends",
    [
        (0, [RIGHT, STAY], [0, 0], False),
        (4, [STAY, STAY], [0, 0], False),
        (4, [STAY, UP], [0, -3.6], True),
    ],
)
def test_being_left_alone_on_the_light_costs_the_streak(streak, actions, rewards, ends):
    game = board(Escalation, (0, 0), (1, 1), (0, 1))
    game.streak[:] = streak
    result = step(game, *actions)
    assert (
        always(result.reward) == pytest.approx(rewards) and always(result.terminated) == [ends] * 2
    )
    assert always(game.streak) == streak * (not ends) and (ends or places(game, 2) == {(0, 1)})


def test_the_pettingzoo_form_reports_events_by_name():
    env = rlnb.make_env("game:stag_hunt")
    env.reset()
    infos = env.step({"agent_0": 0, "agent_1": 1})[4]
    assert list(infos["agent_0"]["events"]) == env.metadata["events"]
    assert infos["agent_0"]["events"]["stag_alone"] == infos["agent_1"]["events"]["hare_alone"] == 1


@pytest.mark.parametrize("alone", [-2, -5, -20, -50])
def test_exact_gradients_reach_the_stag_as_often_as_the_formula_says(alone):
    payoffs, starts = (4, alone, 3, 1), np.random.default_rng(0).random((100_000, 2))
    chance = chance_of_stag(payoffs)
    error = (chance * (1 - chance) / len(starts)) ** 0.5
    assert abs(reaches_stag(starts, payoffs).mean() - chance) < 3 * error
