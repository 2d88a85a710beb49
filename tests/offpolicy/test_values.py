"""DQN and SAC: their maths against oracles, and what they learn where the answer is known."""

import ast
import functools
import math

import gymnasium as gym
import numpy as np
import pytest
import stable_baselines3 as sb3
import torch
import toys
from helpers import ROOT, hash_of, result_of, resumes_bit_for_bit, tiny, train, trained
from stable_baselines3.common.logger import Logger
from torch.distributions import Normal, TanhTransform, TransformedDistribution

import rlnb
from rlnb import views
from rlnb.methods.evaluate import evaluate
from rlnb.views.common.playing import episode
from rlnb.views.offpolicy.values import _promised_and_paid

BRISK = {"units": 32, "batch": 64, "updates": 20, "lr": 3e-3, "log_every": 200}


def weights(method):
    return hash_of(method.state_dict()["weights"])


def test_dqns_loss_is_stable_baselines3s_on_the_same_weights_and_batch():
    plain = {"double": False, "duelling": False, "layer_norm": False, "normalise": False}
    ours = trained(rlnb.DQN, env="CartPole-v1", **plain, lr=0.05)
    theirs = sb3.DQN("MlpPolicy", "CartPole-v1", policy_kwargs={"net_arch": [16, 16]}, device="cpu")
    theirs.q_net.q_net.load_state_dict(ours.q.layers.state_dict())
    theirs.q_net_target.q_net.load_state_dict(ours.target_q.layers.state_dict())
    batch = ours.replay.sample(200, theirs.gamma)
    ended = (batch["discount"] == 0).float()[:, None]
    rows = batch["obs"]["vector"], batch["action"], batch["next_obs"]["vector"], ended
    samples = sb3.common.type_aliases.ReplayBufferSamples(*rows, batch["reward"][:, None])
    theirs.replay_buffer.sample = lambda *_, **__: samples
    theirs.set_logger(Logger(None, []))
    theirs.train(1)
    loss = theirs.logger.name_to_value["train/loss"]
    assert ended.any() and ours.update_q(batch)["loss/td"].item() == pytest.approx(loss, rel=1e-5)


@pytest.mark.parametrize("double, value", [(False, 7), (True, 5)])
def test_the_next_value_is_that_of_a_legal_action_picked_by_the_right_network(double, value):
    method = rlnb.DQN(tiny(rlnb.DQN, double=double))
    method.q.forward = lambda _: torch.tensor([[9.0, 2, 1]])
    method.target_q.forward = lambda _: torch.tensor([[8.0, 5, 7]])
    obs = {"vector": torch.zeros(1, 1), "legal": torch.tensor([[False, True, True]])}
    assert method.next_value(obs) == value


def test_each_choices_values_average_to_the_duelling_heads_state_value():
    method = rlnb.DQN(tiny(rlnb.DQN, env=toys.Copy, env_args={"actions": "several"}))
    features = torch.randn(5, 2)
    for part in method.q(features).split([2, 3], -1):
        torch.testing.assert_close(part.mean(-1), method.q.layers(features)[:, 0])


def test_epsilon_is_the_chance_of_a_random_action():
    method = rlnb.DQN(tiny(rlnb.DQN, steps=1000, explore_share=0.5, epsilon=0.2))
    obs = {"vector": torch.zeros(6000, 1)}
    for method.env_steps, chance in (0, 1), (250, 0.6), (900, 0.2):
        strays = (method.explore(obs) != method.choose(obs)).float().mean()
        assert strays == pytest.approx(chance * 2 / 3, abs=0.02)


def test_dqn_finds_the_true_values_of_a_lake_from_random_play():
    lake = {"env": "FrozenLake-v1", "env_args": {"is_slippery": False, "desc": ["SFH", "FFG"]}}
    more = {"steps": 2400, "epsilon": 1, "n_step": 1, "discount": 0.8, "target_every": 20}
    method = trained(rlnb.DQN, **lake, **BRISK, **more, final_lr_share=0.02)
    found = method.values({"vector": torch.eye(6)[[0, 1, 3, 4]]}).detach() * method.reward_unit
    steps_left = torch.tensor([[3, 2, 2, 3], [3, 1, math.inf, 2], [2, 2, 1, 3], [2, 1, 0, 2]])
    torch.testing.assert_close(found, 0.8**steps_left, atol=0.03, rtol=0)


