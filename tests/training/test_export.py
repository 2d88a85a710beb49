"""An exported file acts as its policy does, in a Python that has neither rlnb nor torch."""

import pickle
import subprocess
import sys
from contextlib import closing
from copy import deepcopy
from itertools import product
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch
from gymnasium import spaces
from helpers import ROOT, command, tiny, train, trained
from toys import Crew, Echo

import rlnb
from rlnb.envs.make import make_single
from rlnb.runs.checkpoint import Checkpoints
from rlnb.training.export import check
from rlnb.training.export.file import export

PLAY = """
import importlib.util, pickle
assert not importlib.util.find_spec("torch") and not importlib.util.find_spec("rlnb")
for _ in range(2):
    reset()
    actions = [act(*seen, **options) for seen, options in pickle.load(open("episode", "rb"))]
pickle.dump(actions, open("actions", "wb"))
"""


def restless(method, /, **changes):
    """A barely trained policy may always do the same, which a broken file could do too."""
    learner = trained(method, **changes)
    torch.manual_seed(0)
    for _, part in learner.parts():
        for weight in part.parameters() if isinstance(part, torch.nn.Module) else ():
            if weight.dim() > 1:
                weight.data.normal_(0, 1.5 * weight[0].numel() ** -0.5)
    return learner


def plays_alone(script, policy, env):
    """A new episode of the policy, and the same one in a Python with only NumPy and onnxruntime."""
    options = {"sample": False} if getattr(policy, "sampled", False) else {}
    policy.sampled, episode, actions = False, [], []

    def act(observation, info):
        mask = check.flat_mask(policy.spec, observation, info)
        episode.append(deepcopy([[observation, *[mask] * (mask is not None)], options]))
        actions.append(policy(observation, mask))
        return actions[-1]

    with closing(env):
        check.play(env, policy.spec, act, seed=1234)
    Path("episode").write_bytes(pickle.dumps(episode))
    for package in (np, onnxruntime):
        home = Path(package.__file__).parent
        for path in home.parent.glob(f"{home.name}*"):
            Path(path.name).symlink_to(path)
    Path("play.py").write_text(script + PLAY)
    subprocess.run([sys.executable, "-S", "-E", "play.py"], check=True)
    pairs = zip(pickle.loads(Path("actions").read_bytes()), actions, strict=True)
    alike = [np.allclose(*map(check.numbers, pair), atol=1e-4, rtol=1e-3) for pair in pairs]
    assert sum(alike) >= 0.99 * len(alike) > 0  # rounding may tip a choice


def exported(learner):
    result = export(learner, lambda: make_single(learner.settings), Path("policy.onnx"))
    plays_alone(result.script, learner.policy(), make_single(learner.settings))
    return result


def player(result):
    exec(result.script, names := {})
    names["reset"]()
    return names["act"]


@pytest.mark.slow
def test_the_command_prints_the_lines_that_play_the_file():
    run = rlnb.load(ROOT / "tests/releases/format-1/dreamer")
    said, _ = command("export", run.path, "--to", "policy.onnx")
    plays_alone(said.partition("\n\n")[2], run.policy(), run.make_env())
    assert str(ROOT).encode() not in Path("policy.onnx").read_bytes()


SEES = spaces.Dict(
    {
        "memory": spaces.MultiDiscrete([2, 3], start=[-1, 4]),
        "it's": spaces.Tuple([spaces.Box(-5, 5, ()), spaces.Discrete(3)]),
        "frames": spaces.Box(0, 255, (2, 70, 90, 3), np.uint8),
        "depth": spaces.Box(0, 1, (1, 32, 32)),
    }
)
NUMBERS = spaces.Dict(
    {
        "free": spaces.Box(np.float32([-np.inf, 0, -np.inf, 2]), np.float32([np.inf] * 2 + [3, 9])),
        "pair": spaces.Tuple([spaces.Discrete(3, start=5), spaces.Box(0, 100, (), np.int16)]),
    }
)
CHOICES = spaces.Tuple([spaces.MultiBinary(2), spaces.MultiDiscrete([[2, 3], [4, 2]])])


@pytest.mark.slow
@pytest.mark.parametrize(
    "method, does",
    [
        (rlnb.SAC, NUMBERS),
        (rlnb.DQN, CHOICES),
        *product([rlnb.PPO, rlnb.Dreamer], [NUMBERS, CHOICES]),
    ],
)
def test_every_kind_of_observation_and_action_is_translated_inside(method, does):
    result = exported(restless(method, env=lambda: Echo(SEES, does)))
    SEES.seed(0)
    assert all(player(result)(SEES.sample()) in does for _ in range(3))


