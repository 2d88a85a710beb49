"""Exercises of the chapters on action values."""

from functools import partial
from typing import Any

import torch
from torch import Tensor

from rlnb.exercises.exercise import Exercise, numbers, positive, share, stand_in
from rlnb.methods.offpolicy.dqn import DQN, QHead
from rlnb.methods.offpolicy.sac import SAC
from rlnb.rl.distributions import Gaussian, TanhNormal


def _same(x: Any) -> Any:
    return x


def _double(q: Tensor, target_q: Tensor) -> Tensor:
    def head(_: object) -> Tensor:
        return target_q

    dqn = stand_in({"double": True}, values=lambda _: q, target_q=head, target_encoder=_same)
    dqn.spec = stand_in(classes=[q.shape[1]])
    dqn.greedy = partial(DQN.greedy, dqn)
    dqn.q = stand_in(of=partial(QHead.of, stand_in(offsets=0)))
    return DQN.next_value(dqn, {})


def _duelling(value: Tensor, advantage: Tensor) -> Tensor:
    head = stand_in(duelling=True, classes=[advantage.shape[1]], layers=_same)
    return QHead.forward(head, torch.cat([value[:, None], advantage], 1))


def _squashed(mean: Tensor, std: Tensor, u: Tensor) -> Tensor:
    return TanhNormal.log_prob(stand_in(inner=Gaussian(mean, std)), u)


def _soft(q: Tensor, log_prob: Tensor, alpha: float) -> Tensor:
    parts = {"sample": lambda _: (None, log_prob), "target_critic": lambda *_: q}
    return SAC.soft_value(stand_in(None, encoder=_same, alpha=alpha, **parts), {})


EXERCISES = {
    "double_value": Exercise(
        lambda n: {"q": torch.rand(n, 3).round(decimals=4), "target_q": numbers(n, 3)},
        _double,
        {
            "The target network picks and values here. Let q pick.": lambda q, t: _double(t, t),
            "The two networks have swapped their jobs.": lambda q, t: _double(t, q),
        },
    ),
    "duelling_values": Exercise(
        lambda n: {"value": numbers(n), "advantage": numbers(n, 3)},
        _duelling,
        {
            "Take the mean advantage away.": lambda v, a: _duelling(v + a.mean(1), a),
            "The mean is over each state's own actions.": (
                lambda v, a: _duelling(v + a.mean(1) - a.mean(), a)
            ),
        },
    ),
    "squashed_log_prob": Exercise(
        lambda n: {"mean": numbers(n, 2), "std": positive(n, 2), "u": numbers(n, 2)},
        _squashed,
        {
            "That is the density of u. Squashing crowds the actions together.": (
                lambda mean, std, u: Gaussian(mean, std).log_prob(u)
            ),
            "The slope of tanh divides the density.": (
                lambda mean, std, u: 2 * Gaussian(mean, std).log_prob(u) - _squashed(mean, std, u)
            ),
        },
    ),
    "soft_value": Exercise(
        lambda n: {"q": numbers(2, n), "log_prob": numbers(n), "alpha": share()},
        _soft,
        {
            "An unlikely action should earn a bonus, and here it is fined.": (
                lambda q, log_prob, alpha: _soft(q, log_prob, -alpha)
            ),
            "It leaves the entropy out.": lambda q, log_prob, alpha: _soft(q, log_prob, 0),
        },
    ),
}