def test_sacs_soft_value_has_torchs_density_and_the_lower_target_critic():
    method = trained(rlnb.SAC, env="Pendulum-v1", temperature=0.5, lr=0.02)
    obs = method.replay.sample(50, 0.9)["obs"]
    features = method.encoder(obs)
    policy = TransformedDistribution(Normal(*method.distribution(features).inner), TanhTransform(1))
    torch.manual_seed(0)
    action = policy.rsample()
    q = method.target_critic(features, action)
    wanted = torch.min(*q) - method.alpha * policy.log_prob(action)[:, 0]
    torch.manual_seed(0)
    torch.testing.assert_close(method.soft_value(obs), wanted, atol=1e-5, rtol=1e-4)


def test_each_of_sacs_losses_moves_only_its_own_networks():
    method = trained(rlnb.SAC, env=toys.Mixed)
    batch = method.replay.sample(8, 0.9)

    def moved_by(update):
        before = {k: hash_of({k: v}) for k, v in method.state_dict()["weights"].items()}
        update(batch)
        return {
            k for k, v in method.state_dict()["weights"].items() if hash_of({k: v}) != before[k]
        }

    assert moved_by(method.update_critic) == {"critic", "encoder"}
    assert moved_by(method.update_actor) == {"actor"}


def test_on_a_bandit_sac_keeps_its_target_entropy_at_the_temperature_that_theory_gives():
    class Hill(toys.Paid):
        def step(self, action):
            return super().step(-((action - 0.1) ** 2))

    std = 0.15  # π ∝ exp(Q / α) is a Gaussian whose variance is α / 2
    entropy = math.log(std * math.sqrt(2 * math.pi * math.e))
    method = trained(rlnb.SAC, env=Hill, **BRISK, steps=2000, target_entropy=entropy, value_range=0)
    actions, log_prob = method.sample(torch.zeros(4000, 1))
    assert (actions.mean().item(), actions.std().item()) == pytest.approx((0.1, std), abs=0.02)
    assert -log_prob.mean().item() == pytest.approx(entropy, abs=0.1)
    assert method.alpha.item() == pytest.approx(2 * std**2, rel=0.2)


@pytest.mark.parametrize(
    "method, task, least",
    [
        (rlnb.SAC, {"env": toys.Reach, "discount": 0.8}, 9),
        (rlnb.DQN, {"env": toys.Lamp, "env_args": {"side": 32}}, 4),
        (rlnb.DQN, {"env": toys.Copy, "env_args": {"actions": "several"}, "epsilon": 1}, 1),
        (rlnb.DQN, {"env": toys.Copy, "env_args": {"actions": "thousands", "mask": True}}, 1),
    ],
)
def test_it_learns(method, task, least):
    soft = {"target_every": 1, "target_rate": 0.02}
    learner = trained(method, **task, **BRISK | {"batch": 16}, steps=400, **soft)
    assert evaluate(learner.policy, learner.settings, 20, 0)["return_mean"] >= least


@pytest.mark.parametrize("method", [rlnb.DQN, rlnb.SAC])
def test_the_unit_of_rewards_changes_nothing(method):
    usual, large, tiny_ = (trained(method, env_args={"sign": k}) for k in (1, 2**12, 2**-12))
    assert weights(usual) == weights(large) == weights(tiny_)


STACK = [{"gymnasium.wrappers:FrameStackObservation": {"stack_size": 3}}]


@pytest.mark.parametrize(
    "method, changes",
    [
        (rlnb.SAC, {"envs": 2, "noise_correlation": 0.5, "n_step": 3, "replay_rows": 30}),
        (rlnb.DQN, {"env": toys.Lamp, "env_args": {"side": 32}, "wrappers": STACK}),
    ],
)
def test_it_resumes_bit_for_bit(method, changes, recwarn):
    usual = {"steps": 200, "log_every": 20, "updates": 5, "replay_rows": 50, "target_every": 3}
    resumes_bit_for_bit(method, recwarn, **usual | changes)


