"""The rules of SMAX (Rutherford et al., 2024), compiled.

Arrays lead with [worlds, units], and the allies come before the enemies. `stats` is [units, 7].
"""

import numpy as np
from numba import njit

SPEED, DAMAGE, RANGE, SIGHT, RADIUS, HEALTH, COOLDOWN = range(7)
UNIT_TYPES = {
    "marine": (3.15, 9, 5, 9, 0.375, 45, 0.61),
    "marauder": (2.25, 10, 6, 10, 0.5625, 125, 1.07),
    "stalker": (4.13, 13, 6, 10, 0.625, 160, 1.87),
    "zealot": (3.15, 8, 2, 9, 0.5, 150, 0.86),
    "zergling": (4.13, 5, 2, 8, 0.375, 35, 0.5),
    "hydralisk": (3.15, 12, 5, 9, 0.625, 80, 0.59),
}
FIELD, TICKS, TICK = 32, 8, 1 / 16  # the side of the field; ticks in a step; seconds in a tick
MOVES = np.array([1j, 1, -1j, -1])
STOP, ATTACK = 4, 5  # the action ATTACK + k aims at the other team's unit k
OTHER, OWN = 13, 10  # features of a unit in sight, and of the observer
Array = np.ndarray


@njit(cache=True)
def _square(z: complex) -> float:
    return z.real * z.real + z.imag * z.imag


@njit(cache=True)
def victim(unit: int, action: int, allies: int) -> int:
    """The enemies count the allies backwards."""
    return allies + action - ATTACK if unit < allies else allies - 1 - (action - ATTACK)


@njit(cache=True)
def push_apart(position: Array, health: Array, stats: Array, push: Array) -> None:
    """In one world. `push` [units] is room to work in."""
    push[:] = 0
    for i in range(len(position)):
        for j in range(i if health[i] > 0 else 0):
            offset, reach = position[i] - position[j], stats[i, RADIUS] + stats[j, RADIUS]
            if health[j] > 0 and _square(offset) < reach * reach:
                away = offset * (max(0, reach / (abs(offset) + 1e-6) - 1) / 2)
                push[i] += away
                push[j] -= away
    position += push


@njit(cache=True)
def script(
    position: Array, health: Array, action: Array, goal: Array, luck: Array, stats: Array
) -> None:
    """Write the enemies' actions over their last ones. `goal` and `luck` are [worlds, enemies].

    Each keeps shooting at its target, or picks the nearest in range, or walks towards the ally in
    sight that `luck` in [0, 1) draws, or towards its goal.
    """
    allies = len(stats) - goal.shape[1]
    seen = np.empty(allies, np.int64)
    for w in range(len(position)):
        for i in range(allies, len(stats)):
            choice, nearest, count = -1, stats[i, RANGE] ** 2, 0
            for k in range(allies if health[w, i] > 0 else 0):
                j = allies - 1 - k
                away = _square(position[w, j] - position[w, i])
                if health[w, j] > 0 and away < stats[i, SIGHT] ** 2:
                    seen[count], count = j, count + 1
                    if away < stats[i, RANGE] ** 2 and action[w, i] == ATTACK + k:
                        away = -1.0
                    if away < nearest:
                        choice, nearest = ATTACK + k, away
            if choice < 0:
                target = goal[w, i - allies]
                if count:
                    target = position[w, seen[int(luck[w, i - allies] * count)]]
                way, best = target - position[w, i], -1.0
                for move in range(STOP):
                    along = way.real * MOVES[move].real + way.imag * MOVES[move].imag
                    if along > best:
                        choice, best = move, along
            action[w, i] = choice


@njit(cache=True)
def fight(
    position: Array,
    health: Array,
    cooldown: Array,
    action: Array,
    jitter: Array,
    stats: Array,
    allies: int,
) -> None:
    """Hold the actions for one step. `jitter` [worlds, units] is added to a weapon's cooldown: no
    weapon is quick enough to fire twice in a step."""
    damage, push = np.empty(len(stats)), np.empty(len(stats), np.complex128)
    for w in range(len(position)):
        at, life = position[w], health[w]
        for _ in range(TICKS):
            damage[:] = 0
            for i in range(len(stats)):
                ready = action[w, i] >= ATTACK and life[i] > 0 and cooldown[w, i] <= 0
                cooldown[w, i] -= TICK
                j = victim(i, action[w, i], allies) if ready else i
                if ready and life[j] > 0 and _square(at[i] - at[j]) < stats[i, RANGE] ** 2:
                    damage[j] += stats[i, DAMAGE]
                    cooldown[w, i] = stats[i, COOLDOWN] + jitter[w, i]
            for i in range(len(stats)):
                if life[i] > 0:
                    to = at[i]
                    if action[w, i] < STOP:
                        to += MOVES[action[w, i]] * (stats[i, SPEED] * TICK)
                        at[i] = complex(min(max(to.real, 0), FIELD), min(max(to.imag, 0), FIELD))
                    inside = 0 < to.real < FIELD and 0 < to.imag < FIELD
                    life[i] = max(0.0, life[i] - damage[i]) if inside else 0.0
            push_apart(at, life, stats, push)


@njit(cache=True)
def sense(
    position: Array,
    health: Array,
    cooldown: Array,
    action: Array,
    types: Array,
    stats: Array,
    allies: int,
) -> tuple[Array, Array, Array]:
    """What each ally sees, which of its actions are legal, and the world's state."""
    worlds, units = health.shape
    seen = np.zeros((worlds, allies, OTHER * (units - 1) + OWN), np.float32)
    legal = np.zeros((worlds, allies, ATTACK + units - allies), np.bool_)
    state = np.zeros((worlds, (OWN + 2) * units), np.float32)
    for w in range(worlds):
        legal[w, :, STOP] = True
        for j in range(units):
            state[w, OWN * units + j], state[w, (OWN + 1) * units + j] = j >= allies, types[j]
            if health[w, j] <= 0:
                continue
            life, at, last = health[w, j] / stats[j, HEALTH], position[w, j], action[w, j]
            wait = min(max(cooldown[w, j] / stats[j, COOLDOWN], 0.0), 1.0)
            move = MOVES[last] if last < STOP else 0j
            aim = last / (STOP + (units - allies if j < allies else allies)) * (last >= ATTACK)
            _write(state[w], OWN * j, (life, at.real, at.imag, cooldown[w, j]), types[j])
            for i in range(allies):
                offset, sight = at - position[w, i], stats[i, SIGHT]
                if i == j:
                    legal[w, i, :STOP] = True
                    own = (life, at.real / FIELD, at.imag / FIELD, wait)
                    _write(seen[w, i], OTHER * (units - 1), own, types[j])
                elif health[w, i] > 0 and _square(offset) < sight**2:
                    x, y = offset.real / sight, offset.imag / sight
                    other = (life, x, y, move.real, move.imag, aim, wait)
                    _write(seen[w, i], OTHER * (j - (j > i)), other, types[j])
                    if j >= allies:
                        legal[w, i, ATTACK + j - allies] = _square(offset) < stats[i, RANGE] ** 2
    return seen, legal, state


@njit(cache=True, inline="always")
def _write(row: Array, start: int, numbers: tuple[float, ...], unit_type: int) -> None:
    for index in range(len(numbers)):
        row[start + index] = numbers[index]
    row[start + len(numbers) + unit_type] = 1
