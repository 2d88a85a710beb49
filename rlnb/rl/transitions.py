"""Replay for methods that learn values: an action, the rewards after it, and where they led."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rlnb.envs.observations import LEGAL, VECTOR
from rlnb.envs.spaces import Spec
from rlnb.rl.frames import Frames, stack_depths
from rlnb.rl.replay import Replay
from rlnb.rl.rollouts import Transition
from rlnb.rl.storage import Rows
from rlnb.runs.errors import BadInput


class TransitionReplay:
    """Holds one agent's newest `capacity` observations, each once; and of a stack, each frame once.

    A row has an observation, the `action` that led to it, the `reward` on arriving, and the flags
    `first` and `terminal`.
    """

    def __init__(self, spec: Spec, capacity: int, device: torch.device | str = "cpu"):
        self.rows, self.device = Replay(capacity), device
        self.keys = [*spec.images, *[VECTOR] * bool(spec.vector_size), *[LEGAL] * spec.masked]
        self.frames = {key: Frames(depth) for key, depth in stack_depths(spec).items()}

    def __len__(self) -> int:
        return len(self.rows)

    def add(self, played: Sequence[Transition]) -> None:
        """Consecutive decisions from `Collector.play`."""
        first, arrivals = np.stack([each.first for each in played]), _arrivals(played)
        for stream in range(first.shape[1]):
            rows = {name: column[:, stream] for name, column in arrivals.items()}
            is_new = stream >= self.rows.streams
            first[0, stream] |= is_new
            for t in np.flatnonzero(first[:, stream])[::-1]:  # an episode's start is a row too
                start = {key: played[t].obs[key][stream, 0] for key in self.keys} | {"first": True}
                rows = {k: np.insert(v, t, start.get(k, 0), axis=0) for k, v in rows.items()}
            for key, frames in self.frames.items():
                newest = None if is_new else self.rows.column(key, stream, -1)
                rows[key] = frames.put(rows[key], newest)
            self.rows.extend(stream, rows)
        for key, frames in self.frames.items():
            frames.forget_before(int(self.rows.column(key, np.arange(self.rows.streams), 0).min()))

    def sample(self, batch: int, discount: float, n_step: int = 1) -> dict[str, Any]:
        """`obs` and `next_obs` are dicts of tensors [B, ...], and `action` is [B, width].

        `reward` [B] is the discounted sum of `n_step` rewards, or of fewer at an episode's end.
        `discount` [B] is what the value of `next_obs` counts for: 0 only if the task ended there.
        """
        column, lengths = self.rows.column, self._lengths()
        stream, start = self._draw(batch, lengths)
        ahead = start + 1 + np.arange(n_step)[:, None]  # [n_step, B]
        same_episode = (ahead < lengths[stream]) & ~column("first", stream, ahead)
        counts = np.logical_and.accumulate(same_episode)
        weights, steps = counts * discount ** np.arange(n_step)[:, None], counts.sum(0)
        reward = (weights * column("reward", stream, ahead)).sum(0)
        goes_on = ~column("terminal", stream, start + steps)
        return {
            "obs": self._observations(stream, start),
            "action": self._tensor(column("action", stream, start + 1)),
            "reward": self._tensor(reward.astype(np.float32)),
            "discount": self._tensor((goes_on * discount**steps).astype(np.float32)),
            "next_obs": self._observations(stream, start + steps),
        }

    def _lengths(self) -> np.ndarray:
        return np.array([self.rows.length_of(stream) for stream in range(self.rows.streams)])

    def _draw(self, batch: int, lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The streams and positions of rows in which an action was taken, all equally likely."""
        if not (lengths > 1).any():
            raise BadInput("This replay has no transition yet. Add some, or raise its capacity.")
        stream, start = self.rows.draw(batch, 2)
        while True:  # an episode's last row has no action, so it is drawn again
            is_last = self.rows.column("first", stream, start + 1) | (lengths[stream] < 2)
            if not is_last.any():
                return stream, start
            stream[is_last], start[is_last] = self.rows.draw(int(is_last.sum()), 2)

    def _observations(self, stream: np.ndarray, position: np.ndarray) -> dict[str, Tensor]:
        arrays = {key: self.rows.column(key, stream, position) for key in self.keys}
        arrays |= {key: frames.get(arrays[key]) for key, frames in self.frames.items()}
        return {key: self._tensor(array) for key, array in arrays.items()}

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self.device)

    def state_dict(self) -> dict[str, Any]:
        frames = [frames.state_dict() for frames in self.frames.values()]
        return {"rows": self.rows.state_dict(), "frames": frames}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.rows.load_state_dict(state["rows"])
        for frames, stored in zip(self.frames.values(), state["frames"], strict=True):
            frames.load_state_dict(stored)


def _arrivals(played: Sequence[Transition]) -> Rows:
    """The rows [T, envs, ...] that the actions led to."""
    steps = [each.step for each in played]
    seen = {key: np.array([s.final_obs[key] for s in steps])[:, :, 0] for key in steps[0].final_obs}
    terminal = np.array([step.terminated for step in steps], bool)[:, :, 0]
    return seen | {
        "action": np.array([each.actions for each in played]).reshape(*terminal.shape, -1),
        "reward": np.array([step.reward for step in steps], np.float32)[:, :, 0],
        "first": np.zeros_like(terminal),
        "terminal": terminal,
    }
