"""What to call each choice of a discrete task."""

from collections.abc import Collection
from typing import Any

from rlnb.views.common.canvas import plain

MOST_NAMES = 6  # more do not fit under one panel
# Gymnasium names these in its documentation only.
GYMNASIUM = {
    "Acrobot": ["torque -1", "none", "torque +1"],
    "Blackjack": ["stick", "hit"],
    "CartPole": ["left", "right"],
    "CliffWalking": ["up", "right", "down", "left"],
    "FrozenLake": ["left", "down", "right", "up"],
    "LunarLander": ["none", "left engine", "main engine", "right engine"],
    "MountainCar": ["left", "none", "right"],
    "Taxi": ["south", "north", "east", "west", "pick up", "drop off"],
}
PARTICLES = {
    f"mpe:{name}_spread": ["none", "left", "right", "down", "up"] for name in ("simple", "sparse")
}


def action_names(method: Any, choices: Collection[int]) -> list[str]:
    """Their names if the task has one for each, and few enough, and else their numbers."""
    s, names = method.settings, method.spec.action_names
    if not names and not s.wrappers:  # a wrapper may give the numbers other meanings
        names = (GYMNASIUM | PARTICLES).get(s.stored()["env"].split("-v")[0], [])
    if not max(choices) < len(names) <= MOST_NAMES:
        return list(map(str, choices))
    return [str(names[i]).lower().replace("_", " ") for i in choices]


def action_labels(method: Any, choices: Collection[int]) -> list[str]:
    """For an axis: a word on each line."""
    return [plain(name).replace(" ", "\n") for name in action_names(method, choices)]
