"""DreamerV3's losses beside sheeprl's, with the same weights on the same batch and dream.

The layers are rlnb's on both sides, since sheeprl's GRU has another form. Each side makes its own
distributions and losses of their outputs. `make bench` installs sheeprl.
"""

import site
from pathlib import Path
from types import SimpleNamespace

import torch
from torch import Tensor, nn
from torch.distributions import Bernoulli, Independent

import rlnb

site.addsitedir(str(next(Path(".venv/peers/lib").glob("*/site-packages"))))
from sheeprl.algos.dreamer_v3 import dreamer_v3 as sheeprl
from sheeprl.algos.dreamer_v3.agent import Actor
from sheeprl.algos.dreamer_v3.loss import reconstruction_loss
from sheeprl.algos.dreamer_v3.utils import Moments, compute_lambda_values
from sheeprl.utils.distribution import SymlogDistribution, TwoHotEncodingDistribution

PAPER = {"normalise": False, "kl_weight": 0.5, "continuation_weight": 1, "reward_multiplier": 30}


def gradient(loss: Tensor, network: nn.Module) -> Tensor:
    parts = torch.autograd.grad(loss, list(network.parameters()), retain_graph=True)
    return torch.cat([part.flatten() for part in parts])


def show(name: str, ours: Tensor, theirs: Tensor) -> None:
    error = ((ours - theirs).norm() / theirs.norm()).item()
    print(f"  {name}: a relative difference of {error:.0e}")
    assert error < 1e-3


def the_model(method: rlnb.DreamerV3, batch: dict, seen: dict, z: Tensor, posterior) -> None:
    model = method.model
    prior = model.rssm.prior(model.rssm.belief(z))
    ours = method.model_losses(batch, seen, z, posterior)
    total, _, *terms = reconstruction_loss(
        {"vector": SymlogDistribution(model.senses["vector"].decode(z), dims=1)},
        batch,
        TwoHotEncodingDistribution(model.reward_head(z), dims=1),
        PAPER["reward_multiplier"] * batch["reward"][..., None],
        *(each.chance.log().transpose(-1, -2) for each in (prior, posterior)),
        pc=Independent(Bernoulli(logits=model.continuation_head(z)), 1),
        continue_targets=(~batch["terminal"]).float()[..., None],
    )
    for name, term in zip(["kl", "reward", "vector", "continuation"], terms, strict=True):
        show(f"The model's {name} loss", ours[name], term)
    show("The gradient of their sum", gradient(sum(ours.values()), model), gradient(total, model))


def their_actor(method: rlnb.DreamerV3) -> Actor:
    """With the same layers, so the same parameters, as rlnb's."""
    spec = method.spec
    spread = {"init_std": 2, "min_std": 0.1, "max_std": 1}
    actor = Actor(method.model.size, [spec.action_size], not spec.discrete, {}, **spread)
    *hidden, last = method.actor
    actor.model, actor.mlp_heads = nn.Sequential(*hidden), nn.ModuleList([last])
    return actor


def the_behaviour(method: rlnb.DreamerV3, batch: dict, z: Tensor) -> None:
    """One dream, with the losses that `improve` makes of it. Nothing descends on them."""
    s, model = method.settings, method.model
    start, alive = starts = method.dream_starts(z.detach(), batch)
    dream, _, sample = dreamed = method.imagine(start)
    method.dream_starts, method.imagine = lambda *_: starts, lambda _: dreamed
    method.actor_optimiser.step = method.critic_optimiser.step = lambda *_, **__: None
    method.settings = s.replace(slow_rate=1e-12)
    ours = method.improve(z.detach(), batch)

    value, reward = (
        TwoHotEncodingDistribution(head(dream), dims=1).mean
        for head in (method.critic, model.reward_head)
    )
    # sheeprl rounds the chance of going on to 0 or 1, where rlnb keeps it.
    discount = s.discount * model.continuation(dream[1:])[..., None]
    returns = compute_lambda_values(reward[1:], value[1:], discount, s.lam)
    show("Values", model.scalar.mean(method.critic(dream)), value[..., 0])
    show("λ-returns", rlnb.lambda_return(reward[1:], value[1:], discount, s.lam), returns)
    weight = torch.cat([alive[None, :, None], discount]).cumprod(0).detach()
    actor = sheeprl.actor_loss(
        *(their_actor(method), dream, torch.cat([sample, sample[-1:]]), value, returns, weight),
        *(0, method.return_range.range.clamp(min=1)),
        objective_mix=None,
        is_continuous=not method.spec.discrete,
        actions_dim=[method.spec.action_size],
        ent_coef=s.entropy,
    )
    critic = sheeprl.critic_loss(method.critic, method.slow_critic, dream, returns, weight)
    for name, theirs in {"actor": actor, "critic": critic}.items():
        loss, network = ours[f"loss/{name}"], getattr(method, name)
        show(f"The {name}'s loss", loss, theirs)
        show("Its gradient", gradient(loss, network), gradient(theirs, network))

    method.return_range.range.zero_()
    moments, alone = Moments(max_=1), SimpleNamespace(all_gather=torch.clone)
    some = returns.flatten()[:241]  # whose percentiles fall on an entry: sheeprl interpolates
    for _ in range(100):
        scales = method.return_range.update(some), moments(some, alone)[1]
    show("The returns' scale", *scales)


for env in ("CartPole-v1", "Pendulum-v1"):
    print(env)
    method = rlnb.DreamerV3(rlnb.configure(rlnb.DreamerV3, env=env, **PAPER))
    while method.env_steps < 2000:
        method.iterate()
    batch = method.replay.sample(16, 16)
    seen = method.model.prepare(batch)
    z, posterior = method.model.observe(seen, batch["action"], batch["first"])
    the_model(method, batch, seen, z, posterior)
    the_behaviour(method, batch, z)
