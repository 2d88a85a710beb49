"""rlnb's side of each comparison."""

import numpy as np
import torch
from common import (
    A2C,
    CHECK_EPISODES,
    CHECK_EVERY,
    DREAMER,
    DREAMER_V3,
    FINISH,
    JUDGED,
    MAPPO,
    PPO,
    WORLDS,
    race,
    rate,
    serve,
)

import rlnb
from rlnb.envs.make import make_batch
from rlnb.methods.evaluate import evaluate
from rlnb.runs.settings import Settings
from rlnb.runs.stop import Stop
from rlnb.training import opening


def made(method, **values):
    return method(rlnb.configure(method, steps=10**9, device="cpu", **values))


def seeded_dreamer(obs: str, precision: str, threads: str = "1"):
    sizes = DREAMER[obs] | {"hidden": DREAMER[obs]["belief"], "preset": "paper", "obs": obs}
    method = made(rlnb.Dreamer, **sizes, precision=precision, threads=threads, replay_rows=1000)
    method.collect()
    method.close()
    return lambda: method.update(method.replay.sample(sizes["batch"], sizes["sequence"]))


def dreamer(*options: str) -> None:
    rate(seeded_dreamer(*options), 1)


def dreamer_v3() -> None:
    method = made(rlnb.DreamerV3, **DREAMER_V3, preset="general", continuation_weight=1, envs=1)
    method.collect()
    method.close()
    s = method.settings
    rate(lambda: method.update(method.replay.sample(s.batch, s.sequence)), 1)


def arithmetic(precision: str) -> None:
    """Billions of multiplications and additions a second, in products and convolutions alone."""
    from torch.utils.flop_counter import FlopCounterMode

    update = seeded_dreamer("pixels", precision)
    with FlopCounterMode(display=False) as counter:
        update()
    rate(update, counter.get_total_flops() / 1e9)


def matrices(precision: str) -> None:
    """The same, for the product of two large square matrices."""
    square = torch.randn(2048, 2048, dtype=getattr(torch, precision))
    rate(lambda: square @ square, 2 * 2048**3 / 1e9)


def swing_up(seed: str, limit: str) -> float:
    method = rlnb.Dreamer(rlnb.configure(rlnb.Dreamer, seed=seed, steps=10**6, device="cpu"))

    def train() -> None:
        goal = method.env_steps + CHECK_EVERY
        while method.env_steps < goal:
            method.iterate()

    def score() -> float:
        return evaluate(method.policy, method.settings, CHECK_EPISODES, 0)["return_mean"]

    return race(train, score, float(limit))


def to_score(name: str, task: str, seed: str) -> float:
    """A real run with the `laptop` preset, stopped by its own curve. The steps it took, or 0."""
    method, finish, reached = getattr(rlnb, name), FINISH[task], []
    curve = {"eval_every": finish.every(name), "curve_episodes": JUDGED}

    def watch(progress, _) -> None:
        if progress.score is not None and progress.score >= finish.score:
            reached.append(progress.env_steps)

    settings = rlnb.configure(method, env=task, seed=seed, **curve)
    opening.train(method, settings, Stop(lambda: bool(reached)), watch)
    return reached[0] if reached else 0


def from_pixels(threads: str) -> None:
    """Whole iterations of the `laptop` preset: drawing, acting and learning."""
    method = made(rlnb.Dreamer, obs="pixels", threads=threads, seed_steps=1000, replay_rows=10**4)
    while method.env_steps < method.settings.seed_steps:
        method.iterate()
    before = method.env_steps
    method.iterate()
    rate(method.iterate, method.env_steps - before)


def steps_a_second(method, sizes: dict, **more) -> None:
    method = made(method, **sizes, **more)
    try:
        rate(method.iterate, sizes["envs"] * sizes["rollout"] * more.get("updates", 1))
    finally:
        method.close()


def simulator(name: str) -> None:
    """Random actions, with observations, rewards and restarts."""
    env = make_batch(Settings.resolve(env=name), WORLDS, 0)
    size = 100, WORLDS, len(env.spec.agents)
    actions = np.random.default_rng(0).integers(env.spec.action_size, size=size)
    env.reset()

    def play() -> None:
        for row in actions:
            env.step(row)

    rate(play, len(actions) * WORLDS)


serve(
    {
        "dreamer": dreamer,
        "dreamer_v3": dreamer_v3,
        "arithmetic": arithmetic,
        "matrices": matrices,
        "swing_up": swing_up,
        "ppo": lambda env: steps_a_second(rlnb.PPO, PPO[env], env=env),
        "mappo": lambda: steps_a_second(rlnb.MAPPO, MAPPO),
        "from_pixels": from_pixels,
        "to_score": to_score,
        "a2c": lambda: steps_a_second(rlnb.A2C, A2C, updates=5, standardise_images=False),
        "simulator": simulator,
    }
)
