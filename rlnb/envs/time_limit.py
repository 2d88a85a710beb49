"""`time_limit` for a user's `BatchedEnv`, which has no way to restart just one of its worlds."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np

from rlnb.envs.base import BatchedEnv, Episode, Step
from rlnb.envs.observations import ALIVE, LEGAL, Observation
from rlnb.envs.wrappers import Wrapper


class TimeLimited(Wrapper):
    """If all worlds are late at once, the batch restarts. Otherwise a late world's place is taken
    by a `spare`, a batch of one, while the world itself idles on unseen."""

    def __init__(self, env: BatchedEnv, make: Callable[[int, int], BatchedEnv], limit: int):
        super().__init__(env)
        self.make, self.limit, self.starts = make, limit, env.starts
        self.spares: dict[int, BatchedEnv] = {}
        self.time = np.zeros(env.count, np.int64)
        self.returns = np.zeros((env.count, len(env.spec.agents)))
        self.took_part = np.zeros(self.returns.shape, bool)
        self.legal: np.ndarray | None = None  # in the batch's own worlds

    def __getattr__(self, name: str) -> Any:
        if name == "env":
            raise AttributeError(name)
        return getattr(self.env, name)

    def _spare(self, world: int) -> BatchedEnv:
        if world not in self.spares:
            drawn = np.random.SeedSequence([self.seed, world]).generate_state(1)
            self.spares[world] = self.make(1, int(drawn[0]) // 4 * 2 + self.seed % 2)
        return self.spares[world]

    def _begun(self, obs: Observation, worlds: Any) -> Observation:
        self.time[worlds], self.returns[worlds] = 0, 0
        self.took_part[worlds] = obs[ALIVE][worlds] if ALIVE in obs else True
        return obs

    def reset(self) -> Observation:
        while self.spares:
            self.spares.popitem()[1].close()
        obs = self.env.reset()
        self.legal = copy.copy(obs.get(LEGAL))
        return self._begun(obs, slice(None))

    def start(self, worlds: np.ndarray, starts: np.ndarray) -> Observation:
        """A world that can be started by itself needs no spare."""
        for world in set(worlds.tolist()) & self.spares.keys():
            self.spares.pop(world).close()
        obs = self.env.start(worlds, starts)
        self.legal = copy.copy(obs.get(LEGAL))
        return self._begun(obs, worlds)

    def step(self, actions: np.ndarray) -> Step:
        step = self._step_with_spares(actions) if self.spares else self.env.step(actions)
        if not self.spares:
            self.legal = copy.copy(step.obs.get(LEGAL))
        self.time += 1
        self.returns += step.reward
        self.took_part |= step.final_obs.get(ALIVE, True)
        ended = step.ended
        if len(late := np.flatnonzero((self.time >= self.limit) & ~ended)):
            step = self._cut(step, late)
        self._begun(step.obs, ended)
        return step

    def _cut(self, step: Step, late: np.ndarray) -> Step:
        self._before_restart()
        step = copy.deepcopy(step)
        step.obs, step.truncated = copy.deepcopy(step.obs), step.truncated.copy()
        step.truncated[late] = ~step.terminated[late]
        for world in late.tolist():
            score = self.returns[world, self.took_part[world]].mean()
            step.episodes.append(Episode(world, float(score), int(self.time[world])))
        if len(late) == self.count:
            step.obs = self.reset()
            return step
        for world in late.tolist():
            _overwrite(step.obs, self._spare(world).reset(), world)
        self._begun(step.obs, late)
        return step

    def _step_with_spares(self, actions: np.ndarray) -> Step:
        idle = actions.copy()
        if self.legal is not None:
            idle[list(self.spares)] = self._first_legal()[list(self.spares)]
        step = copy.deepcopy(self.env.step(idle))
        self.legal = copy.copy(step.obs.get(LEGAL))
        step.obs, step.truncated = copy.deepcopy(step.obs), step.truncated.copy()
        step.episodes = [episode for episode in step.episodes if episode.env not in self.spares]
        for world, spare in sorted(self.spares.items()):
            own = spare.step(actions[world : world + 1])
            _overwrite(step.obs, own.obs, world)
            _overwrite(step.final_obs, own.final_obs, world)
            for name in ("reward", "terminated", "truncated", "events"):
                if getattr(own, name) is not None:
                    getattr(step, name)[world] = getattr(own, name)[0]
            step.episodes += [Episode(world, e.score, e.length, e.measures) for e in own.episodes]
        return step

    def _first_legal(self) -> np.ndarray:
        assert self.legal is not None
        actions = self.spec.blank_actions(self.count)
        for index, agent in enumerate(self.spec.agents):
            factors = np.split(self.legal[:, index], np.cumsum(agent.classes), 1)[:-1]
            for factor, flags in enumerate(factors):
                actions[:, index, factor] = flags.argmax(1)
        return self.spec.for_step(actions)

    def state_dict(self) -> dict[str, Any]:
        spares = {str(world): spare.state_dict() for world, spare in self.spares.items()}
        own = {
            name: copy.copy(vars(self)[name]) for name in ("time", "returns", "took_part", "legal")
        }
        return {"batch": self.env.state_dict(), "spares": spares, "own": own}

    def load_state_dict(self, state: dict[str, Any]) -> bool:
        vars(self).update(copy.deepcopy(state["own"]))
        loaded = [self._spare(int(k)).load_state_dict(v) for k, v in state["spares"].items()]
        return False not in [self.env.load_state_dict(state["batch"]), *loaded]

    def render(self) -> np.ndarray:
        return self.spares.get(0, self.env).render()

    def close(self) -> None:
        for env in (*self.spares.values(), self.env):
            env.close()


def _overwrite(obs: Observation, one: Observation, world: int) -> None:
    for key, array in one.items():
        obs[key][world] = array[0]
