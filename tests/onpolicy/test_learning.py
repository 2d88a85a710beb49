import functools
import shutil

import numpy as np
import pytest
import toys
from helpers import hash_of, result_of, resumes_bit_for_bit, tiny, train, trained
from mpe2 import simple_adversary_v3, simple_spread_v4, simple_tag_v4

import rlnb
from rlnb.methods.evaluate import evaluate
from rlnb.runs.checkpoint import Checkpoints
from rlnb.training.identity import Request

COPY, CREW, RECALL = "gym:toys:Copy-v0", "pz:toys", "gym:toys:Recall-v0"
ZOMBIES = "pz:pettingzoo.butterfly.knights_archers_zombies_v11"
LEARN = {"steps": 2400, "envs": 8, "rollout": 15, "lr": 0.02, "epochs": 3, "entropy": 0}


def score(method, **changes):
    learner = trained(method, **LEARN | changes)
    return evaluate(learner.policy, learner.settings, 40, 0)


@pytest.mark.parametrize(
    "arguments",
    [{"actions": kind} for kind in ("discrete", "several", "bits", "numbers")]
    + [{"actions": "thousands", "mask": "some"}],
    ids=lambda arguments: arguments["actions"],
)
def test_every_kind_of_action_is_learned(arguments):
    found = score(rlnb.PPO, env=COPY, env_args=arguments, steps=1200)
    assert found["return_mean"] > 0.9
    assert 0 < found["info/bit"] < 1 and not {"info/word", "info/odd"} & set(found)


@pytest.mark.parametrize("net", ["gru", "lstm", "convlstm", "cnn"])
def test_only_a_network_with_memory_recalls(net):
    found = score(rlnb.PPO, env=RECALL, net=net, board_layers=1, lr=0.01, steps=3600)
    assert (found["return_mean"] == 1) == (net != "cnn")


@pytest.mark.parametrize(
    "changes",
    [{"share_policy": share} for share in ("all", "group", "agent")]
    + [{"env_args": {"steers": True}}],
)
def test_unequal_agents_who_leave_early_all_learn(changes):
    found = score(rlnb.MAPPO, env=CREW, discount=0.5, **changes)
    assert (found["return/cook"], found["return/pilot"]) == (3, 4)
    assert found["return_mean"] == pytest.approx(10 / 3) == found["info/stayed"]


def test_a_minibatch_of_one_sample_works():
    metrics = rlnb.PPO(tiny(rlnb.PPO, envs=1, rollout=1, minibatches=4)).iterate()
    assert np.isfinite(list(metrics.values())).all()


@pytest.mark.parametrize(
    "method, changes",
    [
        (rlnb.PPO, {"env": "Pendulum-v1", "net": "lstm", "value_norm": "popart"}),
        (rlnb.PPO, {"env": "game:sokoban", "time_limit": 5}),
        (rlnb.MAPPO, {"net": "attention", "time_limit": 10}),
        (rlnb.MAPPO, {"env": "mpe:simple_reference", "net": "gru", "share_policy": "agent"}),
        (rlnb.MAPPO, {"env": "pz:mpe2.simple_adversary_v3", "time_limit": 10}),
        (rlnb.MAPPO, {"env": CREW, "net": "lstm"}),
        (rlnb.MAPPO, {"env": "battle:3m", "net": "attention", "steps": 112}),
    ],
)
def test_a_run_repeats_and_resumes_bit_for_bit(method, changes, recwarn):
    resumes_bit_for_bit(method, recwarn, **changes)


def test_knights_and_archers_train_while_some_have_fallen():
    learner = rlnb.MAPPO(tiny(rlnb.MAPPO, env=ZOMBIES, envs=1, net="attention", time_limit=900))
    learner.env.slots[0].env.unwrapped.spawn_delay = 2
    for _ in range(20):
        rollouts = learner.collector.rollouts(learner.env, 50)[0]
        if fallen := [i for i, rollout in enumerate(rollouts) if not rollout["alive"].all()]:
            break
    network, rollout = learner.networks[fallen[0]], rollouts[fallen[0]]
    assert not rollout["reward"][~rollout["alive"]].any()
    learner.prepare(network, rollout)
    assert all(
        value.isfinite()
        for value in learner.learn(network, learner.make_optimiser(network), rollout).values()
    )


def test_the_stored_policy_plays_the_real_mpe2_as_it_plays_ours():
    run, real = train(rlnb.MAPPO, net="gru"), simple_spread_v4.parallel_env()
    ours, policy, other = run.make_env(), run.policy(), run.policy()
    seen = theirs = real.reset(seed=3)[0]
    ours.reset(seed=0)
    world = real.unwrapped.world
    ours.batch.position[0] = [complex(*agent.state.p_pos) for agent in world.agents]
    ours.batch.landmarks[0] = [complex(*mark.state.p_pos) for mark in world.landmarks]
    while real.agents:
        actions = policy(theirs)
        assert actions == other(seen)
        theirs, seen = real.step(actions)[0], ours.step(actions)[0]
    assert not ours.agents


