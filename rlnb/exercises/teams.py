"""Exercises of the chapters on teams and on Doom."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from rlnb.exercises.exercise import Exercise, flags, numbers, positive, stand_in
from rlnb.methods.onpolicy.a2c.core import AdvantageActorCritic
from rlnb.methods.onpolicy.a2c.rarity import Rarity
from rlnb.methods.onpolicy.curriculum.vacl import VACL
from rlnb.methods.onpolicy.qd.archive import behaviours, rivals
from rlnb.methods.onpolicy.rpg.basins import chance_of_stag, slope
from rlnb.rl.distributions import MultiCategorical
from rlnb.rl.minibatches import masked_means, standardise


def _mostly(n: int) -> Tensor:
    """Flags, of which two at least are up."""
    return ~flags(n + 1) | (torch.randperm(n + 1) < 2)


def _living_mean(loss: Tensor, alive: Tensor) -> Tensor:
    return masked_means({"loss": loss}, alive)["loss"]


def _policy(logits: Tensor, legal: Tensor) -> MultiCategorical:
    return MultiCategorical(logits, [len(logits)], legal)


def _away(start: Tensor, solved: Tensor) -> np.ndarray:
    """With a short stride, so that the edge of the space is not met."""
    teacher = stand_in({"stride": 0.01, "start_noise": 0}, solved=solved.double().numpy())
    teacher.random, parent = np.random.default_rng(0), start.double().numpy()
    return (VACL.spread(teacher, parent[None])[0] - parent) / 0.01


def _loneliest(starts: Tensor) -> np.ndarray:
    return VACL.thin(stand_in({"capacity": 1}), starts.numpy())[0]


def _rarity(events: Tensor, recent: Tensor, floor: float = 0.01) -> np.ndarray:
    return events.numpy() @ Rarity.worth(stand_in(known=recent.numpy(), floor=floor))


def _policy_loss(log_prob: Tensor, advantage: Tensor) -> Tensor:
    return AdvantageActorCritic.policy_loss(stand_in(), log_prob, advantage)


def _records(counts: Tensor, lengths: Tensor | None = None) -> list[Any]:
    steps = [1] * len(counts) if lengths is None else lengths.tolist()
    return [stand_in(counts=row, length=n) for row, n in zip(counts.tolist(), steps, strict=True)]


def _neighbours(candidate: Tensor, elites: Tensor, niches: Any) -> list[bool]:
    one, *others = _records(torch.cat([candidate[None], elites]))
    near = rivals(one, others, "episode", niches)
    return [any(elite is rival for rival in near) for elite in others]


def _counts(*shape: int) -> Tensor:
    return torch.randint(4, shape) * ~flags(*shape).bool() * 1.0


EXERCISES = {
    "mean_of_living": Exercise(
        lambda n: {"loss": numbers(n + 1), "alive": _mostly(n)},
        _living_mean,
        {
            "Divide by the number of the living.": (
                lambda loss, alive: _living_mean(loss * alive, alive | True)
            ),
            "It counts the dead too.": lambda loss, alive: _living_mean(loss, alive | True),
        },
    ),
    "standardised_advantages": Exercise(
        lambda n: {"advantage": torch.randn(n + 1).round(decimals=3), "alive": _mostly(n)},
        standardise,
        {"The dead shift its mean and spread.": lambda x, alive: standardise(x, alive | True)},
    ),
    "legal_chances": Exercise(
        lambda n: {"logits": numbers(n + 1), "legal": _mostly(n)},
        lambda logits, legal: _policy(logits, legal).factors[0].exp(),
        {
            "They have to add up to 1 again.": lambda logits, legal: logits.softmax(0) * legal,
            "A logit of 0 still has a chance.": lambda logits, legal: (logits * legal).softmax(0),
        },
    ),
    "legal_entropy": Exercise(
        lambda n: {"logits": numbers(n + 1), "legal": _mostly(n)},
        lambda logits, legal: _policy(logits, legal).entropy(),
        {
            "To a computer, 0 times minus infinity is not a number.": (
                lambda logits, legal: _policy(logits, legal).entropy() if legal.all() else np.nan
            )
        },
    ),
    "stag_slope": Exercise(
        lambda n: {"partner": torch.rand(n).round(decimals=1), "gored": -float(n)},
        lambda partner, gored: slope(partner.numpy(), [4, gored, 3, 1]),
        {
            "Hunting the stag more also means hunting the hare less.": (
                lambda partner, gored: slope(partner.numpy(), [4, gored, 0, 0])
            )
        },
    ),
    "chance_with_restarts": Exercise(
        lambda n: {"gored": -float(torch.randint(1, 9, ())), "restarts": 5 * n},
        lambda gored, restarts: 1 - (1 - chance_of_stag([4, gored, 3, 1])) ** restarts,
        {
            "Chances do not add. What is the chance that every restart fails?": (
                lambda gored, restarts: restarts * chance_of_stag([4, gored, 3, 1])
            )
        },
    ),
    "away_from_solved": Exercise(
        lambda n: {"start": torch.rand(2) / 2, "solved": torch.rand(n, 2) / 2},
        _away,
        {
            "Near starts should push harder than far ones.": (
                lambda start, solved: _away(start, solved.mean(0, keepdim=True))
            )
        },
    ),
    "loneliest_start": Exercise(
        lambda n: {"starts": torch.rand(n + 5, 2).round(decimals=3)},
        _loneliest,
        {
            "That is the one furthest from their middle.": lambda x: x[
                (x - x.mean(0)).norm(dim=1).argmax()
            ]
        },
    ),
    "policy_gradient_loss": Exercise(
        lambda n: {"log_prob": -positive(n), "advantage": numbers(n)},
        _policy_loss,
        {
            "Descending on this makes good actions less likely.": (
                lambda log_prob, advantage: _policy_loss(log_prob, -advantage)
            )
        },
    ),
    "rarity_reward": Exercise(
        lambda n: {"events": _counts(3), "recent": _counts(n, 3)},
        _rarity,
        {
            "What is usual is a mean over the episodes, not their sum.": (
                lambda events, recent: _rarity(events, recent.sum(0, keepdim=True))
            )
        },
    ),
    "neighbours": Exercise(
        lambda n: {"candidate": torch.rand(2), "elites": torch.rand(n, 2), "niches": 2},
        _neighbours,
        {"A neighbour is within half a niche.": lambda b, elites, n: _neighbours(b, elites, n / 2)},
    ),
    "behaviour_per_step": Exercise(
        lambda n: {"counts": _counts(n, n), "lengths": torch.randint(1, 9, (n,))},
        lambda counts, lengths: behaviours(_records(counts, lengths), "step"),
        {"It divides each event by a length, and not each elite.": torch.div},
    ),
}
