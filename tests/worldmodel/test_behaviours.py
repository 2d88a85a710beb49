import copy

import numpy as np
import pytest
import torch
import toys
from helpers import METHODS, hash_of, resumes_bit_for_bit, tiny, trained
from torch.testing import assert_close

import rlnb
from rlnb.methods.evaluate import evaluate, random_score
from rlnb.methods.worldmodel.acting import tensors
from rlnb.methods.worldmodel.actor_pool import Pool
from rlnb.methods.worldmodel.predictions import filtered
from rlnb.rl.planners import cross_entropy

LARGER = {"batch": 16, "belief": 32, "hidden": 32}
LEARNING = {"steps": 500, "seed_steps": 100, "updates": 10, "batch": 8, "units": 32, "starts": 32}
INGREDIENTS = {"layer_norm": True, "noise_correlation": 0.7, "entropy_rate": 0.005}
INGREDIENTS |= {"recent_share": 0.25, "rewarded_share": 0.15, "ensemble_bonus": 0.05}
INGREDIENTS |= {"memory_span": 4}


@pytest.mark.parametrize(
    "name, changes",
    [
        ("Dreamer", {}),
        ("Dreamer", {"env": toys.Choose, "steps": 800, "actor_lr": 1e-3} | LARGER),
        ("Dreamer", {"critics": 2}),
        ("Dreamer", INGREDIENTS),
        ("PlaNet", {"candidates": 50, "elites": 5}),
        ("ActorPool", {}),
        ("Plan2Explore", {}),
    ],
)
def test_it_learns_to_reach_the_middle(name, changes):
    kind = getattr(rlnb, name)
    given = LEARNING | {"actor_lr": 3e-3, "model_lr": 5e-3, "discount": 0.8} | changes
    method = trained(kind, **{k: v for k, v in given.items() if k in kind.Settings.model_fields})
    assert random_score(method.spec, method.settings.replace(eval_episodes=50)) < 5  # of at most 10
    assert evaluate(method.policy, method.settings, 20, 0)["return_mean"] > 8


@pytest.mark.parametrize("name", ["Dreamer", "DreamerV3"])
@pytest.mark.parametrize("choose", ["random_action", "explore"])
def test_lasting_noise_repeats_choices_and_keeps_their_chances(name, choose):
    kind = getattr(rlnb, name)

    def chosen(correlation):
        torch.manual_seed(0)
        method = kind(tiny(kind, env=toys.Choose, envs=20, noise_correlation=correlation))
        z = torch.zeros(20, method.model.size)
        return torch.stack([getattr(method, choose)(z).detach().round() for _ in range(400)])

    fresh, lasting = chosen(0), chosen(0.9)
    assert_close(lasting.mean((0, 1)), fresh.mean((0, 1)), atol=0.05, rtol=0)
    repeats = [(each[1:] * each[:-1]).sum(-1).mean() for each in (fresh, lasting)]
    assert repeats[0] < 0.4 and repeats[1] > 0.7


def test_the_planner_finds_each_environments_known_optimum():
    torch.manual_seed(0)
    best = torch.tensor([[[0.3, -0.7], [2.0, 0.0]], [[-0.2, 0.9], [0.5, -3.0]]])  # [H, envs, A]

    def score(plans):
        assert plans.abs().max() <= 1
        return -((plans - best[:, :, None]) ** 2).sum((0, 3))

    rounds = list(cross_entropy(score, torch.randn(2, 2, 500, 2), 12, 50))
    assert_close(rounds[-1].mean, best.clamp(-1, 1), atol=0.01, rtol=0)


@pytest.mark.parametrize(
    "name, changes, says",
    [
        ("PlaNet", {"env": toys.Choose}, "discrete. Use the dreamer"),
        ("ActorPool", {"env": toys.Choose, "act_with": "plan"}, "discrete. Use merge or member"),
        ("Dreamer", {"env": toys.Choose, "entropy_rate": 0.1}, "for continuous actions"),
        ("PlaNet", {"recent_share": 0.6, "rewarded_share": 0.6}, "add up to more than 1"),
        ("PlaNet", {"memory_span": 3}, "Use an even number"),
        ("PlaNet", {"elites": 13}, "more than the 12 candidates"),
        ("ActorPool", {"member": 4}, "not in a pool of 3"),
        ("Plan2Explore", {"adapt_steps": 61}, "cannot be larger"),
    ],
)
def test_what_a_behaviour_cannot_do_is_refused(name, changes, says):
    with pytest.raises(rlnb.BadInput, match=says):
        trained(getattr(rlnb, name), **changes)


def test_practice_changes_its_own_agent_and_nothing_else():
    method = trained(rlnb.Plan2Explore)
    before = copy.deepcopy(method.state_dict()["weights"])
    start = torch.randn(8, method.model.size)
    method.update_actor_critic(
        method.explorer, start, torch.ones(8, dtype=bool), method.curiosity_reward
    )
    for name, weights in method.state_dict()["weights"].items():
        changed = {not torch.equal(value, before[name][key]) for key, value in weights.items()}
        assert changed == {name == "explorer"}


