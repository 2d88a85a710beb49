"""Exercises of the chapters on world models."""

import torch
from torch import Tensor

from rlnb.exercises.exercise import Exercise, numbers, positive, share, stand_in
from rlnb.methods.worldmodel.actor_pool import Pool
from rlnb.methods.worldmodel.agent import Dream
from rlnb.methods.worldmodel.implicit import SimNorm
from rlnb.methods.worldmodel.model import WorldModel
from rlnb.methods.worldmodel.plan2explore import Plan2Explore
from rlnb.methods.worldmodel.tdmpc2 import TDMPC2
from rlnb.rl.distributions import Gaussian, kl
from rlnb.rl.planners import cross_entropy
from rlnb.rl.returns import lambda_return
from rlnb.rl.scalars import PercentileRange, TwoHot, symexp


def _lambda(reward: Tensor, next_value: Tensor, gamma: float, lam: float) -> Tensor:
    return lambda_return(reward, next_value, torch.full_like(reward, gamma), lam)


def _kl(q_mean: Tensor, q_std: Tensor, p_mean: Tensor, p_std: Tensor) -> Tensor:
    return kl(Gaussian(q_mean, q_std), Gaussian(p_mean, p_std))


def _elite_mean(plans: Tensor, scores: Tensor, count: int) -> Tensor:
    rounds = cross_entropy(lambda _: scores[None], plans.T[:, None, :, None], 1, count)
    return next(rounds).mean.flatten()


def _plan_return(reward: Tensor, goes_on: Tensor) -> Tensor:
    model = stand_in(rssm=stand_in(imagine=lambda z, _: z))
    model.reward, model.continuation = lambda _: reward, lambda _: goes_on
    return WorldModel.predicted_return(model, torch.zeros(1, 1), torch.zeros(1, 1, 1, 1))


def _held(wanted: Tensor, member: int) -> Tensor:
    pool, actions = stand_in(size=member), [wanted[0]]
    for t, action in enumerate(wanted[1:], 1):
        decides = Pool.decides(pool, t, torch.zeros(member, 1, 1))[-1]
        actions.append(action if decides else actions[-1])
    return torch.stack(actions)


def _entropy(log_prob: Tensor, decided: Tensor) -> Tensor:
    return Dream.entropy(stand_in(log_prob=lambda: decided * log_prob, decided=decided))[0]


def _disagreement(guesses: Tensor) -> Tensor:
    return Plan2Explore.disagreement(stand_in(predictions=lambda *_: guesses), guesses, guesses)


def _curiosity(z: Tensor, action: Tensor) -> Tensor:
    explorer = stand_in({"curiosity": 1}, disagreement=lambda z, action: (z * action).abs())
    return Plan2Explore.curiosity_reward(explorer, z, action)


def _two_hot(value: Tensor, bins: int, reach: float) -> Tensor:
    return TwoHot(bins, reach).target(value)


def _advantages(returns: Tensor, value: Tensor) -> Tensor:
    return (returns - value) / PercentileRange(rate=1).update(returns)


def _simnorm(x: Tensor) -> Tensor:
    return SimNorm(len(x))(x.flatten()).view_as(x)


def _planned(reward: Tensor, final_value: Tensor, gamma: float) -> Tensor:
    model = stand_in(next=lambda z, _: z, reward_logits=lambda *_: reward)
    model.scalar, model.continuation = stand_in(mean=torch.clone), lambda _: torch.ones_like(reward)
    planner = stand_in({"discount": gamma}, model=model, final_value=lambda _: final_value)
    return TDMPC2.plan_return(planner, torch.zeros(1, 1), torch.zeros(len(reward), 1, 1, 1))