def test_solving_finishes_the_run_for_good():
    options = LEARN | {"env": COPY, "solved": 0.9, "solved_episodes": 100, "eval_every": 10**6}
    run = train(rlnb.PPO, **options)
    assert run.summary["status"] == "finished" and "Solved" in repr(run)
    assert 120 < run.summary["env_steps"] < 2400
    assert train(rlnb.PPO, **options | {"steps": 9000}).summary == run.summary
    sooner = train(rlnb.PPO, **options | {"solved_episodes": 1, "solved": 0})
    assert sooner.summary["env_steps"] == 120


def test_the_rate_falls_as_first_planned_and_added_steps_still_learn():
    run = train(rlnb.PPO, lr=0.01, out="run")
    before, longer = result_of("run")[0], run.restore(steps=1000)
    assert longer.learning_rate() == pytest.approx(0.01 / 50)
    longer.env_steps = 21
    assert longer.learning_rate() == pytest.approx(0.0075)
    assert result_of(train(rlnb.PPO, lr=0.01, out="run", steps=112).path)[0] != before


def test_a_warm_up_starts_from_another_run_and_moves_only_the_critic():
    def weights(run):
        return Checkpoints(run.path).load(only=["weights"])["weights"]["networks"]

    first = weights(train(rlnb.PPO, out="first"))
    options = {"start_from": "first", "critic_warmup": 84, "weight_decay": 0.1, "seed": 1}
    warmed = weights(train(rlnb.PPO, out="second", **options))
    assert all(("actor" in name) == first[name].equal(warmed[name]) for name in first)
    with pytest.raises(rlnb.BadInput, match="not shaped like"):
        train(rlnb.PPO, start_from="first", units=8)
    shutil.rmtree("first")
    later = weights(train(rlnb.PPO, out="second", steps=112, **options))
    assert not later["0.actor.head.weight"].equal(first["0.actor.head.weight"])


def test_hidden_entries_and_sampling_reach_the_stored_policy():
    policy = train(rlnb.PPO, env="Pendulum-v1", hide="[2]").policy()
    assert policy([1, 0, 5]) == policy([1, 0, -5]) != policy([0, 1, 5])
    policy = train(rlnb.PPO, env="Pendulum-v1", sampled=True).policy()
    assert policy([1, 0, 5]) != policy([1, 0, 5])


def test_a_pettingzoo_object_trains_and_is_told_from_any_other():
    game = simple_adversary_v3.parallel_env(max_cycles=5)
    run = train(rlnb.MAPPO, env=game)
    assert {"return/adversary", "return/agent"} < set(run.summary["eval"])
    assert "adversary" in repr(run).split("Folder")[0]
    assert rlnb.load(run.path, env=game).evaluate() == run.summary["eval"]
    others = [simple_adversary_v3.parallel_env(max_cycles=6), toys.Crew(), toys.Crew(pay=2)]
    others += [simple_adversary_v3.parallel_env, simple_tag_v4.parallel_env, toys.Crew]
    others += [simple_adversary_v3.parallel_env(max_cycles=5)]
    folders = [
        Request(rlnb.MAPPO, tiny(rlnb.MAPPO, env=env)).default_folder().path for env in others
    ]
    assert len(set(folders)) == 7 and folders[-1].name == run.path.name


@pytest.mark.parametrize(
    "method, changes, says",
    [
        (rlnb.PPO, {"env": CREW}, "3 agents. Use the notebook mappo"),
        (rlnb.MAPPO, {"env": COPY}, "one agent. Use the notebook ppo"),
        (rlnb.Dreamer, {"env": "mpe:simple_spread"}, "Use the notebook mappo"),
        (rlnb.PPO, {"env": toys.Wordy}, "Text.* has only text"),
        (rlnb.PPO, {"net": "cnn"}, "needs an image or a board"),
        (rlnb.PPO, {"net": "attention"}, "needs entities"),
        (rlnb.PPO, {"hide": [4]}, "entries run from 0 to 0"),
        (rlnb.PPO, {"rollout": 10**10}, "GB for one iteration"),
        (rlnb.MAPPO, {"env": CREW, "env_args": {"steers": True}, "share_policy": True}, "padding"),
        (rlnb.MAPPO, {"env": "pz:mpe2.simple_tag_v3"}, "choice is 'mpe2.simple_tag_v4'"),
        (rlnb.MAPPO, {"env": "mpe:simple_sprad"}, "nearest valid choice is 'mpe:simple_spread'"),
        (rlnb.MAPPO, {"env_args": {"agents": 0}}, "agents = 0. Give a whole number from 1"),
        (rlnb.MAPPO, {"shared_body": True}, "cannot share a body"),
    ],
)
def test_bad_input_is_named_and_leaves_no_folder(method, changes, says, tmp_path):
    with pytest.raises(rlnb.BadInput, match=says):
        train(method, **changes)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "changes, says",
    [
        ({"env": COPY, "env_args": {"mask": "nothing"}}, "step 0: an action_mask allows no action"),
        ({"env_args": {"fault": "shape"}}, r"does not match its declared shape \(1,\)"),
    ],
)
def test_an_environment_that_breaks_its_word_fails_the_run(changes, says):
    with pytest.raises(rlnb.RunFailed, match=says):
        train(rlnb.PPO, **changes)


