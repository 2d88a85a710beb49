"""Returns: what a state is worth, from the rewards and values that follow it."""

import torch
from torch import Tensor


def lambda_return(reward: Tensor, next_value: Tensor, discount: Tensor, lam: float) -> Tensor:
    """G_t = r_t + γ_t [(1 − λ) v_t + λ G_{t+1}], ending in the last value.

    All tensors, and the result, are [T, ...]. Row t holds the reward of action t, and the value
    and the discount of the state that it led to.
    """
    one_step = (reward + discount * (1 - lam) * next_value).unbind()
    trace = (discount * lam).unbind()
    future, returns = next_value[-1], []
    for t in reversed(range(len(reward))):
        future = torch.addcmul(one_step[t], trace[t], future)  # one_step + trace * future
        returns.append(future)
    return torch.stack(returns[::-1])


def advantages(
    reward: Tensor,
    value: Tensor,
    next_value: Tensor,
    terminated: Tensor,
    ended: Tensor,
    discount: float,
    lam: float,
) -> Tensor:
    """Generalised advantage estimation: A_t = δ_t + γλ A_{t+1}, within one episode.

    These are equations 11 and 12 of the PPO paper.

    All tensors, and the result, are [T, ...]. `next_value` scores the observation that action t
    led to, before any reset. So a time limit (`ended`, but not `terminated`) keeps its value.
    """
    td_error = (reward + discount * ~terminated * next_value - value).unbind()  # δ
    trace = (discount * lam * ~ended).unbind()
    advantage, found = torch.zeros_like(value[0]), []
    for t in reversed(range(len(reward))):
        advantage = torch.addcmul(td_error[t], trace[t], advantage)  # td_error + trace * advantage
        found.append(advantage)
    return torch.stack(found[::-1])
