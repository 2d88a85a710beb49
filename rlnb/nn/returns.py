"""Returns: what a state is worth, from the rewards and values that follow it."""

import torch
from torch import Tensor


def lambda_return(reward: Tensor, next_value: Tensor, discount: Tensor, lam: float) -> Tensor:
    """G_t = r_t + γ_t [(1 − λ) v_t + λ G_{t+1}], ending in the last value.

    All tensors, and the result, are [T, ...]. Row t holds the reward of action t, and the value
    and the discount of the state that it led to.
    """
    own = (reward + discount * (1 - lam) * next_value).unbind()
    carried = (discount * lam).unbind()
    future, rows = next_value[-1], []
    for t in reversed(range(len(reward))):
        future = torch.addcmul(own[t], carried[t], future)
        rows.append(future)
    return torch.stack(rows[::-1])
