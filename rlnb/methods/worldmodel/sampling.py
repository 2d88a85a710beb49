"""Which sequences of replay an iteration learns from."""

from collections.abc import Iterator

import numpy as np

from rlnb.methods.worldmodel.model import Batch
from rlnb.methods.worldmodel.settings import LatentSettings
from rlnb.rl.replay import Replay

RECENT = 1000  # decisions, over all environments


def draw(replay: Replay, s: LatentSettings) -> Iterator[Batch]:
    """A batch for each of `updates`."""
    if not (s.recent_share or s.rewarded_share):
        return (replay.sample(s.batch, s.sequence) for _ in range(s.updates))
    stream, start = replay.starts(s.sequence)
    picks = np.random.choice(len(start), (s.updates, s.batch), p=chances(replay, s, stream, start))
    return (replay.sequences(stream[pick], start[pick], s.sequence) for pick in picks)


def chances(replay: Replay, s: LatentSettings, stream: np.ndarray, start: np.ndarray) -> np.ndarray:
    """Of each sequence: a mixture of any, the newest, and those that are paid more than the least.

    The newest show the model the flaws that the actor has just found. The paid ones keep a rare
    reward from being lost among the rest; where rewards are luck, they make the model hopeful.
    """
    counts = np.bincount(stream)
    recent = (start >= counts[stream] - max(RECENT // s.envs, 1)) & (stream < s.envs)
    reward = replay.column("reward", stream, start + s.sequence // 2).astype(float)
    weights = np.ones(len(start)), recent, reward - reward.min()
    shares = max(1 - s.recent_share - s.rewarded_share, 0), s.recent_share, s.rewarded_share
    parts = [each if each.any() else weights[0] for each in weights]
    return np.array(shares) @ np.array([part / part.sum() for part in parts])
