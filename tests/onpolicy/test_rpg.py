import functools
import shutil
import tempfile

import numpy as np
import psutil
import pytest
import toys
from helpers import alive, flags, result_of, start, tiny, train, wait_for

import rlnb
from rlnb import views
from rlnb.runs.checkpoint import Checkpoints
from rlnb.runs.stop import Stop
from rlnb.training import opening

GAME = {"env": "game:stag_hunt", "steps": 280, "warmup_share": 0.2, "eval_every": 70}
STAG, HARE = [1, 1, 0, 0], [0, 0, 1, 1]
LEARN = GAME | {"envs": 32, "rollout": 10, "lr": 0.02, "steps": 9600, "eval_every": 10**6}


def weights(run):
    return Checkpoints(run.path).load(only=["weights"])["weights"]["networks"]


def test_rpg_keeps_the_stag_that_plain_gradients_and_restarts_miss():
    options = LEARN | {"population_weights": [HARE, STAG]}
    runs = {m: train(rlnb.RPG, method=m, **options) for m in ("rpg", "pg", "restarts")}
    assert [run.summary["eval"]["return_mean"] for run in runs.values()] == [40, 10, 10]
    assert [run.summary["env_steps"] for run in runs.values()] == [9600] * 3
    assert [m.summary["eval"]["return_mean"] for m in runs["rpg"].members.values()] == [10, 40]
    assert len(rlnb.load_runs("outputs")) == 3
    team = rlnb.load(runs["rpg"].path / "members" / "team-0")
    assert team.policy()({"agent_1": [-1, -1]}) == {"agent_1": 1}


def test_the_adaptive_agent_finds_out_who_it_plays_with():
    options = LEARN | {"population_weights": [HARE, STAG], "env_args": {"weights": [4, -1, 2, 1]}}
    run = train(rlnb.RPG, method="adaptive", **options | {"steps": 24_000, "population_share": 0.2})
    rows = [line.split("  ") for line in views.with_partners(run, 4).text.splitlines()[1:]]
    stags = {name: float(together) + float(alone) for name, _, together, alone, *_ in rows}
    assert stags["always stag"] >= 9 and stags["always hare"] <= 1
    with_hare, with_stag = (line.get_ydata()[-1] for line in views.each_agent(run).axes[0].lines)
    assert with_hare < 15 and with_stag > 30


def stopped_at(goal, **changes):
    reached = [0]
    stop = Stop(lambda: reached[-1] >= goal)
    opening.train(
        rlnb.RPG, tiny(rlnb.RPG, **changes), stop, lambda at, _: reached.append(at.env_steps)
    )
    return rlnb.load(changes["out"])


def test_during_the_warm_up_no_policy_weight_changes():
    run = stopped_at(224, out="run", weight_decay=0.1, **GAME)
    assert run.summary["env_steps"] == 224 == run.method().actor_from
    before, after = weights(run.members[run.method().chosen]), weights(run)
    assert all(("actor" in name) == before[name].equal(after[name]) for name in before)
    later = weights(train(rlnb.RPG, out="run", weight_decay=0.1, **GAME))
    assert not later["0.actor.head.weight"].equal(after["0.actor.head.weight"])


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"method": "restarts", "env": "game:escalation"},
        {"method": "adaptive", "env": "game:monster_hunt", "member_net": "gru", "time_limit": 9},
        {"env": toys.Crew},
    ],
)
def test_a_run_stopped_in_any_phase_resumes_to_the_same_result(changes):
    whole = train(rlnb.RPG, out="whole", **GAME | changes)
    for goal in (20, 100, 190, 250):
        run = stopped_at(goal, out="broken", **GAME | changes)
        assert run.summary["status"] == "interrupted" and run.summary["env_steps"] >= goal
    train(rlnb.RPG, out="broken", **GAME | changes)
    for part in ("", "/members/team-0", "/members/team-1"):
        assert result_of("whole" + part) == result_of("broken" + part)
    assert whole.evaluate() == whole.summary["eval"]


def test_minutes_pause_a_population_and_a_failed_member_fails_the_run():
    run = train(rlnb.RPG, **GAME | {"steps": 10**7, "eval_every": 10**7, "minutes": 0.01})
    assert run.summary["status"] == "interrupted" and run.summary["eval"]
    assert run.summary["env_steps"] == run.members["team-0"].summary["env_steps"] > 0
    with pytest.raises(rlnb.RunFailed, match="non-finite reward.*team-0"):
        train(rlnb.RPG, env=toys.Crew, env_args={"pay": 1e39})


