import pytest
import toys
from helpers import hash_of, resumes_bit_for_bit, tiny, train, trained
from pettingzoo.classic import tictactoe_v3

import rlnb
from rlnb import views
from rlnb.envs.make import make_batch
from rlnb.methods.evaluate import RandomPolicy, evaluate

GAME = {"env": "pz:pettingzoo.classic.tictactoe_v3"}


def test_random_play_has_the_known_odds_on_each_side():
    """Counted over the whole game tree, the first player wins 58.5% and loses 28.8%."""
    settings = tiny(rlnb.SelfPlay, **GAME)
    spec = make_batch(settings, 1, 0).spec
    found = evaluate(lambda: RandomPolicy(spec, settings), settings, 2000, 0)
    for side, odds in (("first", [0.585, 0.288]), ("second", [0.288, 0.585])):
        rates = [found[f"{side}/win_rate"], found[f"{side}/loss_rate"]]
        assert rates == pytest.approx(odds, abs=0.05)
    assert found["return_mean"] == pytest.approx(found["win_rate"] - found["loss_rate"])


def test_it_learns_to_beat_random_play_and_its_policy_plays_the_real_game():
    learner = trained(rlnb.SelfPlay, **GAME, preset="laptop", steps=16_000, envs=64, rollout=8)
    assert evaluate(learner.policy, learner.settings, 300, 0)["return_mean"] > 0.7
    game, policy = tictactoe_v3.raw_env(), learner.policy()  # it raises at an illegal move
    game.reset()
    while not any(game.terminations.values()):
        game.step(policy(game.last()[0]))


@pytest.mark.parametrize("method", [rlnb.SelfPlay, rlnb.MAPPO])
@pytest.mark.parametrize("game", ["tictactoe_v3", "connect_four_v3"])
def test_a_turn_based_game_resumes_bit_for_bit(method, game, recwarn):
    resumes_bit_for_bit(method, recwarn, env=f"pz:pettingzoo.classic.{game}")


def test_a_full_pool_thins_out_and_keeps_each_copy_as_it_was():
    learner, then = rlnb.SelfPlay(tiny(rlnb.SelfPlay, **GAME, envs=1, steps=999, pool_size=4)), {}
    for _ in range(13):
        then[learner.env_steps] = hash_of({"": learner.networks[0].actor.state_dict()})
        learner.iterate()
    assert learner.kept_at == [0, 28, 56, 84]
    assert [hash_of({"": kept.state_dict()}) for kept in learner.pool] == [
        then[step] for step in learner.kept_at
    ]


@pytest.mark.parametrize("latest", [0, 0.5, 1])
def test_latest_is_the_share_of_tables_at_which_it_meets_itself(latest):
    learner = rlnb.SelfPlay(tiny(rlnb.SelfPlay, **GAME, envs=200, rollout=1, latest=latest))
    learner.iterate()
    assert learner._seated.count(learner.networks[0].actor) / 200 == pytest.approx(latest, abs=0.1)


@pytest.mark.parametrize(
    "changes, says",
    [
        ({"env": toys.Choose}, "turn-based PettingZoo game for two"),
        ({"env": "pz:toys"}, "turn-based PettingZoo game for two"),
        ({"env": "game:stag_hunt"}, "turn-based PettingZoo game for two"),
        (GAME | {"net": "gru"}, "no memory"),
        (GAME | {"workers": 1}, "Leave workers at 0"),
    ],
)
def test_bad_input_is_named(changes, says):
    with pytest.raises(rlnb.BadInput, match=says):
        train(rlnb.SelfPlay, **changes)


def test_the_reader_plays_legal_moves_to_the_end_on_either_side():
    run = train(rlnb.SelfPlay, **GAME)
    board = views.play_against(run)
    for begin, free in zip(board.children[0].children, (9, 8), strict=True):
        begin.click()
        while legal := [button for button in board.moves.children if not button.disabled]:
            assert len(legal) == free and board.state() == "Your move"
            legal[0].click()
            free -= 2
        reward = board.table.game.rewards[board.table.seat]
        assert board.state() == {1: "You won", 0: "A draw", -1: "You lost"}[reward]
    assert len(views.past_selves(run, games=4).legends[0].texts) == 3
