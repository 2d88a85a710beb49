"""DreamerV3's losses beside sheeprl's, from one model's outputs on one batch.

The networks are rlnb's on both sides, since sheeprl's GRU has another form. `make bench` installs
sheeprl.
"""

import site
from pathlib import Path
from types import SimpleNamespace

import torch
from torch.distributions import Bernoulli, Independent

import rlnb

site.addsitedir(str(next(Path(".venv/peers/lib").glob("*/site-packages"))))
from sheeprl.algos.dreamer_v3.loss import reconstruction_loss
from sheeprl.algos.dreamer_v3.utils import Moments, compute_lambda_values
from sheeprl.utils.distribution import SymlogDistribution, TwoHotEncodingDistribution

PAPER = {"normalise": False, "kl_weight": 0.5, "continuation_weight": 1, "reward_multiplier": 30}
method = rlnb.DreamerV3(rlnb.DreamerV3.Settings.resolve(env="CartPole-v1", **PAPER))
while method.env_steps < 2000:
    method.iterate()
model, batch = method.model, method.replay.sample(16, 16)
seen = model.prepare(batch)
z, posterior = model.observe(seen, batch["action"], batch["first"])
prior = model.rssm.prior(model.rssm.belief(z))


def gradient(loss: torch.Tensor) -> torch.Tensor:
    parts = torch.autograd.grad(loss, list(model.parameters()), retain_graph=True)
    return torch.cat([part.flatten() for part in parts])


def show(name: str, ours: torch.Tensor, theirs: torch.Tensor) -> None:
    error = ((ours - theirs).norm() / theirs.norm()).item()
    print(f"{name}: a relative difference of {error:.0e}")
    assert error < 1e-3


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
show("The gradient of their sum", gradient(sum(ours.values())), gradient(total))

logits = method.critic(z)
critic, value = TwoHotEncodingDistribution(logits, dims=1), model.scalar.mean(logits)
show("Values", value, critic.mean[..., 0])
reward, discount = model.reward(z), 0.98 * model.continuation(z)
returns = rlnb.lambda_return(reward, value, discount, 0.95)
show("λ-returns", returns, compute_lambda_values(reward, value, discount, 0.95))
slow = TwoHotEncodingDistribution(method.slow_critic(z), dims=1).mean
theirs = -critic.log_prob(returns[..., None]) - critic.log_prob(slow)
show("The critic's loss", method.critic_loss(z, logits, returns), theirs)

method.return_range.range.zero_()
moments, alone, many = Moments(max_=1), SimpleNamespace(all_gather=torch.clone), returns.flatten()
for _ in range(100):  # of 241, whose percentiles fall on an entry: sheeprl interpolates
    scales = method.return_range.update(many[:241]), moments(many[:241], alone)[1]
show("The returns' scale", *scales)
