"""From settings to environments."""

import warnings
from contextlib import closing
from dataclasses import replace
from typing import Any

from rlnb.envs.adapters.duels import NOT_A_DUEL, Duels
from rlnb.envs.adapters.workers import WorkerBatch
from rlnb.envs.base import BatchedEnv
from rlnb.envs.layers import own_limit
from rlnb.envs.reading import Reading
from rlnb.envs.recipe import Recipe
from rlnb.envs.simulators.base import Simulator
from rlnb.envs.time_limit import TimeLimited
from rlnb.envs.together import fastest_batch
from rlnb.runs.errors import BadInput, OtherCode, describe
from rlnb.runs.settings import Settings, env_name


def is_batched(env: object) -> bool:
    return isinstance(env, type) and issubclass(env, BatchedEnv)


def make_batch(settings: Settings, count: int, seed: int, training: bool = False) -> BatchedEnv:
    """`count` environments. No seed gives training an episode that any seed gives evaluation."""
    seed = 2 * seed + (not training)
    try:
        recipe = Recipe.of(settings, training)
        if settings.duels:
            if is_batched(recipe.source):
                raise BadInput(NOT_A_DUEL)
            return Duels(recipe, count, seed)
        if is_batched(recipe.source):
            return _simulator(recipe, settings, count, seed)
        if settings.workers:
            try:
                return WorkerBatch(recipe, count, seed, settings.workers)
            except OtherCode as error:
                warnings.warn(f"{error} So this process steps the environments.", stacklevel=2)
        return fastest_batch(recipe, count, seed)
    except BadInput:
        raise
    except Exception as error:
        given = f" with env_args {settings.env_args}" if settings.env_args else ""
        raise BadInput(f"Cannot make {env_name(settings.env)}{given}: {describe(error)}") from None


def _simulator(recipe: Recipe, s: Settings, count: int, seed: int) -> BatchedEnv:
    reading = recipe.reading
    is_changed = s.wrappers or s.train_wrappers or s.read_as or s.frame_side != Reading.image_side
    if s.action_repeat > 1 or s.workers or recipe.pixels or is_changed:
        raise BadInput(
            "A batched simulator steps and observes by itself: leave action_repeat, workers, obs, "
            "wrappers, read_as and image_side at their defaults, and give it options in env_args."
        )
    family, _, map_name = str(s.env).partition(":")

    def make(count: int, seed: int) -> BatchedEnv:
        with reading.as_default():
            return recipe.source(count, seed, *[map_name] * (family == "battle"), **s.env_args)

    env = make(count, seed)
    if isinstance(env, Simulator):
        if not s.time_limit_yields:
            env.time_limit = min(env.time_limit, s.time_limit)
        return env
    if s.reading_rules == 1:
        return env
    if any(sum(side >= 16 for side in leaf.shape) > 1 for leaf in env.spec.leaves):
        # It gives its own arrays, and may have been written for what release 1 called an image.
        with closing(env):
            if env.spec.images.keys() != {key for key in env.reset() if key.startswith("image:")}:
                reading = replace(reading, release=1)
        env = make(count, seed)
    own = max(own_limit(env), getattr(env, "time_limit", 0)) if s.time_limit_yields else 0
    return TimeLimited(env, make, max(own, s.time_limit))


def make_single(settings: Settings) -> Any:
    """One environment with its library's interface: Gymnasium's, or PettingZoo's for a team."""
    recipe = Recipe.of(settings)
    if not is_batched(recipe.source):
        return recipe()
    from rlnb.envs.adapters.standard import as_standard

    return as_standard(lambda seed: make_batch(settings, 1, seed))


def make_env(env: Any, **env_args: Any) -> Any:
    """Any task that the setting `env` can name, as a Gymnasium or PettingZoo environment."""
    return make_single(Settings.resolve(env=env, env_args=env_args))