@pytest.mark.slow
def test_teams_side_by_side_killed_on_the_way_equal_teams_in_turn(tmp_path):
    options = GAME | {"steps": 12_000, "eval_every": 3_000, "rollout": 10, "preset": "smoke"}
    train(rlnb.RPG, out="whole", **options)
    words = [
        "run",
        "stag_hunt",
        *flags(threads=2, checkpoint_seconds=60, **options),
        "--out",
        "run",
    ]
    process = start(*words)
    wait_for(lambda: len(list(tmp_path.glob("run/members/*/metrics.csv"))) == 2)
    family = psutil.Process(process.pid).children(recursive=True)
    assert sum("rlnb.training.member_process" in child.cmdline() for child in family) == 2
    process.kill()
    process.communicate()
    wait_for(lambda: not alive(family))
    assert (again := start(*words)).communicate() and again.returncode == 0
    for team in ("team-0", "team-1"):
        assert result_of(f"whole/members/{team}") == result_of(f"run/members/{team}")


def test_borrowed_partners_are_copied_and_must_play_the_same_game():
    train(rlnb.RPG, out="first", units=8, **GAME)
    options = GAME | {"method": "adaptive", "partners": "first"}
    for changes, says in [
        ({"env": "game:escalation"}, "play another game: env is"),
        ({"population": 1}, "has 2 partners"),
        ({"partners": "."}, "has no population"),
    ]:
        with pytest.raises(rlnb.BadInput, match=says):
            train(rlnb.RPG, **options | changes)
    train(rlnb.RPG, **options)
    shutil.rmtree("first")
    run = train(rlnb.RPG, **options | {"steps": 336})
    assert run.summary["env_steps"] == 336 and not run.members
    assert "team-1" in views.with_partners(run, 2).text


def test_only_the_critic_is_told_and_only_the_learners_seat_counts():
    learner = train(rlnb.RPG, method="adaptive", **GAME).restore()
    (rollout,), _, _ = learner.collector.rollouts(learner.env, 200)
    assert (
        rollout["vector"].shape[-1] == 2 and (rollout["alive"].view(200, -1, 2).sum(-1) == 1).all()
    )
    assert np.allclose(rollout["central:vector"][..., 2:].mean((0, 1)), 0.5, atol=0.2)


@pytest.mark.parametrize(
    "changes, says",
    [
        ({"population_weights": [[1, 2]]}, "one weight for each of stag_together, stag_alone"),
        ({"env_args": {"weights": [1]}}, "one number for each of stag_together"),
        ({"population": 0}, "population = 0 is not valid"),
        ({"env": "mpe:simple_spread"}, "reports no events"),
        ({"partners": "x"}, "Only method = adaptive"),
        ({"warmup_share": 0.5}, "leave no steps"),
    ],
)
def test_bad_input_is_named_and_leaves_no_folder(changes, says, tmp_path):
    with pytest.raises(rlnb.BadInput, match=says):
        train(rlnb.RPG, **GAME | changes)
    assert not list(tmp_path.iterdir())


@functools.cache
def learned(**changes):
    with tempfile.TemporaryDirectory() as folder:
        run = train(rlnb.RPG, out=folder, **GAME | changes)
        return [result_of(part.path)[0] for part in (run, *run.members.values())]


@pytest.mark.parametrize(
    "name, value, method",
    [
        ("method", "shared", "pg"),
        ("population", 3, "rpg"),
        ("population_weights", "[[1, 0, 0, 0]]", "rpg"),
        ("weight_range", 0.01, "rpg"),
        ("population_share", 0.4, "rpg"),
        ("warmup_share", 0, "rpg"),
        ("member_net", "gru", "adaptive"),
        ("tell_critic", False, "adaptive"),
    ],
)
def test_the_setting_changes_the_weights(name, value, method):
    assert learned(**{"method": method} | {name: value}) != learned(method=method)


@pytest.mark.parametrize("method", ["rpg", "pg", "restarts", "shared", "adaptive"])
def test_on_monster_hunt_only_the_papers_adaptive_agent_has_a_memory(method):
    s = rlnb.RPG.Settings.resolve(env="game:monster_hunt", preset="paper", method=method)
    assert (s.net, s.member_net) == ("gru" if method == "adaptive" else "mlp", "mlp")