def test_twin_critics_judge_by_the_lower_and_learn_from_slow_copies():
    seen = {}

    class Watched(rlnb.Dreamer):
        def critic_loss(self, dream, target):
            seen.update(returns=dream.returns, target=target)
            return super().critic_loss(dream, target)

    method = Watched(tiny(Watched, critics=2, lam=0, discount=0.5, continuation_weight=0))
    agent = method.agent
    for net, value in zip([*agent.critics, *agent.slow_critics], (6, 4, 10, 20), strict=True):
        net[-1].weight.data.zero_()
        net[-1].bias.data.fill_(value)
    start = torch.randn(3, method.model.size)
    method.update_actor_critic(
        agent, start, torch.ones(3, dtype=bool), lambda z, a: torch.ones(a.shape[:-1])
    )
    assert_close(seen["returns"], torch.full((method.settings.horizon, 3), 1 + 0.5 * 4))
    assert_close(seen["target"], torch.full((method.settings.horizon, 3), 1 + 0.5 * 10))
    assert_close(agent.slow_critics[0][-1].bias, 0.9 * 10 + 0.1 * agent.critics[0][-1].bias)


def test_member_i_holds_each_action_for_i_steps():
    method = trained(rlnb.ActorPool, horizon=7)
    action = method.imagine(
        method.agent, method.agent.spread(torch.randn(1, method.model.size))
    ).action
    runs = [action[:, i].unique_consecutive(return_counts=True)[1].tolist() for i in range(3)]
    assert runs == [[1] * 7, [2, 2, 2, 1], [3, 3, 1]]


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"clip": 1e-3, "critics": 2},
        {"actor_gradient": "reinforce"},
        {"layer_norm": True, "entropy_rate": 0.5, "target_entropy": 0.68},
    ],
)
def test_the_batched_pool_equals_its_members_trained_one_by_one(changes, monkeypatch):
    method = trained(
        rlnb.ActorPool, steps=20, seed_steps=99, adam_eps=1e-3, actor_lr=0.01, **changes
    )
    # The same noise for a member whether or not it has company.
    monkeypatch.setattr(
        torch, "randn_like", lambda x: torch.arange(x.shape[-2])[:, None].sin().expand_as(x)
    )

    def weights_of(member):
        return {k: v[member : member + 1] for k, v in method.agent.state_dict().items()}

    alone = [Pool(rlnb.ActorPool(method.settings.replace(pool_size=1))) for _ in range(3)]
    for i, agent in enumerate(alone):
        agent.load_state_dict(weights_of(i))
        agent.decides = lambda t, z, i=i: torch.full((1, z.shape[1], 1), t % (i + 1) == 0)
    start, alive, pool = torch.randn(5, method.model.size), torch.ones(5, dtype=bool), method.agent
    for _ in range(3):
        method.update_actor_critic(pool, pool.spread(start), pool.spread(alive), method.task_reward)
        for agent in alone:
            method.update_actor_critic(agent, start[None], alive[None], method.task_reward)
    for i, agent in enumerate(alone):
        assert_close(weights_of(i), dict(agent.state_dict()))


def test_a_pools_first_member_learns_as_dreamers_actor_does():
    pool = trained(rlnb.ActorPool, pool_size=1, steps=20, seed_steps=99, adam_eps=1e-3)
    plain = rlnb.Dreamer(tiny(rlnb.Dreamer, adam_eps=1e-3))

    def unstacked():
        stacked = pool.agent.state_dict().items()
        return {k: v[0].T if k.endswith("weight") else v[0, 0] for k, v in stacked}

    plain.model.load_state_dict(pool.model.state_dict())
    plain.agent.load_state_dict(unstacked())
    start, alive = torch.randn(5, pool.model.size), torch.ones(5, dtype=bool)
    for method, given in ((plain, (start, alive)), (pool, (start[None], alive[None]))):
        torch.manual_seed(0)
        method.update_actor_critic(method.agent, *given, method.task_reward)
    assert_close(unstacked(), dict(plain.agent.state_dict()))


def test_each_environments_first_plans_come_from_its_own_state():
    method = trained(rlnb.ActorPool, act_with="plan", start_std=1e-3)
    z = 5 * torch.randn(4, method.model.size)
    plans = method.plan(z)[0].plans
    for member in range(3):
        want = method.ask_member(member + 1, z)[None, :, None].expand_as(plans[:, :, member::3])
        assert_close(plans[:, :, member::3], want, atol=0.02, rtol=0)


def explored_actions(**changes):
    changes = {"steps": 120, "clip": 0.1, "overshooting": 2, "overshooting_reward": 1} | changes
    return next(trained(rlnb.Plan2Explore, **changes).replay.histories())["action"]


