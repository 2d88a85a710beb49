"""Sokoban levels: made by playing backwards from the solution, or read from a text file.

A level is booleans [4, height, width]: floor, target, box and player. Its rim is never floor.
"""

from pathlib import Path

import numpy as np
from numba import njit

from rlnb.runs.errors import BadInput
from rlnb.runs.files import read_text

FLOOR, TARGET, BOX, PLAYER = range(4)
MAX_BYTES, MAX_SIDE = 400_000, 64
_STAMPS = np.array(
    [[(0, -1), (0, 1), (0, 0)], [(-1, 0), (1, 0), (0, 0)], [(0, -1), (1, 0), (0, 0)]]
    + [[(0, 1), (1, 0), (0, 0)], [(0, -1), (1, 0), (1, -1)]]
)
_BEAM, _MAX_STATES, _TRIES = 400, 200_000, 3_000


@njit(cache=True)
def _carve(size: int) -> np.ndarray:
    """Floor [size · size], dug out of solid wall by a random walk."""
    floor = np.zeros((size, size), np.bool_)
    y, x, way = np.random.randint(1, size - 1), np.random.randint(1, size - 1), 0
    for step in range(int(3.4 * size)):
        if step == 0 or np.random.random() < 0.35:
            way = np.random.randint(4)
        y = min(max(y + (way == 0) - (way == 1), 1), size - 2)
        x = min(max(x + (way == 2) - (way == 3), 1), size - 2)
        floor[y, x] = True
        for dy, dx in _STAMPS[np.random.randint(len(_STAMPS))]:
            if 0 < y + dy < size - 1 and 0 < x + dx < size - 1:
                floor[y + dy, x + dx] = True
    return floor.ravel()


@njit(cache=True)
def _pull_apart(
    floor: np.ndarray, size: int, targets: np.ndarray, min_moves: int, keys: np.ndarray
) -> np.ndarray:
    """The cells of the player and the boxes, in a state with no box on a target; or nothing.

    The search walks and pulls outwards from every solved state, one move at a time. Up to
    `min_moves` it misses nothing, so whatever it meets later needs at least that many moves.
    """
    on_target = np.zeros(len(floor), np.bool_)
    on_target[targets] = True
    solved = 0
    for cell in targets:
        solved ^= keys[1, cell]
    starts = np.flatnonzero(floor & ~on_target)
    layer = np.empty((len(starts), 1 + len(targets)), np.int64)
    layer[:, 0], layer[:, 1:] = starts, targets
    hashes = keys[0][starts] ^ solved
    seen, chosen, found, depth = set(hashes), layer[0, :0], 0, 0
    while len(layer) and len(seen) < _MAX_STATES and not (found and len(seen) > 20_000):
        depth += 1
        grown = np.empty((8 * len(layer), layer.shape[1]), np.int64)
        keyed, placed, count = np.empty(len(grown), np.int64), np.zeros(len(grown)), 0
        for index in range(len(layer)):
            player = layer[index, 0]
            for way in (-size, size, -1, 1):
                behind, blocked = 0, not floor[player + way]
                for box in range(1, layer.shape[1]):
                    blocked |= layer[index, box] == player + way
                    behind = box if layer[index, box] == player - way else behind
                for pulls in range(0 if blocked else 2 if behind else 1):
                    key = hashes[index] ^ keys[0, player] ^ keys[0, player + way]
                    key ^= keys[1, player - way] ^ keys[1, player] if pulls else 0
                    if key in seen:
                        continue
                    seen.add(key)
                    for part in range(layer.shape[1]):
                        moves = part == 0 or (pulls and part == behind)
                        grown[count, part] = layer[index, part] + way * moves
                        placed[count] += part > 0 and on_target[grown[count, part]]
                    if depth >= min_moves and not placed[count]:
                        found += 1  # each one so far is kept with the same chance
                        chosen = grown[count] if np.random.randint(found) == 0 else chosen
                    keyed[count], count = key, count + 1
        layer, hashes = grown[:count], keyed[:count]
        if depth >= min_moves and count > _BEAM:  # a large room: follow the most promising states
            best = np.argsort(placed[:count] + np.random.random(count))[:_BEAM]
            layer, hashes = layer[best], hashes[best]
    return chosen


