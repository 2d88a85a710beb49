import math

import numpy as np
import pytest
import torch
from helpers import tiny
from hypothesis import given
from hypothesis import strategies as st

import rlnb
from rlnb.methods.onpolicy.networks import ActorCritic
from rlnb.nn.attention import EntityAttention
from rlnb.nn.layers import Tanh
from rlnb.nn.normalisers import ValueHead
from rlnb.rl.distributions import Gaussian, MultiCategorical

seeds = st.integers(0, 10**6)
COPY, CREW = "gym:toys:Copy-v0", "pz:toys"


def collected(method=rlnb.PPO, decisions=13, **changes):
    learner = method(tiny(method, **changes))
    learner.iterate()  # so that normalisers and memories are no longer blank
    network = learner.networks[0]
    rollout = learner.collector.rollouts(learner.env, decisions)[0][0]
    learner.prepare(network, rollout)
    return learner, network, rollout


@given(seeds, st.floats(0, 1), st.floats(0, 1))
def test_an_advantage_is_the_weighted_sum_of_its_own_episodes_surprises(seed, discount, lam):
    torch.manual_seed(seed)
    reward, value, next_value = torch.randn(3, 8, dtype=torch.float64)
    ended = torch.rand(8) < 0.3
    terminated = ended & (torch.rand(8) < 0.5)
    got = rlnb.advantages(reward, value, next_value, terminated, ended, discount, lam)
    for t in range(8):
        want = 0
        for k in range(t, 8):
            surprise = reward[k] - value[k] + (0 if terminated[k] else discount * next_value[k])
            want += (discount * lam) ** (k - t) * surprise
            if ended[k]:
                break
        assert got[t].item() == pytest.approx(want.item(), abs=1e-5)


@pytest.mark.parametrize("env", ["CartPole-v1", "Pendulum-v1"])
@pytest.mark.parametrize("value_clip", [0, 0.05])
def test_advantages_and_losses_equal_those_of_stable_baselines3(env, value_clip):
    from stable_baselines3 import PPO
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.logger import Logger

    options = {"n_steps": 32, "batch_size": 128, "n_epochs": 1, "ent_coef": 0.01, "seed": 0}
    games = make_vec_env(env, 4, seed=0, env_kwargs={"max_episode_steps": 14})
    theirs = PPO("MlpPolicy", games, clip_range_vf=value_clip or None, device="cpu", **options)
    steps = []

    def note(variables, _):  # before their own bootstrap is added to the rewards
        steps.append([variables[name].copy() for name in ("rewards", "dones", "new_obs", "infos")])
        return True

    _, callback = theirs._setup_learn(128, note)
    callback.on_training_start(locals(), globals())
    theirs.collect_rollouts(games, callback, buffer := theirs.rollout_buffer, 32)
    reward, ended, following = (torch.tensor(np.array([s[i] for s in steps])) for i in range(3))
    terminated = ended.clone()
    for t, e in ended.nonzero().tolist():
        following[t, e] = torch.tensor(steps[t][3][e]["terminal_observation"])
        terminated[t, e] = not steps[t][3][e]["TimeLimit.truncated"]
    assert (ended & ~terminated).any() and (terminated.any() or env == "Pendulum-v1")
    next_value = theirs.policy.predict_values(following.flatten(0, 1)).view(32, 4).detach()
    value = torch.tensor(buffer.values)
    advantage = rlnb.advantages(reward, value, next_value, terminated, ended, 0.99, 0.95)
    np.testing.assert_allclose(advantage, buffer.advantages, atol=1e-4)

    with torch.no_grad():  # move the policy, so that clipping has something to do
        for parameter in theirs.policy.parameters():
            parameter += 0.1 * torch.randn_like(parameter)
    settings = tiny(rlnb.PPO, env=env, units=64, epochs=1, minibatches=1, value_clip=value_clip)
    ours = rlnb.PPO(settings.replace(normalise=False, value_norm="none"))
    network, policy = ours.networks[0], theirs.policy
    network.actor.body.layers.load_state_dict(policy.mlp_extractor.policy_net.state_dict())
    network.critic.body.layers.load_state_dict(policy.mlp_extractor.value_net.state_dict())
    network.actor.head.load_state_dict(policy.action_net.state_dict())
    network.critic.head.load_state_dict(policy.value_net.state_dict(), strict=False)
    if env == "Pendulum-v1":
        network.actor.log_std.data.copy_(policy.log_std)
        policy.action_net = torch.nn.Sequential(policy.action_net, torch.nn.Tanh())  # as ours has
    action = torch.tensor(buffer.actions)
    rollout = {
        "vector": torch.tensor(buffer.observations),
        "action": action if env == "Pendulum-v1" else action.long(),
        "log_prob": torch.tensor(buffer.log_probs),
        "advantage": advantage,
        "reward": torch.tensor(buffer.rewards),
        "target": advantage + value,
        "old_value": value,
        "alive": torch.ones(32, 4, dtype=torch.bool),
        "first": ended,
        "memory": torch.zeros(32, 4, 0),
    }
    got = ours.learn(network, ours.optimiser_0, rollout)
    theirs.set_logger(Logger(None, []))
    theirs.train()
    want = {k.removeprefix("train/"): v for k, v in theirs.logger.name_to_value.items()}
    assert 0 < want["clip_fraction"] < 1
    assert got["policy/clip_fraction"].item() == want["clip_fraction"]
    assert got["loss/policy"].item() == pytest.approx(want["policy_gradient_loss"], abs=1e-5)
    assert got["policy/entropy"].item() == pytest.approx(-want["entropy_loss"], rel=1e-5)
    assert got["policy/kl"].item() == pytest.approx(want["approx_kl"], abs=1e-5)
    # Theirs is e², of the clipped value alone. Ours is e² / 2, and the worse of the two.
    if value_clip:
        assert 2 * got["loss/value"].item() > want["value_loss"]
    else:
        assert 2 * got["loss/value"].item() == pytest.approx(want["value_loss"], rel=1e-5)