@pytest.mark.parametrize(
    "method, env, says",
    [
        (rlnb.DQN, "Pendulum-v1", "notebook sac"),
        (rlnb.SAC, "CartPole-v1", "notebook dqn"),
        (rlnb.DQN, "mpe:simple_spread", "notebook mappo"),
    ],
)
def test_a_task_that_does_not_suit_names_the_notebook_that_does(method, env, says):
    with pytest.raises(rlnb.BadInput, match=says):
        method(tiny(method, env=env))


def test_a_mask_that_allows_nothing_stops_the_run():
    with pytest.raises(rlnb.RunFailed, match="allows no action"):
        trained(rlnb.DQN, env=toys.Copy, env_args={"mask": "nothing"})


OTHER_VALUES = {
    "seed_steps": 40,
    "collect_steps": 10,
    "replay_rows": 20,
    "clip": 0.01,
    "critics": 1,
    "target_entropy": 0.68,
    "obs": "pixels",
    "image_side": 40,
    "precision": "bfloat16",
    "target_every": 2,
}
NEEDS = {name: {"env": "gym:toys:Lamp-v0"} for name in ("channels", "image_side")}


@functools.cache
def learned(method, **changes):
    return weights(trained(method, **{"updates": 4, "target_every": 3, "lr": 0.03} | changes))


@pytest.mark.parametrize(
    "method, name",
    [
        (method, name)
        for method in (rlnb.DQN, rlnb.SAC)
        for name in method.Settings.model_fields
        if name == "precision" or name not in (*rlnb.Settings.model_fields, "log_every")
    ],
)
def test_the_setting_changes_the_weights(method, name):
    field, needs = method.Settings.model_fields[name], NEEDS.get(name, {})
    needs = {"obs": "pixels"} if needs and method is rlnb.SAC else needs
    value = OTHER_VALUES.get(name, {bool: False, int: 7, float: 0.77}.get(field.annotation))
    assert learned(method, **needs, **{name: value}) != learned(method, **needs)


def test_log_every_changes_the_rows_and_no_weight():
    often, seldom = (train(rlnb.SAC, log_every=n, eval_every=60, out=f"run{n}") for n in (20, 60))
    assert [(run.metrics.name == "loss/critic").sum() for run in (often, seldom)] == [3, 1]
    assert result_of(often.path)[0] == result_of(seldom.path)[0]


@pytest.mark.parametrize("name", ["dqn", "sac"])
def test_a_user_could_import_every_tool_that_the_method_does(name):
    tree = ast.parse((ROOT / f"rlnb/methods/offpolicy/{name}.py").read_text())
    imports = [node for node in tree.body if isinstance(node, ast.ImportFrom)]
    ours = [node for node in imports if node.module.startswith("rlnb")]
    names = {each.name for node in ours if "offpolicy" not in node.module for each in node.names}
    assert {name for name in names if not name.isupper()} <= set(rlnb.__all__)


def test_values_are_set_beside_returns_only_where_those_were_seen():
    class Steady(gym.RewardWrapper):
        def reward(self, reward):
            return 1

    method = trained(rlnb.DQN, env=lambda: Steady(toys.Choose()), discount=0.5)
    with torch.no_grad():
        turns = episode(method, method.policy(), 100)
        promised, paid = _promised_and_paid(method, turns)
        values = method.values({"vector": torch.tensor(turns[-1].obs["vector"][0])})
    last = values.max().item() * method.reward_unit
    unseen = 0.5 ** np.arange(9, 2, -1)
    assert len(promised) == 7 and paid == pytest.approx(2 * (1 - unseen) + unseen * last)


@pytest.mark.parametrize("method, env", [(rlnb.SAC, "Reacher-v5"), (rlnb.DQN, "Taxi-v4")])
def test_the_widget_follows_its_slider(method, env):
    widget = views.action_values(train(method, env=env), decisions=8)
    before = bytes(widget.image.value)
    widget.children[0].children[0].value = 7
    assert bytes(widget.image.value) != before
    with pytest.raises(rlnb.BadInput, match="a run of dqn or sac"):
        views.overestimation(rlnb.load(ROOT / "tests/releases/format-1/ppo"))
