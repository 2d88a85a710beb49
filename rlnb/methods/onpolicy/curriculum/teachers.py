"""What a curriculum is: a teacher that sets rounds of starts, and hears how each one went."""

from typing import Any, ClassVar

import numpy as np

from rlnb.envs.base import BatchedEnv, Step
from rlnb.envs.observations import Observation
from rlnb.envs.starts import Starts
from rlnb.envs.wrappers import Wrapper
from rlnb.runs.errors import BadInput, RunFailed


class Teacher:
    """Sets starts uniformly. It sees them as arrays [count, D], scaled to lie in [-1, 1].

    Its arrays, and whatever it has with a `state_dict`, are checkpointed.
    """

    renamed: ClassVar[dict[str, str]] = {}  # attributes, by their names in earlier checkpoints

    def __init__(self, easy: np.ndarray, settings: Any, random: np.random.Generator):
        self.easy, self.settings, self.random = easy, settings, random

    def propose(self, count: int) -> np.ndarray:
        return self.random.uniform(-1, 1, (count, self.easy.shape[1]))

    def learn(self, starts: np.ndarray, success: np.ndarray) -> None:
        """`success` [count] is the share of each start's episodes that succeeded."""

    def sample(self, rows: np.ndarray, count: int) -> np.ndarray:
        return rows[self.random.choice(len(rows), count, replace=count > len(rows))]

    def state_dict(self) -> dict[str, Any]:
        parts = vars(self).items()
        arrays = {name: part for name, part in parts if isinstance(part, np.ndarray)}
        return arrays | {k: v.state_dict() for k, v in parts if hasattr(v, "state_dict")}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for name, stored in state.items():
            if isinstance(stored, np.ndarray):
                setattr(self, name, stored)
            else:
                getattr(self, self.renamed.get(name, name)).load_state_dict(stored)


def apart(these: np.ndarray, those: np.ndarray) -> np.ndarray:
    """Distances [these, those]."""
    squares = np.square(these).sum(1)[:, None] + np.square(those).sum(1) - 2 * these @ those.T
    return np.sqrt(squares.clip(0))


def starts_of(env: BatchedEnv, workers: int) -> Starts:
    if workers:
        raise BadInput("A curriculum steps its environments itself. Leave workers at 0.")
    if not isinstance(env.starts, Starts):
        raise BadInput(
            "This task cannot be started from a given state. Use mpe:sparse_spread, boxes:lock or "
            "boxes:blueprint, or give yours an attribute starts = rlnb.Starts(low, high, easy) and "
            "let it take reset(options={'start': vector})."
        )
    low, high = np.asarray(env.starts.low, float), np.asarray(env.starts.high, float)
    if low.ndim != 1 or low.shape != high.shape or not np.all((low < high) & (high - low < np.inf)):
        raise BadInput("The task's starts need finite vectors low and high, with low below high.")
    if (shape := np.shape(env.starts.easy(2, np.random.default_rng(0)))) != (2, len(low)):
        raise BadInput(f"The task's easy(2, random) gave the shape {shape}, not {(2, len(low))}.")
    return env.starts


class Taught(Wrapper):
    """Episodes take the round's starts in turn, and the first `tries` from each start count.

    The round waits for all of those. Counting the first to finish would favour short episodes,
    which are the successes wherever success ends one.
    """

    starts: Starts
    kept = ("round", "wins", "played", "playing", "turn")

    def __init__(self, env: BatchedEnv, kind: type[Teacher], settings: Any):
        super().__init__(env)
        self.starts, self.settings = starts_of(env, settings.workers), settings
        self.random = np.random.default_rng([env.seed, 1])
        low, high = np.asarray(self.starts.low, float), np.asarray(self.starts.high, float)
        self.middle, self.half = (high + low) / 2, (high - low) / 2
        easy = self.starts.legal(np.asarray(self.starts.easy(1000, self.random)), self.random)
        self.teacher = kind((easy - self.middle) / self.half, settings, self.random)
        self.round = easy[:0]  # as the teacher sees starts
        self.wins, self.played = np.zeros((2, settings.round_starts))
        self.playing = np.full(env.count, -1)  # which start of this round, if the episode counts
        self.turn, self.episodes = 0, settings.round_starts * settings.tries
        self.ended: list[tuple[np.ndarray, np.ndarray]] = []  # rounds, until the method takes them

    def _begin(self, worlds: np.ndarray) -> Observation:
        if not len(self.round):
            self.round = self.teacher.propose(len(self.wins)).clip(-1, 1)
        turns = self.turn + np.arange(len(worlds))
        self.turn += len(worlds)
        self.playing[worlds] = np.where(turns < self.episodes, turns % len(self.round), -1)
        chosen = self.middle + self.half * self.round[turns % len(self.round)]
        return self.env.start(worlds, self.starts.legal(chosen, self.random))

    def reset(self) -> Observation:
        self._start_counting()  # any open episodes are lost, and the round cannot wait for them
        return self._begin(np.arange(self.count))

    def _start_counting(self) -> None:
        self.turn, self.wins[:], self.played[:], self.playing[:] = 0, 0, 0, -1

    def step(self, actions: np.ndarray) -> Step:
        step = self.env.step(actions)
        for episode in step.episodes:
            if "success_rate" not in episode.measures:
                raise RunFailed("a curriculum needs info['is_success'] at the end of each episode")
            if (index := self.playing[episode.env]) >= 0:
                self.wins[index] += episode.measures["success_rate"]
                self.played[index] += 1
        self.playing[step.ended] = -1
        if self.turn >= self.episodes and (self.playing < 0).all():
            self._end_round()
        if len(ended := np.flatnonzero(step.ended)):
            step.obs = self._begin(ended)
        return step

    def _end_round(self) -> None:
        tried = self.played > 0
        if tried.any():  # a task may discard episodes
            starts, success = self.round[tried], self.wins[tried] / self.played[tried]
            self.teacher.learn(starts, success)
            self.ended.append((starts, success))
        self.round = self.round[:0]
        self._start_counting()

    def state_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.kept} | {
            "env": self.env.state_dict(),
            "teacher": self.teacher.state_dict(),
            "random": self.random.bit_generator.state,
        }

    def load_state_dict(self, state: dict[str, Any]) -> bool | None:
        vars(self).update({name: state[name] for name in self.kept})
        self.teacher.load_state_dict(state["teacher"])
        self.random.bit_generator.state = state["random"]
        return self.env.load_state_dict(state["env"])