@pytest.mark.parametrize(
    "method, changes",
    [
        *((rlnb.PPO, {"env": COPY, "env_args": {"actions": a}}) for a in ("several", "numbers")),
        (rlnb.PPO, {"env": COPY, "env_args": {"actions": "thousands", "mask": "some"}}),
        *((rlnb.PPO, {"net": n, "chunk": c}) for n in ("gru", "lstm") for c in (0, 4)),
        (rlnb.PPO, {"env": "game:sokoban", "time_limit": 6, "chunk": 5}),
        (rlnb.PPO, {"env": "gym:toys:Mixed-v0", "net": "convlstm", "chunk": 3}),
        (rlnb.MAPPO, {"net": "attention"}),
        (rlnb.MAPPO, {"team_critic": True, "minibatches": 5}),
        (rlnb.MAPPO, {"env": CREW, "team_critic": True, "share_policy": "all"}),
        (rlnb.MAPPO, {"env": CREW, "net": "gru", "share_policy": "all", "chunk": 3}),
    ],
)
def test_before_the_first_step_each_row_appears_once_with_ratio_one(method, changes):
    learner, network, rollout = collected(method, epochs=1, value_norm="popart", **changes)
    rows, chunks = 0, learner.chunks(rollout)
    for chosen in learner.minibatches(network, chunks):
        batch = {key: value[:, chosen] for key, value in chunks.items()}
        policy, value, _ = network(batch, batch["memory"][0])
        alive = batch["alive"]
        rows += alive.sum()
        close = {"atol": 1e-4, "rtol": 0}
        torch.testing.assert_close(
            policy.log_prob(batch["action"])[alive], batch["log_prob"][alive], **close
        )
        torch.testing.assert_close(value[alive], batch["old_value"][alive], **close)
    assert rows == rollout["alive"].sum()


def test_a_time_limit_is_bootstrapped_from_the_last_observation_not_the_next_episodes_first():
    _, network, rollout = collected(value_norm="none", normalise=False, rollout=10)
    ends = rollout["ended"] & ~rollout["terminated"]
    assert ends.sum() == 4 and not rollout["terminated"].any()
    moved = (rollout["vector"] + rollout["action"].clamp(-1, 1) / 2).clamp(-2, 2)  # Reach's rule
    want = network({"vector": moved, "first": rollout["first"]}, rollout["memory"][0])[1]
    torch.testing.assert_close(rollout["next_value"], want)


