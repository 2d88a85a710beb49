"""One outside environment, with the actions that rebuild its open episode from its seed."""

import zlib
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from rlnb.envs.base import Episode
from rlnb.envs.observations import ALIVE, STATE, Observation
from rlnb.envs.spaces import Spec, Team
from rlnb.runs.errors import RunFailed

Outcome = tuple[list[float], list[bool], list[bool], int]  # rewards, terminated, truncated, steps
_RATES = {"is_success": "success_rate"} | {n: n for n in ("success_rate", "win_rate", "cover_rate")}


def _numbers(info: Mapping[Any, Any]) -> dict[str, float]:
    return {
        _RATES.get(name, f"info/{name}"): float(value)
        for name, value in info.items()
        if name != "env_steps" and isinstance(value, Real | np.bool_) and np.isfinite(float(value))
    }


def _event_names(env: Any) -> list[str]:
    return list(map(str, getattr(env, "metadata", {}).get("events", ())))


def _counts(info: Mapping[str, Any], names: list[str]) -> list[float]:
    counts = info.get("events", {}) if names else {}
    if not isinstance(counts, Mapping) or any(name not in names for name in counts):
        raise RunFailed(f"info['events'] is {counts!r}, not a dict of counts of {', '.join(names)}")
    return [counts.get(name, 0) for name in names]


class Slot:
    """A Gymnasium environment. `raw` and `events` are what its last step led to."""

    def __init__(self, env: Any, spec: Spec, index: int, seed: int):
        self.env, self.spec, self.index, self.seed = env, spec, index, seed
        self.episode = -1
        self.actions: list[np.ndarray] = []
        self.raw: Any = None
        self.start: np.ndarray | None = None

    @staticmethod
    def spec_of(env: Any) -> Spec:
        names = {"events": _event_names(env), "action_names": list(env.metadata.get("actions", ()))}
        return Spec.from_spaces(env.observation_space, env.action_space, **names)

    def observe(self) -> Observation:
        return self.spec.observe(self.raw)

    def reset(self, start: np.ndarray | None = None) -> None:
        self.episode, self.start = self.episode + 1, start
        self.actions, self.scores, self.length = [], [0.0] * len(self.spec.agents), 0
        self.counts = np.zeros(len(self.spec.events))
        drawn = np.random.SeedSequence([self.seed, self.index, self.episode]).generate_state(1)
        # Episodes keep the parity of the batch's seed: even for training, odd for evaluation.
        seed = int(drawn[0]) // 4 * 2 + self.seed % 2
        options = {} if start is None else {"options": {"start": start.copy()}}
        self.raw = self.env.reset(seed=seed, **options)[0]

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
        self.raw, reward, terminated, truncated, self.info = self.env.step(action)
        self.latest_infos, cut_short = [self.info], bool(truncated and not terminated)
        return [float(reward)], [bool(terminated)], [cut_short], self.info["env_steps"]

    def record(self) -> Episode:
        return Episode(self.index, self.scores[0], self.length, _numbers(self.info) | self.tally())

    def tally(self) -> dict[str, float]:
        pairs = zip(self.spec.events, (self.counts / len(self.scores)).tolist(), strict=True)
        return {f"events/{name}": count for name, count in pairs}

    def checksum(self) -> int:
        arrays = self.observe().values() if self.episode >= 0 else ()
        return zlib.crc32(b"".join(array.tobytes() for array in arrays))

    def state(self) -> dict[str, Any]:
        way = {"episode": self.episode, "start": self.start, "actions": np.array(self.actions)}
        return way | {"obs": self.checksum()}

    def restore(self, state: dict[str, Any]) -> bool:
        self.episode = state["episode"]
        if self.episode < 0:
            return True
        self.episode -= 1
        self.reset(state["start"])
        outcomes = (self.step(action, self.spec.act(action)) for action in state["actions"])
        ended = any(np.any(outcome[1:3], 0).all() for outcome in outcomes)
        return not ended and self.checksum() == state["obs"]


class TeamSlot(Slot):
    """A PettingZoo parallel environment, whose agents may come and go."""

    spec: Team

    def __init__(self, env: Any, spec: Spec, index: int, seed: int, time_limit: int):
        super().__init__(env, spec, index, seed)
        self.names, self.time_limit = list(env.possible_agents), time_limit

    @staticmethod
    def spec_of(env: Any) -> Spec:
        central = getattr(env, "metadata", {}).get("critic_sees_state")
        return Team.of(
            {
                str(name): Spec.from_spaces(
                    env.observation_space(name), env.action_space(name), events=_event_names(env)
                )
                for name in env.possible_agents
            },
            int(np.prod(env.state_space.shape)) if central else 0,
        )

    def reset(self, start: np.ndarray | None = None) -> None:
        self.infos: dict[Any, Any] = {}
        super().reset(start)

    def observe(self) -> Observation:
        obs = super().observe()
        obs[ALIVE] = np.array([name in self.env.agents for name in self.names])
        if self.spec.state_size:
            obs[STATE] = np.tile(
                np.ravel(self.env.state()).astype(np.float32), (len(self.names), 1)
            )
        return obs

    def advance(self, action: Any) -> Outcome:
        chosen = {agent: action[str(agent)] for agent in self.env.agents}
        self.raw, rewards, ends, cuts, infos = self.env.step(chosen)
        self.infos |= infos
        self.latest_infos = [infos.get(name, {}) for name in self.names]
        late = self.length + 1 >= self.time_limit
        gone = [name not in self.env.agents for name in self.names]
        truncated = [
            bool((late and not left) or (left and cuts.get(name) and not ends.get(name)))
            for name, left in zip(self.names, gone, strict=True)
        ]
        terminated = [left and not cut for left, cut in zip(gone, truncated, strict=True)]
        return [float(rewards.get(name, 0)) for name in self.names], terminated, truncated, 1

    def record(self) -> Episode:
        infos = [_numbers(self.infos.get(name, {})) for name in self.names]
        measures = {
            key: float(np.mean([info[key] for info in infos if key in info]))
            for key in dict.fromkeys(key for info in infos for key in info)
        }
        if len(self.spec.groups) > 1:
            for group, agents in self.spec.groups.items():
                measures[f"return/{group}"] = float(np.mean([self.scores[i] for i in agents]))
        return Episode(
            self.index, float(np.mean(self.scores)), self.length, measures | self.tally()
        )