@njit(cache=True)
def generate(seed: int, size: int, boxes: int, min_moves: int, held_out: bool) -> np.ndarray:
    """A solvable level, or all False if none was found.

    One room in four is `held_out`, by a hash of its walls, so the two kinds share no room.
    """
    np.random.seed(seed)  # numba's own generator, not NumPy's
    level = np.zeros((4, size * size), np.bool_)
    keys = np.random.randint(0, 2**62, (2, size * size))
    for _ in range(_TRIES):
        floor, mark = _carve(size), 0
        for cell in np.flatnonzero(floor):
            mark = (mark * 1_000_003 + int(cell)) % 2_147_483_647
        if (mark // 7 % 4 == 0) != held_out:
            continue
        pullable = [
            cell
            for cell in np.flatnonzero(floor)
            if max([floor[cell + way] and floor[cell + 2 * way] for way in (-size, size, -1, 1)])
        ]
        if len(pullable) <= boxes:
            continue
        targets = np.random.permutation(np.array(pullable))[:boxes]
        cells = _pull_apart(floor, size, targets, min_moves, keys)
        if len(cells):
            level[FLOOR], level[PLAYER, cells[0]] = floor, True
            level[TARGET][targets], level[BOX][cells[1:]] = True, True
            break
    return level.reshape(4, size, size)


def _level(rows: list[str], place: str) -> np.ndarray:
    width = max(map(len, rows))
    if max(width, len(rows)) > MAX_SIDE:
        raise BadInput(f"{place} has a side longer than the limit of {MAX_SIDE}.")
    grid = np.array([list(row.ljust(width)) for row in rows])
    level = np.array([np.isin(grid, list(signs)) for signs in ("", ".*+", "$*", "@+")])
    _, targets, boxes, players = level.sum((1, 2))
    if players != 1:
        raise BadInput(f"{place} has {players} players. It needs one @, or a + on a target.")
    if boxes != targets or (level[BOX] == level[TARGET]).all():
        raise BadInput(
            f"{place} has {boxes} boxes and {targets} targets. It needs as many of each, and at "
            "least one box that is not yet on a target."
        )
    todo = [tuple(np.argwhere(level[PLAYER])[0])]
    while todo:
        y, x = todo.pop()
        if grid[y, x] != "#" and not level[FLOOR, y, x]:
            if not (0 < y < len(rows) - 1 and 0 < x < width - 1):
                raise BadInput(f"{place} has a gap in its row {y + 1}. Close its wall with #.")
            level[FLOOR, y, x] = True
            todo += [(y + 1, x), (y - 1, x), (y, x + 1), (y, x - 1)]
    if ((level[BOX] ^ level[TARGET]) & ~level[FLOOR]).any():
        raise BadInput(f"{place} has a box or target that is walled off. Open a way to it.")
    return level & level[FLOOR]


def parse(text: str, source: str) -> np.ndarray:
    """The distinct levels of a text, padded to one size: [levels, 4, height, width]."""
    blocks: dict[int, list[str]] = {}
    rows: list[str] = []
    for number, line in enumerate(text.replace("\xa0", " ").splitlines(), 1):
        row = line.split(";")[0].rstrip().replace("-", " ").replace("_", " ")
        wrong = [sign for sign in row if sign not in "# .$*@+"]
        is_row = row.lstrip().startswith("#") or "#" in row and not wrong
        if is_row and wrong:
            raise BadInput(
                f"{source}, line {number}: {wrong[0]!r} has no meaning in a level. Use # for a "
                "wall, a space, . $ * @ and +; start a comment with a semicolon."
            )
        rows = rows if is_row else []  # a title, a comment or a blank line ends a level
        if is_row and not rows:
            blocks[number] = rows
        rows += [row] * is_row
    if not blocks:
        raise BadInput(f"{source} holds no Sokoban level. Draw one with # . $ and @.")
    levels = [_level(rows, f"{source}, line {n}: the level") for n, rows in blocks.items()]
    shape = np.max([level.shape for level in levels], 0)
    padded = (np.pad(x, [(0, gap) for gap in shape - x.shape]) for x in levels)
    return np.array(list({level.tobytes(): level for level in padded}.values()))


def level_text(levels: object) -> str:
    """`levels` is the text itself, or the path of a file. Either way it is checked."""
    text, source = str(levels), "levels"
    if "\n" not in text:
        text, source = read_text(Path(text).expanduser(), MAX_BYTES), text
    parse(text, source)
    return (
        "\n".join(line.rstrip() for line in text.replace("\xa0", " ").splitlines()).rstrip() + "\n"
    )
