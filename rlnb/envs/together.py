"""Exists only for speed: batches that give a `GymBatch`'s very results, and step all at once.

They take only tasks that nobody has wrapped or changed, since a user's code may count on being
called for each copy in turn.
"""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.classic_control.cartpole import CartPoleEnv, CartPoleVectorEnv
from loky import cpu_count

from rlnb.envs.adapters.gym_batch import GymBatch, as_step
from rlnb.envs.adapters.slots import Outcome
from rlnb.envs.base import Step, stack
from rlnb.envs.observations import VECTOR, Observation
from rlnb.envs.recipe import Recipe
from rlnb.runs.ownership import patches

LANDER = "gymnasium.envs.box2d.lunar_lander:LunarLander"


def fastest_batch(recipe: Recipe, count: int, seed: int) -> GymBatch:
    if not (recipe.wrappers or recipe.train_wrappers or recipe.pixels):
        is_doom = isinstance(recipe.source, str) and recipe.source.startswith("doom:")
        if is_doom and (threads := min(count, cpu_count())) > 1:
            return Engines(recipe, count, seed, threads)
        if count >= 4 and _is_plain_cartpole(recipe):  # fewer are quicker one by one
            return CartPoles(recipe, count, seed)
        if getattr(recipe.source, "entry_point", None) == LANDER:
            return Landers(recipe, count, seed)
    return GymBatch(recipe, count, seed)


def _is_plain_cartpole(recipe: Recipe) -> bool:
    """The one task with a vector version in Gymnasium, apart from those that need JAX."""
    spec = recipe.source
    if getattr(spec, "entry_point", None) != f"{CartPoleEnv.__module__}:CartPoleEnv":
        return False
    asked = spec.kwargs or spec.additional_wrappers or recipe.arguments or recipe.reading.read_as
    patched = any(patches([CartPoleEnv, CartPoleVectorEnv, gym.wrappers.TimeLimit]))
    return not (asked or patched or recipe.action_repeat > 1)


class CartPoles(GymBatch):
    """Gymnasium's vector version takes the steps. The single ones still begin each episode, from
    its own seed, and replay it when a run is resumed."""

    def __init__(self, recipe: Recipe, count: int, seed: int):
        super().__init__(recipe, count, seed)
        self.carts: list[Any] = [slot.env.unwrapped for slot in self.slots]
        limits = recipe.limit_of(self.slots[0].env), recipe.source.max_episode_steps
        self.vector: Any = CartPoleVectorEnv(count, min(filter(None, limits)))

    def advance(self, actions: np.ndarray) -> Step:
        vector, actions = self.vector, actions.copy()
        vector.state = np.array([cart.state for cart in self.carts]).T
        vector.steps[:] = [slot.length for slot in self.slots]
        vector.prev_done[:] = False  # or it would restart them itself
        seen, reward, fell, late, _ = vector.step(actions.reshape(-1).astype(int))
        rows = zip(self.slots, self.carts, actions, seen, vector.state.T, strict=True)
        for slot, cart, action, raw, state in rows:
            slot.raw, cart.state = raw, state
            slot.actions.append(action)
            slot.scores[0] += 1
            slot.length += 1
        obs = {VECTOR: np.array(seen[:, None], order="C")}
        return Step(obs, reward[:, None], fell[:, None], (late & ~fell)[:, None], obs, self.count)


class Landers(GymBatch):
    """A lander that may be drawn simulates its exhaust, which only drawing clears away. That is
    most of a step's time, so none has any until it is first drawn."""

    def __init__(self, recipe: Recipe, count: int, seed: int):
        super().__init__(recipe, count, seed)
        self.landers: list[Any] = [slot.env.unwrapped for slot in self.slots]
        for lander in self.landers:
            if lander.render_mode == "rgb_array":
                lander.render_mode = None

    def render(self) -> np.ndarray:
        self.landers[0].render_mode = self.landers[0].render_mode or "rgb_array"
        return super().render()


class Engines(GymBatch):
    """Each Doom engine is a process, so a thread that waits for one leaves Python to the others."""

    def __init__(self, recipe: Recipe, count: int, seed: int, threads: int):
        self.threads, self.pool = threads, ThreadPoolExecutor(threads - 1)
        super().__init__(recipe, count, seed)

    def advance(self, actions: np.ndarray) -> Step:
        own, translated = actions.copy(), self.spec.act_all(actions)
        waiting, done = iter(enumerate(self.slots)), dict[int, tuple[Outcome, Observation]]()

        def work() -> None:
            for index, slot in waiting:
                done[index] = slot.step(own[index], translated[index]), slot.observe()

        helpers = [self.pool.submit(work) for _ in range(self.threads - 1)]
        try:
            work()
        finally:
            for helper in helpers:
                helper.result()
        outcomes, seen = zip(*(done[index] for index in range(self.count)), strict=True)
        return as_step(stack(list(seen)), outcomes)

    def close(self) -> None:
        self.pool.shutdown()
        super().close()
