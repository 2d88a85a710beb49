"""Policies that never look at the screen. In Doom some score well, so a curve must beat them."""

from collections.abc import Iterator
from contextlib import closing
from itertools import compress, product
from typing import Any, NamedTuple

import numpy as np

from rlnb.envs.make import make_single
from rlnb.runs.settings import Settings

OPPOSITES = [("TURN_LEFT", "TURN_RIGHT"), ("MOVE_LEFT", "MOVE_RIGHT")]
OPPOSITES += [("MOVE_FORWARD", "MOVE_BACKWARD")]
Habit = tuple[frozenset[str], frozenset[str]]  # the buttons of even steps, and of odd ones


class Blind(NamedTuple):
    habit: str
    score: float


def habits(buttons: list[str]) -> Iterator[Habit]:
    """Every set of buttons held for good, and each again with its turn on even steps only."""
    for pressed in product((0, 1), repeat=len(buttons)):
        held = frozenset(compress(buttons, pressed))
        if not any(held >= set(pair) for pair in OPPOSITES):
            yield held, held
            if (straight := held - set(OPPOSITES[0])) != held and straight:
                yield held, straight


def _in_words(habit: Habit) -> str:
    always, sometimes = (" + ".join(sorted(x)) for x in (habit[1], habit[0] - habit[1]))
    words = (always or "nothing") + f", with {sometimes} every other step" * bool(sometimes)
    return words.lower().replace("_", " ")


def best_blind(settings: Settings, episodes: int) -> Blind:
    """Halves the field after each round, and scores the winner on new ones."""
    arguments = settings.env_args | {"combine": True, "frames": None, "screen": "160x120"}
    with closing(make_single(settings.replace(env_args=arguments))) as env:
        doom: Any = env.unwrapped

        def play(habit: Habit, seed: int) -> float:
            rows = [tuple(int(name in held) for name in doom.buttons) for held in habit]
            actions, total, step, ended = list(map(doom.presses.index, rows)), 0.0, 0, False
            env.reset(seed=2 * seed + 1)
            while not ended:
                _, reward, terminated, truncated, _ = env.step(actions[step % 2])
                total, step, ended = total + reward, step + 1, terminated or truncated
            return total

        totals, seed = dict.fromkeys(habits(doom.buttons), 0.0), episodes
        trials = max(1, episodes // 10)
        while len(totals) > 1:
            for habit in totals:
                totals[habit] += sum(play(habit, seed + trial) for trial in range(trials))
            ranked = sorted(totals.items(), key=lambda item: -item[1])
            totals, seed = dict(ranked[: (len(ranked) + 1) // 2]), seed + trials
        (best,) = totals
        return Blind(_in_words(best), float(np.mean([play(best, s) for s in range(episodes)])))