def test_a_dead_agents_data_never_changes_the_loss():
    learner, network, rollout = collected(rlnb.MAPPO, env=CREW, net="gru", chunk=0, minibatches=1)
    batch = learner.chunks(rollout)
    before, dead = learner.loss(network, batch)[0], ~batch["alive"]
    assert dead.any()
    for key in ("vector", "central:vector", "advantage", "target", "old_value", "log_prob"):
        batch[key][dead] = -500
    assert learner.loss(network, batch)[0] == before


@given(st.floats(0.01, 3), st.sampled_from([-1.0, 1.0]))
def test_the_policy_gradient_stops_only_where_the_move_has_paid_enough(ratio, advantage):
    ours, x = rlnb.PPO(tiny(rlnb.PPO)), torch.tensor(ratio, dtype=float, requires_grad=True)
    ours.policy_loss(x, torch.tensor(advantage)).backward()
    assert x.grad == (0 if (ratio > 1.2 if advantage > 0 else ratio < 0.8) else -advantage)


@pytest.mark.parametrize(
    "changes, value, want",
    [
        ({}, 3, 4.5),
        ({"huber": 1}, 3, 2.5),
        ({"huber": 1}, -3, 2.5),
        ({"value_clip": 0.5}, 0, 1.125),  # from 2, it may come as far as 1.5
        ({"value_clip": 0.5}, 4, 8),
    ],
)
def test_the_value_loss(changes, value, want):
    ours = rlnb.PPO(tiny(rlnb.PPO, **changes))
    assert ours.value_loss(*torch.tensor([value, 2.0, 0])) == want


@given(seeds)
def test_popart_keeps_every_value_and_its_first_mean_is_the_batchs(seed):
    torch.manual_seed(seed)
    head, features, returns = ValueHead(3), torch.randn(5, 3), 40 + 9 * torch.randn(2, 50)
    before = head.returns.undo(head(features))
    for count, some in enumerate(returns, 1):
        head.rescale(some, keep_outputs=True)
        torch.testing.assert_close(head.returns.undo(head(features)), before, atol=1e-4, rtol=0)
        torch.testing.assert_close(head.returns.mean, returns[:count].mean())


@given(seeds, st.lists(st.integers(1, 5), min_size=1, max_size=3))
def test_distributions_equal_torchs(seed, classes):
    torch.manual_seed(seed)
    logits = torch.randn(2, 6, sum(classes))
    ours = MultiCategorical(logits, classes)
    theirs = [torch.distributions.Categorical(logits=x) for x in logits.split(classes, -1)]
    drawn = ours.sample()
    want = sum(one.log_prob(drawn[..., i]) for i, one in enumerate(theirs))
    torch.testing.assert_close(ours.log_prob(drawn), want)
    torch.testing.assert_close(ours.entropy(), sum(one.entropy() for one in theirs))
    std = logits[0, 0].exp()
    want = torch.distributions.Normal(logits, std).entropy().sum(-1)
    torch.testing.assert_close(Gaussian(logits, std).entropy(), want)


def test_the_fast_tanh_has_the_values_and_slopes_of_tanh(monkeypatch):
    monkeypatch.setattr("rlnb.nn.layers._SLOW_TANH", True)
    x = torch.linspace(-30, 30, 20_000, requires_grad=True)
    ours, theirs = Tanh()(x), x.tanh()
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(*(torch.autograd.grad(y @ x.detach(), x) for y in (ours, theirs)))


def test_draws_follow_the_probabilities_and_illegal_actions_get_nothing():
    torch.manual_seed(0)
    logits = torch.zeros(100_000, requires_grad=True)
    legal = torch.zeros(100_000, dtype=torch.bool)
    legal[[3, 50, 99_998]] = True
    policy = MultiCategorical(logits.expand(20, -1), [100_000], legal)
    assert policy.entropy()[0].item() == pytest.approx(math.log(3)) and legal[policy.sample()].all()
    (policy.log_prob(policy.sample()) + policy.entropy()).sum().backward()
    assert logits.grad[legal].any() and not logits.grad[~legal].any()
    chances = torch.tensor([0, 0.1, 0.6, 0, 0.3, 0])
    drawn = MultiCategorical(
        torch.log(chances + 1e-9).expand(20_000, -1), [6], chances > 0
    ).sample()
    torch.testing.assert_close(
        drawn[:, 0].bincount(minlength=6) / 20_000, chances, atol=0.01, rtol=0
    )