def test_the_tasks_reward_changes_no_explorer_action_until_adapting():
    np.testing.assert_equal(explored_actions(), explored_actions(env_args={"sign": -30}))
    one, other = (explored_actions(adapt_steps=40, env_args={"sign": sign}) for sign in (1, -30))
    assert (one[:88] == other[:88]).all() and (one[88:] != other[88:]).any()


def test_disagreement_falls_on_data_the_ensemble_has_seen():
    method = trained(rlnb.Plan2Explore, steps=100, seed_steps=999)
    batch = tensors(method.replay.sample(8, 8), method.model)
    with torch.no_grad():
        z = method.model.observe(
            method.model.prepare(batch), batch["action"], batch["first"], sample=False
        )[0]
    seen = z[:-1], batch["action"][1:]
    before = method.disagreement(*seen).mean()
    for _ in range(300):
        method.fit_ensemble(z, batch)
    after = method.disagreement(*seen).mean()
    assert (
        after < before / 5 and after < method.disagreement(*map(torch.randn_like, seen)).mean() / 5
    )


@pytest.mark.slow
@pytest.mark.needs("OpenGL")
@pytest.mark.parametrize("name", [name for name in METHODS if name != "TDMPC2"])
def test_a_full_update_at_the_paper_preset_from_pixels(name):
    kind = getattr(rlnb, name)
    settings = kind.Settings.resolve(
        preset="paper", obs="pixels", steps=1000, seed_steps=1000, collect_steps=1000, updates=1
    )
    method = kind(settings)
    before = copy.deepcopy(method.state_dict()["weights"])
    metrics = method.iterate()
    assert np.isfinite(list(metrics.values())).all() and metrics["loss/image:observation"] > 0
    for part, weights in method.state_dict()["weights"].items():
        assert any(not torch.equal(value, before[part][key]) for key, value in weights.items())
    assert abs(method.policy()(np.zeros((64, 64, 3), np.uint8))) <= 1


@pytest.mark.parametrize("name", ["Dreamer", "ActorPool", "Plan2Explore"])
def test_with_every_ingredient_it_resumes_and_compiles_bit_for_bit(name, recwarn):
    kind, changes = getattr(rlnb, name), INGREDIENTS | {"target_entropy": 0.68, "envs": 2}
    resumes_bit_for_bit(kind, recwarn, (0.5,), **changes)
    fast, plain = (trained(kind, compile=c, updates=6, **changes) for c in (True, False))
    assert fast._learn.plays > 0
    assert hash_of(fast.state_dict()["weights"]) == hash_of(plain.state_dict()["weights"])


def test_the_entropy_bonus_grows_until_the_target_is_kept():
    def last_entropy(**changes):
        method = trained(rlnb.Dreamer, **LEARNING, actor_lr=3e-3, model_lr=5e-3, **changes)
        return np.mean([method.iterate()["policy/entropy"] for _ in range(25)][-10:])

    assert last_entropy(entropy_rate=0.05, target_entropy=0.2) == pytest.approx(0.2, abs=0.2)
    assert last_entropy() < -0.3


def test_the_bonus_is_larger_where_the_model_has_never_been():
    method = trained(rlnb.Dreamer, **LEARNING | {"steps": 200}, ensemble_bonus=1)
    batch = tensors(method.replay.sample(8, 8), method.model)
    z = method.model.observe(method.model.prepare(batch), batch["action"], batch["first"])[0]
    states = z[:-1], 3 * torch.randn_like(z[:-1])
    known, strange = (1 + method.bonus_ensemble(x, batch["action"][1:]).mean() for x in states)
    assert strange > 2 * known > 0


def test_the_general_explorer_is_deaf_to_the_tasks_reward():
    settings = rlnb.configure(rlnb.Plan2Explore, env="dmc:hopper-hop", preset="general")
    assert settings.recent_share and not settings.rewarded_share


@pytest.mark.parametrize("span", [2, 4, 8])
def test_a_bounded_memory_is_the_state_of_a_sequence_that_began_a_little_earlier(span):
    method = rlnb.Dreamer(tiny(rlnb.Dreamer, memory_span=span))
    model, memory, half = method.model, method.policy().memory, span // 2
    seen = torch.randn(40, 1, method.spec.vector_size)
    action, first = torch.rand(41, 1, method.spec.action_size), torch.arange(40)[:, None] % 23 == 0
    for t in range(40):
        with torch.no_grad():
            obs = {"vector": seen[t : t + 1].numpy()}
            memory.step(obs, first[t].numpy(), lambda _, t=t: action[t + 1], sample=False)
        age = t % 23
        window = slice(t - min(age, half + age % half), t + 1)
        rows = model.prepare({"vector": seen[window]}), action[window], first[window]
        assert_close(torch.tensor(memory.z), model.observe(*rows, sample=False)[0][-1])
        rows = {"vector": seen[t - age : t + 1], "action": action[t - age : t + 1]}
        rows = {key: x[:, 0] for key, x in (rows | {"first": first[t - age : t + 1]}).items()}
        assert_close(torch.tensor(memory.z[0]), filtered(model, rows)[-1])  # as the views see it
