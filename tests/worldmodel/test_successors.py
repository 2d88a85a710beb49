"""DreamerV3 and TD-MPC2."""

import numpy as np
import pytest
import torch
import toys
from helpers import hash_of, resumes_bit_for_bit, tiny, train, trained
from torch.testing import assert_close

import rlnb
from rlnb import views
from rlnb.methods.evaluate import evaluate
from rlnb.rl.distributions import Categoricals, categorical_kl

LEARNING = {"steps": 500, "seed_steps": 100, "updates": 10, "batch": 16, "units": 32}
LEARNING |= {"actor_lr": 3e-3, "model_lr": 5e-3, "discount": 0.8}
DREAMS = {"starts": 32, "belief": 32, "hidden": 32, "state_size": 8, "kl_weight": 0.1}


@pytest.mark.parametrize(
    "name, changes",
    [
        ("DreamerV3", DREAMS),
        ("DreamerV3", DREAMS | {"reward_multiplier": 1000}),
        ("DreamerV3", DREAMS | {"env": toys.Choose, "steps": 800}),
        ("TDMPC2", {"updates": 20}),
        ("TDMPC2", {"updates": 20, "target_from": "mean", "ensemble_bonus": 0.05}),
        ("TDMPC2", {"act_with": "policy", "updates": 20}),
        ("TDMPC2", {"plan_from": "last plan", "plan_with_value": False, "candidates": 40}),
    ],
)
def test_it_learns_to_reach_the_middle(name, changes):
    method = trained(getattr(rlnb, name), **LEARNING | changes)
    assert evaluate(method.policy, method.settings, 20, 0)["return_mean"] > 8  # random has under 5


def test_the_kl_pulls_the_prior_in_full_and_the_posterior_by_its_share_above_the_free_nats():
    method = rlnb.DreamerV3(tiny(rlnb.DreamerV3))
    q = torch.tensor([[[0.99], [0.01]], [[0.6], [0.4]]], requires_grad=True)  # far, and near
    p = torch.tensor([[[0.1], [0.9]], [[0.5], [0.5]]], requires_grad=True)
    pulls = torch.autograd.grad(method.kl_loss(Categoricals(q), Categoricals(p)), (q, p))
    plain = torch.autograd.grad(categorical_kl(Categoricals(q), Categoricals(p))[0] / 2, (q, p))
    assert_close(pulls, (0.2 * plain[0], plain[1]))


def test_binary_observations_are_fitted_by_their_likelihood_and_decoded_as_chances():
    method = trained(rlnb.DreamerV3, **LEARNING | DREAMS, env=toys.Copy, binary=True)
    batch, model = method.replay.sample(16, 4), method.model
    seen = model.prepare(batch)
    z, _ = model.observe(seen, batch["action"], batch["first"], sample=False)
    chances = model.decode(z)["vector"]
    likelihood = torch.distributions.Bernoulli(chances).log_prob(batch["vector"])
    assert_close(method.observation_losses(seen, z)["vector"], -likelihood.sum(-1).mean())
    assert_close(chances, batch["vector"], atol=0.2, rtol=0)


def batch_of(method, **changes):
    batch = method.replay.sample(2, 4)
    flags = {"first": torch.zeros(4, 2, dtype=torch.bool), "terminal": batch["terminal"] & False}
    return batch | flags | changes


def losses_of(method, batch):
    state = method.state_dict()
    twin = rlnb.TDMPC2(method.settings)
    twin.load_state_dict(state)
    torch.manual_seed(0)
    return twin.learn(batch)


def test_tdmpc2_learns_nothing_from_the_next_episode():
    method = trained(rlnb.TDMPC2)
    batch = batch_of(method)
    other = batch | {key: batch[key].clone() for key in ("vector", "reward", "action")}
    for key in ("vector", "reward", "action"):
        other[key][2:] += 0.5
    assert losses_of(method, batch) != losses_of(method, other)
    batch["first"][2] = True
    assert losses_of(method, batch) == losses_of(method, other)


def test_nothing_counts_after_a_plan_ends_the_episode():
    method = trained(rlnb.TDMPC2)
    model, z, plans = method.model, torch.rand(1, 16), torch.rand(3, 1, 1, 1)
    model.continuation = lambda z: z.new_zeros(z.shape[:-1])
    first_reward = model.scalar.mean(model.reward_logits(z, plans[0, 0]))
    assert_close(method.plan_return(z, plans)[0], first_reward)


def test_the_bonus_reaches_the_critics_and_not_the_reward_head():
    method = trained(rlnb.TDMPC2, ensemble_bonus=1, compile=False)
    batch, z, weight = batch_of(method), torch.rand(4, 2, 16), torch.ones(3, 2)

    def losses(bonus):
        method.bonus_ensemble.weight = bonus
        torch.manual_seed(0)
        return method.model_losses(batch, z, weight)

    without, paid = losses(0), losses(1)
    assert [name for name in paid if paid[name] != without[name]] == ["critic"]


@pytest.mark.parametrize("changes", [{"plan_from": "last plan"}, {"ensemble_bonus": 0.05}], ids=str)
def test_a_remembered_plan_or_a_bonus_resumes_and_compiles_bit_for_bit(recwarn, changes):
    kind = rlnb.TDMPC2
    resumes_bit_for_bit(kind, recwarn, (0.5,), **changes, envs=2, collect_steps=14)
    fast, plain = (trained(kind, compile=c, steps=200, **changes) for c in (True, False))
    assert hash_of(fast.state_dict()["weights"]) == hash_of(plain.state_dict()["weights"])


def test_a_plan_is_remembered_within_its_episode_alone():
    method = trained(rlnb.TDMPC2, plan_from="last plan", proposals=1, plan_std=0.1)

    def action(last_plan, first):
        policy = method.policy()
        policy.memory.plan += last_plan
        return policy.act({"vector": np.zeros((1, 1, 1), np.float32)}, np.array([first]))

    assert action(0, True) == action(0.7, True) and action(0, False) != action(0.7, False)


@pytest.mark.parametrize(
    "name, changes, says",
    [
        ("TDMPC2", {"env": toys.Choose}, "discrete. Use the dreamer_v3"),
        ("TDMPC2", {"latent": 20}, "multiple of group"),
        ("TDMPC2", {"proposals": 12}, "too few"),
        ("DreamerV3", {"classes": 1}, "says nothing"),
        ("DreamerV3", {"binary": True}, "only 0 and 1, and this task gave"),
        ("DreamerV3", {"binary": True, "normalise": True}, "not standardised"),
        ("DreamerV3", {"binary": True, "obs": "pixels"}, "only images"),
    ],
)
def test_what_it_cannot_do_is_refused(name, changes, says):
    with pytest.raises(rlnb.BadInput, match=says):
        trained(getattr(rlnb, name), **changes)


def test_each_slider_redraws_the_plans_and_no_dream_is_shown_without_a_decoder():
    run = train(rlnb.TDMPC2)
    widget = views.scrub_plans(run)
    pictures = {bytes(widget.image.value)}
    for slider in widget.children[0].children:
        slider.value = 3
        pictures.add(bytes(widget.image.value))
    assert len(pictures) == 3
    with pytest.raises(rlnb.BadInput, match="no model that predicts observations"):
        views.open_loop(run)


def test_any_world_model_takes_anothers_experience_but_not_its_model():
    train(rlnb.TDMPC2, out="source")
    method = trained(rlnb.DreamerV3, replay_from="source", steps=20)
    assert len(method.replay) > 60
    with pytest.raises(rlnb.BadInput, match="does not fit|other parts"):
        trained(rlnb.DreamerV3, model_from="source")
