"""The few distributions that the methods need, without the checks that slow torch's own.

Events lie along the last axis, which every result sums over. A distribution over actions makes
a `sample`, and `action` turns that into what the environment and the model are given.
`sample_with` takes its standard normal noise from the caller, who can make that last.
"""

import math
from collections.abc import Callable, Sequence
from functools import reduce
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

ILLEGAL = -1e8  # as a logit; finite, since -inf would make p · log p undefined
HALF_LOG_TWO_PI = 0.5 * math.log(2 * math.pi)


class Gaussian(NamedTuple):
    mean: Tensor
    std: Tensor

    def sample(self) -> Tensor:
        return torch.addcmul(self.mean, self.std, torch.randn_like(self.mean))

    def log_prob(self, x: Tensor) -> Tensor:
        error = (x - self.mean) / self.std
        return torch.addcmul(-HALF_LOG_TWO_PI - self.std.log(), error, error, value=-0.5).sum(-1)

    def entropy(self) -> Tensor:
        return (self.std.log() + (0.5 + HALF_LOG_TWO_PI)).expand_as(self.mean).sum(-1)

    def mode(self) -> Tensor:
        return self.mean

    # Their names in release 1.

    def draw(self) -> Tensor:
        return self.sample()

    def greedy(self) -> Tensor:
        return self.mean


def kl(q: Gaussian, p: Gaussian) -> Tensor:
    """KL(q ‖ p), in nats."""
    ratio = q.std / p.std
    return (0.5 * (ratio**2 + ((q.mean - p.mean) / p.std) ** 2 - 1) - ratio.log()).sum(-1)


def scale_gradient(q: Gaussian, share: float) -> Gaussian:
    """The same distribution, through which only `share` of any gradient passes."""
    return Gaussian(*(torch.lerp(x.detach(), x, share) for x in q))


class TanhNormal:
    """A Gaussian squashed into [-1, 1]. `raw` [..., 2A] of zeros gives mean 0 and `start_std`."""

    def __init__(self, raw: Tensor, start_std: float):
        mean, spread = raw.chunk(2, -1)
        std = F.softplus(spread + math.log(math.expm1(start_std))) + 1e-4
        self.inner = Gaussian(5 * torch.tanh(mean / 5), std)

    def sample(self) -> Tensor:
        return self.inner.sample()

    def sample_with(self, noise: Tensor) -> Tensor:
        return self.inner.mean + self.inner.std * noise

    def action(self, sample: Tensor) -> Tensor:
        return torch.tanh(sample)

    def mode(self) -> Tensor:
        return torch.tanh(self.inner.mean)

    def log_prob(self, sample: Tensor) -> Tensor:
        log_slope = 2 * (math.log(2) - sample - F.softplus(-2 * sample))
        return self.inner.log_prob(sample) - log_slope.sum(-1)

    def entropy(self) -> Tensor:
        """An estimate from one sample: there is no closed form."""
        return -self.log_prob(self.sample())

    draw, greedy = sample, mode  # their names in release 1


class OneHot:
    """A choice among A actions, as a one-hot vector with a straight-through gradient.

    With `classes`, it is several such choices side by side.
    """

    def __init__(self, logits: Tensor, classes: Sequence[int] = ()):
        self.classes = classes
        self.logits = each_factor(lambda part: part.log_softmax(-1), logits, classes)

    def sample(self) -> Tensor:
        chance = self.logits.exp()
        # The Gumbel-max trick, without its logarithms.
        return one_hot_best(chance.detach() / torch.empty_like(chance).exponential_(), self.classes)

    def sample_with(self, noise: Tensor) -> Tensor:
        """The same trick, from one standard normal draw for each action."""
        exponential = -torch.special.ndtr(noise).log()
        return one_hot_best(self.logits.exp() / exponential.clamp(min=1e-7), self.classes)

    def action(self, sample: Tensor) -> Tensor:
        chance = self.logits.exp()
        return sample + (chance - chance.detach())

    def mode(self) -> Tensor:
        return one_hot_best(self.logits, self.classes)

    def log_prob(self, sample: Tensor) -> Tensor:
        return (self.logits * sample).sum(-1)

    def entropy(self) -> Tensor:
        return -(self.logits * self.logits.exp()).sum(-1)

    draw, greedy = sample, mode  # their names in release 1