EXERCISES = {
    "two_hot": Exercise(
        lambda n: {"value": 3 * numbers(1)[0], "bins": 2 * n + 1, "reach": 3.0},
        _two_hot,
        {
            "The bins lie evenly in symlog, so take that of the value first.": (
                lambda value, bins, reach: _two_hot(symexp(value), bins, reach)
            )
        },
    ),
    "scaled_advantages": Exercise(
        lambda n: {"returns": numbers(n), "value": numbers(n)},
        _advantages,
        {
            "A small range is mostly noise, which this blows up.": (
                lambda returns, value: (returns - value) / (returns.max() - returns.min())
            )
        },
    ),
    "simnorm": Exercise(
        lambda n: {"x": numbers(n + 1, 2)},
        _simnorm,
        {"Each column should add up to 1, not each row.": lambda x: x.softmax(1)},
    ),
    "planned_return": Exercise(
        lambda n: {"reward": numbers(n), "final_value": numbers(1)[0], "gamma": share()},
        _planned,
        {
            "The value comes H steps later, and is discounted for each of them.": (
                lambda reward, value, gamma: _planned(reward, 0 * value, gamma) + value
            )
        },
    ),
    "lambda_return": Exercise(
        lambda n: {"reward": numbers(n), "next_value": numbers(n), "gamma": share(), "lam": 0.8},
        _lambda,
        {
            "λ weighs the later return, and 1 − λ the critic.": (
                lambda r, v, gamma, lam: _lambda(r, v, gamma, 1 - lam)
            ),
            "It never looks past one step.": lambda r, v, gamma, lam: _lambda(r, v, gamma, 0),
            "After the last step, the critic stands for all the rest.": (
                lambda r, v, g, lam: _lambda(r, torch.cat([v[:-1], (1 - lam) * v[-1:]]), g, lam)
            ),
        },
    ),
    "gaussian_kl": Exercise(
        lambda n: {
            "q_mean": numbers(n),
            "q_std": positive(n),
            "p_mean": numbers(n),
            "p_std": positive(n),
        },
        _kl,
        {
            "That is KL(p ‖ q). The order matters.": lambda a, b, c, d: _kl(c, d, a, b),
            "Add the entries' divergences up.": lambda a, b, c, d: _kl(a, b, c, d) / len(a),
        },
    ),
    "elite_mean": Exercise(
        lambda n: {
            "plans": numbers(n + 2, 2).clamp(-1, 1),
            "scores": torch.randperm(n + 2).float(),
            "count": 2,
        },
        _elite_mean,
        {"Those are the worst plans.": lambda plans, scores, n: _elite_mean(plans, -scores, n)},
    ),
    "plan_return": Exercise(
        lambda n: {"reward": numbers(n), "goes_on": torch.rand(n).round(decimals=1)},
        _plan_return,
        {
            "To earn a reward, the episode has to outlast every step before it.": (
                lambda reward, goes_on: _plan_return(reward * goes_on, 1 + 0 * goes_on)
            )
        },
    ),
    "held_actions": Exercise(
        lambda n: {"wanted": numbers(n + 2), "member": int(torch.randint(1, 4, ()))},
        _held,
        {"Members count from 1.": lambda wanted, member: _held(wanted, member + 1)},
    ),
    "entropy_of_decisions": Exercise(
        lambda n: {
            "log_prob": numbers(n, 2),
            "decided": torch.arange(n)[:, None] % torch.tensor([2, 3]) == 0,
        },
        _entropy,
        {
            "Where an action was only held, the actor chose nothing.": (
                lambda log_prob, decided: _entropy(log_prob, decided | True)
            ),
            "Divide by the number of decisions, not of steps.": (
                lambda log_prob, decided: _entropy(log_prob * decided, decided | True)
            ),
        },
    ),
    "disagreement": Exercise(
        lambda n: {"guesses": numbers(n, 2)},
        _disagreement,
        {
            "The spread is across the members, for each entry.": lambda x: _disagreement(x.T),
            "Divide by K, where torch's std divides by K − 1.": (
                lambda x: _disagreement(x) * (len(x) / (len(x) - 1)) ** 0.5
            ),
        },
    ),
    "curiosity_rewards": Exercise(
        lambda n: {"z": numbers(n + 1), "action": numbers(n)},
        _curiosity,
        {
            "The ensemble is asked about an action in the state where it is taken.": (
                lambda z, action: _curiosity(z.roll(-1), action)
            )
        },
    ),
}
