"""One outside environment, with the actions that rebuild its open episode from its seed."""

import zlib
from collections.abc import Mapping
from contextlib import suppress
from numbers import Real
from typing import Any

import numpy as np

from rlnb.envs.base import Episode
from rlnb.envs.layers import Tally, actions_of, layers
from rlnb.envs.observations import MASK, Observation
from rlnb.envs.reading import INFO_MASK, Reading
from rlnb.envs.spaces import Spec
from rlnb.runs.errors import RunFailed

Outcome = tuple[list[float], list[bool], list[bool], int]  # rewards, terminated, truncated, steps
_RATES = {"is_success": "success_rate"} | {n: n for n in ("success_rate", "win_rate", "cover_rate")}


def numbers_in(info: Mapping[Any, Any]) -> dict[str, float]:
    return {
        _RATES.get(name, f"info/{name}"): float(value)
        for name, value in info.items()
        if name != "env_steps" and isinstance(value, Real | np.bool_) and np.isfinite(float(value))
    }


def event_names(env: Any) -> list[str]:
    return list(map(str, getattr(env, "metadata", {}).get("events", ())))


def _counts(info: Mapping[str, Any], names: list[str]) -> list[float]:
    counts = info.get("events", {}) if names else {}
    if not isinstance(counts, Mapping) or any(name not in names for name in counts):
        raise RunFailed(f"info['events'] is {counts!r}, not a dict of counts of {', '.join(names)}")
    return [counts.get(name, 0) for name in names]


def episode_seed(seed: int, index: int, episode: int) -> int:
    """It keeps the parity of the batch's seed: even for training, odd for evaluation."""
    drawn = np.random.SeedSequence([seed, index, episode]).generate_state(1)
    return int(drawn[0]) // 4 * 2 + seed % 2


def mask_in(info: Mapping[str, Any] | None, spec: Spec, strict: bool = True) -> Any:
    """The mask that `info` holds, if that is where the task gives it."""
    mask = info.get(MASK) if info else None
    if mask is None or (spec.mask and spec.mask.kind != "info") or INFO_MASK in spec.left_out:
        return None
    if not spec.mask and strict:
        raise RunFailed(
            f"info has an {MASK} now, but had none after the first reset. Give it there too, or "
            f"set read_as = {{{INFO_MASK}: mask}}"
        )
    return mask


class Slot:
    """A Gymnasium environment. `raw`, `info` and `events` are what its last step led to.

    A wrapper for training may end an episode where the task plays on, as on losing a life. The
    `actions` then go back to the task's own start, and `breaks` says where those endings lie.
    """

    spec: Spec

    def __init__(self, env: Any, index: int, seed: int, reading: Reading):
        self.env, self.index, self.seed, self.reading = env, index, seed, reading
        self.strict = reading.release > 1  # release 1 never looked for masks in `info`
        self.episode, self.looked_ahead = -1, False
        self.actions: list[np.ndarray] = []
        self.breaks: list[int] = []
        self.raw: Any = None
        self.info: Any = {}
        self.start: np.ndarray | None = None
        self.true = next((layer for layer in layers(env) if isinstance(layer, Tally)), None)
        asked = (getattr(layer, "action_masks", None) for layer in layers(env))
        self.ask_mask = next(filter(callable, asked), None)  # as sb3-contrib has tasks give it

    def look_ahead(self) -> None:
        """Begin the first episode early: only its `info` says whether there are masks."""
        with suppress(Exception):  # the run meets the fault again, and reports it
            self._begin(0, None)
            self.looked_ahead = True

    def read_spec(self) -> Spec:
        env, mask = self.env, self.info.get(MASK) is not None or bool(self.ask_mask)
        names = {"events": event_names(env), "action_names": list(env.metadata.get("actions", ()))}
        actions = actions_of(env) if self.strict else env.action_space
        return Spec.from_spaces(env.observation_space, actions, self.reading, mask, **names)

    def observe(self) -> Observation:
        return self.spec.observe(self.raw, mask_in(self.info, self.spec, self.strict))

    def _begin(self, episode: int, start: np.ndarray | None) -> None:
        options = {} if start is None else {"options": {"start": start.copy()}}
        seed = episode_seed(self.seed, self.index, episode)
        self.raw, info = self.env.reset(seed=seed, **options)[:2]
        self.info = self._with_mask(info or {})

    def _with_mask(self, info: Any) -> Any:
        return {MASK: self.ask_mask()} | info if self.ask_mask else info

    def reset(self, start: np.ndarray | None = None) -> None:
        self.episode, restarts = self.episode + 1, self.true and self.true.restarts
        if self.looked_ahead and self.episode == 0 and start is None:
            restarts = None
        else:
            self._begin(self.episode, start)
        self.looked_ahead = False
        if self.true and self.true.restarts == restarts:
            self.breaks.append(len(self.actions))
            return
        self.start, self.actions, self.breaks = start, [], []
        self.scores, self.length = [0.0] * len(self.spec.agents), 0
        self.counts = np.zeros(len(self.spec.events))

    def step(self, actions: np.ndarray, translated: Any) -> Outcome:
        """The method's `actions` are kept, and the environment gets them `translated`."""
        outcome = self.advance(translated)
        for agent, reward in enumerate(outcome[0]):
            if not abs(reward) < 3e38:  # as float32
                raise RunFailed(f"the environment gave a non-finite reward ({reward})")
            self.scores[agent] += reward
        if self.spec.events:
            self.events = [_counts(info, self.spec.events) for info in self.latest_infos]
            for counts in filter(any, self.events):
                self.counts += counts
        self.actions.append(actions)
        self.length += outcome[3]
        return outcome

    def advance(self, action: Any) -> Outcome:
        self.raw, reward, terminated, truncated, info = self.env.step(action)
        self.info = self._with_mask(info)
        self.latest_infos, cut_short = [info], bool(truncated and not terminated)
        return [float(reward)], [bool(terminated)], [cut_short], info["env_steps"]

    def record(self) -> Episode:
        score = self.true.score if self.true else self.scores[0]
        pairs = zip(self.spec.events, self.counts.tolist(), strict=True)
        events = {f"events/{name}": count for name, count in pairs}
        return Episode(self.index, score, self.length, numbers_in(self.info) | events)

    def checksum(self) -> int:
        arrays = self.observe().values() if self.episode >= 0 else ()
        return zlib.crc32(b"".join(array.tobytes() for array in arrays))

    def state(self) -> dict[str, Any]:
        way = {"episode": self.episode, "start": self.start, "actions": np.array(self.actions)}
        return way | {"breaks": list(self.breaks), "obs": self.checksum()}

    def restore(self, state: dict[str, Any]) -> bool:
        self.episode, breaks = state["episode"], state.get("breaks", [])
        if self.episode < 0:
            return True
        self.episode -= 1 + len(breaks)
        self.reset(state["start"])
        for taken, action in enumerate(state["actions"], 1):
            ended = np.any(self.step(action, self.spec.act(action))[1:3], 0).all()
            if ended != (taken in breaks):
                return False
            if ended:
                self.reset()
        return self.checksum() == state["obs"]