# Name: its other value, and what else must be set for it to matter.
BOARD, ATTENTION = {"env": "game:sokoban"}, {"net": "attention"}
CHANGES = {
    "net": ("gru", {}),
    "hide": ([0], {}),
    "activation": ("relu", {}),
    "value_norm": ("popart", {}),
    "share_policy": (False, {}),
    "shared_body": (True, {"central_critic": False}),
    "rollout": (5, {}),
    "critic_warmup": (30, {}),
    "chunk": (2, {"net": "gru"}),
    "heads": (2, ATTENTION),
    "attention_blocks": (2, ATTENTION),
    "channels": (3, BOARD),
    "board_layers": (1, BOARD),
    "start_std": (0.1, {"env": "Pendulum-v1"}),
    "noise_correlation": (0.5, {"env": "Pendulum-v1"}),
    "correlated_steps": (50, {"env": "Pendulum-v1", "noise_correlation": 0.5}),
    "reward_weights": ([1, 0, 0, 0], {"env": "game:stag_hunt"}),
    "clip_range": (1e-5, {}),
    "clip_decay": (True, {"clip_range": 1e-3}),
    "image_side": (16, {"env": "gym:toys:Mixed-v0"}),
}
TESTED_ABOVE = {"solved", "solved_episodes", "sampled", "start_from"}
TESTED_ABOVE |= {"image_layers", "standardise_images"}  # with A2C, on pictures
OWN = rlnb.MAPPO.Settings.model_fields.keys() - rlnb.PPO.Settings.__mro__[2].model_fields.keys()


def learned(**changes):
    method = rlnb.MAPPO if changes.get("env") in (None, "game:stag_hunt") else rlnb.PPO
    return hash_of(trained(method, **changes).state_dict()["weights"])


baseline = functools.cache(learned)


@pytest.mark.parametrize("name", sorted(OWN - TESTED_ABOVE))
def test_the_setting_changes_the_weights(name):
    field = rlnb.MAPPO.Settings.model_fields[name]
    other = {float: 0.003, int: 7, bool: not field.default}.get(field.annotation)
    value, needed = CHANGES.get(name, (other, {}))
    assert field.description
    assert learned(**needed | {name: value}) != baseline(**needed)


@pytest.mark.parametrize("rho", [0, 0.8])
def test_noise_lasts_along_one_axis_of_each_environment(rho):
    method = rlnb.PPO(rlnb.configure(rlnb.PPO, env="Reacher-v5", noise_correlation=rho))
    method.collector.noise_correlation = method.noise_correlation()
    (rollout,), *_ = method.collector.rollouts(method.env, 500)
    policy = method.networks[0](rollout, rollout["memory"][0])[0]
    noise = ((rollout["action"] - policy.mean) / policy.std).detach()
    for noises, expected in (
        (noise[:, ::2, 0], rho),
        (noise[:, ::2, 1], 0),
        (noise[:, 1::2, 1], rho),
    ):
        variance = noises.var().item()
        assert variance == pytest.approx(1 / (1 - expected**2), rel=0.15)
        assert (noises[1:] * noises[:-1]).mean() / variance == pytest.approx(expected, abs=0.06)
    method.env_steps = method.settings.correlated_steps
    assert method.noise_correlation() == 0


def test_correlated_noise_resumes_bit_for_bit(recwarn):
    resumes_bit_for_bit(rlnb.PPO, recwarn, env="Pendulum-v1", noise_correlation=0.8)


@pytest.mark.slow
def test_the_general_preset_drives_up_the_mountain():
    task = {"env": "MountainCarContinuous-v0", "preset": "general", "steps": 60_000}
    run = rlnb.train(rlnb.PPO, rlnb.configure(rlnb.PPO, **task, eval_episodes=5, curve_episodes=1))
    assert run.summary["eval"]["return_mean"] > 80