class ClippedNormal:
    """DreamerV3's: from `raw` [..., 2A], a mean in (−1, 1) and a spread between 0.1 and 1."""

    def __init__(self, raw: Tensor):
        mean, spread = raw.chunk(2, -1)
        self.inner = Gaussian(mean.tanh(), 0.1 + 0.9 * (spread + 2).sigmoid())

    def sample(self) -> Tensor:
        return self.inner.sample()

    def sample_with(self, noise: Tensor) -> Tensor:
        return self.inner.mean + self.inner.std * noise

    def action(self, sample: Tensor) -> Tensor:
        """Clipped into [−1, 1] by a division, which lets the gradient through."""
        return sample / sample.detach().abs().clamp(min=1)

    def mode(self) -> Tensor:
        return self.inner.mean

    def log_prob(self, sample: Tensor) -> Tensor:
        return self.inner.log_prob(sample)

    def entropy(self) -> Tensor:
        return self.inner.entropy()


class Categoricals(NamedTuple):
    """Independent choices as one flat vector of one-hot entries [..., classes · variables].

    The classes are not the last axis, since torch is slow along a short last one.
    """

    chance: Tensor  # [..., classes, variables]

    def sample(self) -> Tensor:
        """Its gradient is that of the chances: the straight-through estimate."""
        below = self.chance.detach().cumsum(-2)
        drawn = (below <= torch.rand_like(below[..., :1, :]) * below[..., -1:, :]).sum(-2, True)
        return (self._one_hot(drawn) + (self.chance - self.chance.detach())).flatten(-2)

    def mode(self) -> Tensor:
        return self._one_hot(self.chance.argmax(-2, keepdim=True)).flatten(-2)

    def _one_hot(self, index: Tensor) -> Tensor:
        classes = torch.arange(self.chance.shape[-2], device=index.device)
        return (index == classes[:, None]).to(self.chance.dtype)


def categorical_kl(q: Categoricals, p: Categoricals) -> Tensor:
    """KL(q ‖ p), summed over the variables."""
    return (q.chance * (q.chance / p.chance).log()).sum((-2, -1))


def unimix(logits: Tensor, axis: int = -1) -> Tensor:
    """A softmax with 1% of a uniform choice mixed in, so that no chance is ever zero."""
    return 0.99 * logits.softmax(axis) + 0.01 / logits.shape[axis]


class MultiCategorical:
    """One choice for each of `classes`, as indices [..., factors]. `logits` holds them all."""

    def __init__(self, logits: Tensor, classes: list[int], legal: Tensor | None = None):
        if legal is not None:
            logits = torch.where(legal, logits, ILLEGAL)
        parts = logits.split(classes, -1) if len(classes) > 1 else [logits]
        # torch is several times faster along an axis that is not the last, if that one is short.
        self.factors = [part.movedim(-1, 0).log_softmax(0) for part in parts]

    def sample(self) -> Tensor:
        def pick(chance: Tensor) -> Tensor:
            below = chance.cumsum(0)
            return (below <= torch.rand_like(below[0]) * below[-1]).sum(0)

        return torch.stack([pick(factor.exp()) for factor in self.factors], -1)

    def mode(self) -> Tensor:
        return torch.stack([factor.argmax(0) for factor in self.factors], -1)

    def log_prob(self, sample: Tensor) -> Tensor:
        pairs = zip(self.factors, sample.movedim(-1, 0).split(1), strict=True)
        return reduce(torch.add, (factor.gather(0, index) for factor, index in pairs)).squeeze(0)

    def entropy(self) -> Tensor:
        return -reduce(torch.add, ((factor * factor.exp()).sum(0) for factor in self.factors))

    draw, greedy = sample, mode  # their names in release 1


def each_factor(work: Callable[[Tensor], Tensor], x: Tensor, classes: Sequence[int]) -> Tensor:
    """`work` on each choice's own part of the last axis."""
    if len(classes) < 2:
        return work(x)
    return torch.cat([work(part) for part in x.split(list(classes), -1)], -1)


def one_hot_best(scores: Tensor, classes: Sequence[int] = ()) -> Tensor:
    def best(part: Tensor) -> Tensor:
        return torch.zeros_like(part).scatter_(-1, part.argmax(-1, keepdim=True), 1.0)

    return each_factor(best, scores, classes)