CASES = {
    "lstm": (rlnb.PPO, {"env": "toys:Recall-v0", "net": "lstm"}),
    "gru, hiding": (rlnb.PPO, {"env": "CartPole-v1", "net": "gru", "hide": [1, 3]}),
    "mask in info": (rlnb.PPO, {"env": "Taxi-v4"}),
    "convlstm": (rlnb.PPO, {"env": "game:sokoban", "net": "convlstm"}),
    "attention": (rlnb.MAPPO, {"net": "attention", "focus_near": True}),
    "battle": (rlnb.MAPPO, {"env": "battle:2s3z", "net": "gru"}),
    "padded crew": (rlnb.MAPPO, {"env": Crew, "share_policy": "all", "net": "gru"}),
    "mixed crew": (rlnb.MAPPO, {"env": Crew, "env_args": {"steers": True}}),
    "self-play": (rlnb.SelfPlay, {"env": "pz:pettingzoo.classic.tictactoe_v3"}),
    "turns": (rlnb.MAPPO, {"env": "pz:pettingzoo.classic.tictactoe_v3"}),
    "resnet": (rlnb.A2C, {"env": "doom:basic", "net": "resnet", "envs": 1}),
    "bounded memory": (rlnb.Dreamer, {"env": "Pendulum-v1", "memory_span": 4}),
    "masked dreamer": (rlnb.Dreamer, {"env": "Taxi-v4"}),
    "light pixels": (rlnb.Dreamer, {"obs": "pixels", "image_side": 32, "bits": 5}),
    "full pixels": (rlnb.Dreamer, {"obs": "pixels", "image_side": 64, "convolutions": "paper"}),
    "sac": (rlnb.SAC, {"env": "gym:toys:Mixed-v0"}),
    "masked dqn": (rlnb.DQN, {"env": "Taxi-v4"}),
    "dqn on a board": (rlnb.DQN, {"env": "minatar:breakout"}),
    "categorical states": (rlnb.DreamerV3, {"env": "Pendulum-v1", "memory_span": 4}),
    "masked dreamer_v3": (rlnb.DreamerV3, {"env": "Taxi-v4"}),
    "tdmpc2's policy": (rlnb.TDMPC2, {"act_with": "policy"}),
    "member": (rlnb.ActorPool, {"act_with": "member"}),
}


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES)
def test_each_network_is_exported_with_its_memory_and_masks(case):
    method, changes = CASES[case]
    exported(restless(method, **changes))


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    ["actor_pool", "curriculum", "doom_a2c", "doom_qd", "mappo", "plan2explore", "stag_hunt"],
)
def test_the_runs_of_release_1_are_exported(name):
    run = rlnb.load(ROOT / "tests/releases/format-1" / name)
    plays_alone(run.export("policy.onnx").script, run.policy(), run.make_env())


@pytest.mark.parametrize("env", ["Acrobot-v1", "Pendulum-v1"])
def test_a_policy_that_samples_does_so_with_the_same_chances(env):
    learner = restless(rlnb.PPO, env=env, sampled=True)
    act, policy = player(exported(learner)), learner.policy()
    observation, _ = rlnb.make_env(env).reset(seed=0)
    np.random.seed(0)
    ours, theirs = (np.array([f(observation) for _ in range(3000)]) for f in (policy, act))
    for bar in np.quantile(ours, [0.1, 0.3, 0.5, 0.7, 0.9]) - 1e-3:
        assert (theirs > bar).mean() == pytest.approx((ours > bar).mean(), abs=0.04)
    assert ours.std() > 0.2


def test_a_file_that_acts_otherwise_is_not_kept():
    learner = restless(rlnb.PPO)
    policy = learner.policy()
    decide, learner.policy = policy.decide, lambda: policy
    policy.decide = lambda *seen: 0.99 * decide(*seen)
    Path("policy.onnx").write_text("earlier")
    with pytest.raises(rlnb.RunFailed, match="so it was not kept"):
        exported(learner)
    assert Path("policy.onnx").read_text() == "earlier"


@pytest.mark.parametrize(
    "method, changes",
    [(rlnb.PlaNet, {}), (rlnb.TDMPC2, {}), (rlnb.ActorPool, {"act_with": "plan"})],
)
def test_a_planner_says_why_it_cannot_be_exported(method, changes):
    learner = method(tiny(method, **changes))
    with pytest.raises(rlnb.BadInput, match="is a planner.*Train dreamer"):
        exported(learner)


def test_only_an_onnx_file_is_written():
    run = train(rlnb.PPO, out="run")
    for path in ("run/config.yaml", "missing/policy.onnx"):
        with pytest.raises(rlnb.BadInput, match="Name an .onnx file in a folder that exists"):
            run.export(path)


@pytest.mark.slow
def test_the_best_policy_is_scored_and_exported_when_asked_for():
    run = train(rlnb.PPO, out="run")
    best = Checkpoints(run.path).load("best")
    for weights in best["weights"].values():
        weights.update({name: -x for name, x in weights.items() if "actor.head" in name})
    Checkpoints(run.path).save(best, "best")
    observation, _ = run.make_env().reset(seed=0)
    action = player(run.export("best.onnx", best=True))(observation)
    assert action == pytest.approx(run.policy(best=True)(observation), abs=1e-6)
    assert action != pytest.approx(run.policy()(observation), abs=1e-6)
    said, _ = command("eval", "run", "--best", "--json")
    assert str(run.evaluate(best=True)["return_mean"]) in said
    assert run.evaluate(best=True) != run.evaluate()