@given(seeds)
def test_attention_ignores_order_and_hidden_entities_and_takes_any_number(seed):
    torch.manual_seed(seed)
    few, many = (EntityAttention({"self": [2], "rock": [n, 3]}, 8, 2, 2) for n in (3, 7))
    own, rocks = torch.randn(4, 2), torch.randn(4, 3, 3)
    few.update(torch.cat([own, rocks.flatten(1)], 1))
    many.load_state_dict(few.state_dict())
    crowd = torch.cat([rocks, torch.zeros(4, 4, 3)], 1)[:, torch.randperm(7)]
    want = few(torch.cat([own, rocks.flatten(1)], 1))
    torch.testing.assert_close(many(torch.cat([own, crowd.flatten(1)], 1)), want, atol=1e-5, rtol=0)
    assert not torch.allclose(few(torch.cat([own, -rocks.flatten(1)], 1)), want)


@pytest.mark.parametrize("net", ["gru", "lstm", "convlstm"])
def test_memory_carries_within_an_episode_and_never_across(net):
    learner = rlnb.PPO(tiny(rlnb.PPO, env="gym:toys:Recall-v0", net=net))
    network: ActorCritic = learner.networks[0]
    batch = {"vector": torch.rand(4, 1, 18), "first": torch.tensor([[0], [0], [1], [0]]).bool()}
    one, other = (network(batch, m)[1] for m in torch.randn(2, 1, sum(network.memory_sizes)))
    assert (one != other).flatten().tolist() == [True, True, False, False]


def test_a_central_critic_sees_its_teammates_and_the_actor_does_not():
    for central, team in ((True, False), (True, True), (False, True)):
        learner = rlnb.MAPPO(tiny(rlnb.MAPPO, central_critic=central, team_critic=team))
        network, obs, outputs = learner.networks[0], learner.env.reset(), []
        for _ in range(2):
            row = {k: torch.from_numpy(v)[None] for k, v in network.role.see(obs).items()}
            row["first"] = row["alive"]
            policy, value, _ = network(row, torch.zeros(12, 0))
            outputs.append((policy.entropy()[0, 0], value[0, 0]))
            obs["vector"][0, 2] += 1
        assert outputs[0][0] == outputs[1][0] and (outputs[0][1] != outputs[1][1]) == central


def test_a_team_critic_gives_each_agent_a_value_that_only_its_own_team_moves():
    _, network, rollout = collected(rlnb.MAPPO, team_critic=True)
    rollout["vector"].requires_grad_()
    value = network(rollout, rollout["memory"][0])[1]
    assert value.shape == (13, 12) and len(value[0, 3:6].unique()) == 3
    (slope,) = torch.autograd.grad(value[0, 4], rollout["vector"])
    assert slope.any(-1).nonzero().tolist() == [[0, 3], [0, 4], [0, 5]]


@pytest.mark.parametrize("changes", [{"net": "gru"}, {"share_policy": "agent"}])
def test_where_no_one_mlp_plays_the_team_each_agent_keeps_its_own_critic_input(changes):
    _, network, rollout = collected(rlnb.MAPPO, team_critic=True, **changes)
    assert network.critic.head.out_features == 1 and "central:vector" in rollout


def test_only_a_rollout_with_a_reward_has_its_advantages_standardised():
    spreads = {}
    for sign in (0, 1):
        learner = rlnb.PPO(tiny(rlnb.PPO, env_args={"sign": sign}))
        (rollout,), _, _ = learner.collector.rollouts(learner.env, 7)
        learner.prepare(learner.networks[0], rollout)
        before = rollout["advantage"].std().item()
        learner.learn(learner.networks[0], learner.optimiser_0, rollout)
        spreads[sign] = before, rollout["advantage"].std().item()
    assert spreads[0][1] == spreads[0][0] and spreads[1][1] == pytest.approx(1, abs=0.03)
