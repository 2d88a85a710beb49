"""Gymnasium and PettingZoo environments behind the batched interface."""

from collections import Counter
from collections.abc import Iterable
from contextlib import ExitStack, closing, suppress
from typing import Any, Protocol, SupportsFloat

import gymnasium as gym
import numpy as np

from rlnb.envs.adapters.slots import Outcome, Slot
from rlnb.envs.adapters.teams import TeamSlot
from rlnb.envs.base import BatchedEnv, CannotRender, Step, stack
from rlnb.envs.layers import number
from rlnb.envs.observations import MASK, VECTOR, Observation
from rlnb.envs.reading import Reading
from rlnb.runs.errors import describe

GymEnv = gym.Env[Any, Any]


class Factory(Protocol):
    reading: Reading
    source: Any

    def limit_of(self, env: Any) -> int:
        """The steps after which its episodes are cut short."""

    def __call__(self, draws: bool = True) -> Any:
        """A Gymnasium environment that keeps the time limit itself, or a PettingZoo one."""

    def parts(self) -> dict[str, str]:
        """Hashes of the code behind it."""


class ActionRepeat(gym.Wrapper[Any, Any, Any, Any]):
    """Hold each action and add up its rewards and events. `info["env_steps"]` says how long."""

    def __init__(self, env: GymEnv, repeat: int):
        super().__init__(env)
        self.repeat = repeat

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        total, steps, terminated, truncated = 0.0, 0, False, False
        events = Counter[str]() if self.repeat > 1 and "events" in self.metadata else None
        while steps < self.repeat and not (terminated or truncated):
            obs, reward, terminated, truncated, info = self.env.step(action)
            total += number(reward)
            steps += 1
            if events is not None:
                events.update(info.get("events", {}))
                info = {**info, "events": dict(events)}
        return obs, total, terminated, truncated, {**info, "env_steps": steps}


def draw(env: GymEnv) -> np.ndarray:
    try:
        frame = env.render()
    except CannotRender:
        raise
    except Exception as error:
        raise CannotRender(f"The environment could not draw itself ({describe(error)}).") from None
    if not isinstance(frame, np.ndarray) or frame.ndim != 3:
        raise CannotRender("The environment's render() must return an array [height, width, 3].")
    return frame


class _Drawn(gym.Wrapper[Any, Any, Any, Any]):
    """A user's class may draw without having declared a `render_mode`."""

    @property
    def render_mode(self) -> str:  # type: ignore[override]
        return "rgb_array"

    def render(self) -> Any:
        return draw(self.env)


def as_pixels(env: GymEnv) -> GymEnv:
    """Observe the rendered picture in place of the state."""
    env.reset(seed=0)
    return gym.wrappers.AddRenderObservation(_Drawn(env))


def as_step(obs: Observation, outcomes: Iterable[Outcome]) -> Step:
    reward, terminated, truncated, steps = zip(*outcomes, strict=True)
    flags = np.array(terminated), np.array(truncated)
    return Step(obs, np.array(reward, np.float32), *flags, obs, int(sum(steps)))


class GymBatch(BatchedEnv):
    """Environments stepped one after another in this process. `first` numbers the first one."""

    def __init__(self, factory: Factory, count: int, seed: int, first: int = 0):
        super().__init__(count, seed)
        self.slots: list[Slot]
        with ExitStack() as on_failure:  # an environment may own a process
            made = (on_failure.enter_context(closing(factory())) for _ in range(count))
            envs = list(enumerate(made, first))
            self.team = not isinstance(envs[0][1], gym.Env)
            if not self.team:
                self.slots = [Slot(env, i, seed, factory.reading) for i, env in envs]
            else:
                limit = factory.limit_of(envs[0][1])
                self.slots = [TeamSlot(env, i, seed, factory.reading, limit) for i, env in envs]
            if not isinstance(factory.source, str):  # our own adapters keep nothing in `info`
                self.slots[0].look_ahead()
            self.spec = self.slots[0].read_spec()
            for slot in self.slots:
                slot.spec = self.spec
            self.starts = getattr(getattr(envs[0][1], "unwrapped", envs[0][1]), "starts", None)
            on_failure.pop_all()

    def observe(self) -> Observation:
        first, *others = self.spec.leaves
        is_plain = not (others or first.path or first.classes or first.image_range or self.team)
        if is_plain and not any(MASK in slot.info for slot in self.slots):
            with suppress(TypeError, ValueError):  # the slow way below says what is wrong
                rows = np.array([slot.raw for slot in self.slots], np.float32)
                if list(rows.shape[1:]) == first.shape and np.isfinite(rows).all():
                    return {VECTOR: rows.reshape(self.count, 1, -1)}
        return stack([slot.observe() for slot in self.slots])

    def reset(self) -> Observation:
        for slot in self.slots:
            slot.reset()
        return self.observe()

    def start(self, worlds: np.ndarray, starts: np.ndarray) -> Observation:
        for index, start in zip(worlds, starts, strict=True):
            self.slots[index].reset(start)
        return self.observe()

    def advance(self, actions: np.ndarray) -> Step:
        """Step every environment, and restart none."""
        given = zip(self.slots, actions.copy(), self.spec.act_all(actions), strict=True)
        outcomes = [slot.step(own, translated) for slot, own, translated in given]
        return as_step(self.observe(), outcomes)

    def step(self, actions: np.ndarray) -> Step:
        step = self.advance(actions)
        if self.spec.events:
            step.events = np.array([slot.events for slot in self.slots], np.float32)
        if len(ended := np.flatnonzero(step.ended)):
            self._before_restart()
            step.obs = {key: array.copy() for key, array in step.obs.items()}
        for index in ended:
            record = self.slots[index].record()
            self.slots[index].reset()
            if not self.slots[index].breaks:  # or the task itself plays on
                step.episodes.append(record)
            for key, array in self.slots[index].observe().items():
                step.obs[key][index] = array
        return step

    def state_dict(self) -> dict[str, Any]:
        return {"slots": [slot.state() for slot in self.slots]}

    def load_state_dict(self, state: dict[str, Any]) -> bool:
        restored = [slot.restore(s) for slot, s in zip(self.slots, state["slots"], strict=True)]
        return all(restored)

    def render(self) -> np.ndarray:
        return draw(self.slots[0].env)

    def close(self) -> None:
        for slot in self.slots:
            slot.env.close()
