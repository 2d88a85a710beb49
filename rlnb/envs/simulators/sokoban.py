"""Sokoban: push every box onto a target. Boxes cannot be pulled, so mistakes are final."""

import numpy as np
from gymnasium import spaces

from rlnb.envs.base import whole_number
from rlnb.envs.observations import VECTOR, Observation
from rlnb.envs.simulators.base import Simulator
from rlnb.envs.simulators.levels import (
    BOX,
    FLOOR,
    MAX_SIDE,
    PLAYER,
    TARGET,
    generate,
    level_text,
    parse,
)
from rlnb.envs.simulators.sketch import BLUE, DARK, GREEN, ORANGE, PINK, Sketch
from rlnb.envs.spaces import Spec
from rlnb.runs.errors import BadInput


class Sokoban(Simulator):
    """The agent sees four planes, without the outer wall: floor, target, box and player.

    Its actions are up, down, left and right.
    """

    world = ("board",)

    def __init__(
        self,
        count: int,
        seed: int,
        size: int = 7,
        boxes: int = 2,
        min_moves: int = 8,
        max_moves: int | None = None,
        levels: str | None = None,
    ):
        self.held_out = seed % 2 == 1  # as every batch for evaluation has
        self.size = whole_number("size", size, 5, MAX_SIDE)
        self.boxes = whole_number("boxes", boxes, 1, (size - 2) ** 2 // 3)
        self.min_moves = whole_number("min_moves", min_moves, 1, 500)
        self.levels = None if levels is None else self._share(parse(level_text(levels), "levels"))
        height, width = (size, size) if self.levels is None else self.levels.shape[2:]
        usual = 6 * max(height, width) if levels is None and boxes < 3 else 20 * max(height, width)
        self.time_limit = whole_number(
            "max_moves", usual if max_moves is None else max_moves, 1, 10**5
        )
        shape = [4, height - 2, width - 2]
        self.spec = Spec.from_spaces(
            spaces.MultiBinary(shape), spaces.Discrete(4), own_plane=PLAYER
        )
        super().__init__(count, seed)
        self.board = np.zeros((count, 4, height, width), bool)
        self.ways = np.array([-width, width, -1, 1])
        if self.levels is None:
            self._generate(0, held_out=True)  # refuses sizes that leave no room

    def _share(self, levels: np.ndarray) -> np.ndarray:
        """Every fifth level, counting back from the last, is for evaluation."""
        held = np.arange(len(levels))[::-1] % 5 == 0
        return levels[held == self.held_out] if len(levels) > 1 else levels

    def _generate(self, seed: int, held_out: bool) -> np.ndarray:
        # Training has the short levels too: they are where a random agent first succeeds.
        level = generate(seed, self.size, self.boxes, self.min_moves if held_out else 1, held_out)
        if not level.any():
            raise BadInput(
                f"Found no level of size {self.size} with {self.boxes} boxes that needs "
                f"{self.min_moves} moves. In env_args, raise size, or lower boxes or min_moves."
            )
        return level

    def restart(self, worlds: np.ndarray) -> None:
        if self.levels is not None:
            self.board[worlds] = self.random.choice(self.levels, len(worlds))
            return
        for world, seed in zip(worlds, self.random.integers(2**32, size=len(worlds)), strict=True):
            self.board[world] = self._generate(int(seed), self.held_out)

    def advance(self, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        floor, target, box, player = self.board.reshape(self.count, 4, -1).swapaxes(0, 1)
        world, way, here = np.arange(self.count), self.ways[actions[:, 0]], player.argmax(1)
        ahead, beyond = here + way, (here + 2 * way).clip(0, floor.shape[1] - 1)
        pushes = box[world, ahead] & floor[world, beyond] & ~box[world, beyond]
        walks = pushes | floor[world, ahead] & ~box[world, ahead]
        box[pushes, ahead[pushes]], box[pushes, beyond[pushes]] = False, True
        player[walks, here[walks]], player[walks, ahead[walks]] = False, True
        placed = pushes * (1.0 * target[world, beyond] - target[world, ahead])
        return (placed + 10 * self.solved() - 0.1)[:, None], self.solved()

    def solved(self) -> np.ndarray:
        return (self.board[:, BOX] == self.board[:, TARGET]).all((1, 2))

    def observe(self) -> Observation:
        return {VECTOR: self.board[..., 1:-1, 1:-1].astype(np.float32).reshape(self.count, 1, -1)}

    def measures(self) -> dict[str, np.ndarray]:
        return {"success_rate": self.solved()}

    def render(self) -> np.ndarray:
        return draw(self.board[0])


def draw(board: np.ndarray) -> np.ndarray:
    _, height, width = board.shape
    sketch = Sketch(complex(width - 1, 1 - height) / 2, max(height, width))
    for y, x in np.ndindex(height, width):
        cell, at = board[:, y, x], complex(x, -y)
        if not cell[FLOOR]:
            sketch.square(at, 0.5, DARK)
        if cell[BOX]:
            sketch.square(at, 0.4, GREEN if cell[TARGET] else ORANGE)
        if cell[PLAYER]:
            sketch.disc(at, 0.36, BLUE)
        if cell[TARGET]:
            sketch.disc(at, 0.14, "white" if cell[BOX] else PINK)
    return sketch.picture()
