"""Agents and boxes on a walled floor, in MuJoCo (Baker et al., 2020).

All worlds share one model, and take turns in it. So their whole state is in arrays, which lead with
[worlds, bodies]. The agents come before the boxes, and a body's joints are x, y, z and its heading.
"""

from itertools import product
from typing import Any

import numpy as np

from rlnb.envs.adapters import opengl

RADIUS, HALF = 0.15, 0.25  # of an agent, and half the side of a box
SUBSTEPS = 15
VIEW = 3 * np.pi / 8  # to either side of the heading
REACH = 0.25  # from an agent's centre to a box's surface
FASTEST = 1000  # no sound body moves like this


def _body(name: str, shape: str, height: float, damping: tuple[float, ...]) -> str:
    axes = ("slide", "1 0 0"), ("slide", "0 1 0"), ("slide", "0 0 1"), ("hinge", "0 0 1")
    joints = "".join(
        f'<joint name="{name}_{i}" type="{kind}" axis="{axis}" damping="{damping[i]}"/>'
        for i, (kind, axis) in enumerate(axes)
    )
    return f'<body name="{name}" pos="0 0 {height}">{joints}<geom mass="1" {shape}/></body>'


def _model(agents: int, boxes: int, side: float) -> str:
    ball, cube = f'size="{RADIUS}" friction="0.01"', f'type="box" size="{HALF} {HALF} {HALF}"'
    bodies = [_body(f"agent{i}", ball, RADIUS, (10, 10, 1, 10)) for i in range(agents)]
    bodies += [_body(f"box{j}", cube, HALF, (0.01,) * 4) for j in range(boxes)]
    walls = (
        f'<geom type="plane" size="0 0 1" pos="{x * side / 2} {y * side / 2} 0" '
        f'zaxis="{-x} {-y} 0"/>'
        for x, y in ((1, 0), (-1, 0), (0, 1), (0, -1))
    )
    holders = product([*(f"agent{i}" for i in range(agents)), "world"], range(boxes))
    welds = (f'<weld body1="{holder}" body2="box{j}" active="false"/>' for holder, j in holders)
    motors = (f'<motor joint="agent{i}_{k}" gear="100"/>' for i in range(agents) for k in (0, 1, 3))
    return f"""<mujoco>
      <option timestep="0.005" gravity="0 0 -50"/><default><geom friction="0.2"/></default>
      <worldbody><geom type="plane" size="0 0 1"/>{"".join([*walls, *bodies])}</worldbody>
      <equality>{"".join(welds)}</equality><actuator>{"".join(motors)}</actuator>
    </mujoco>"""


class Floor:
    """`welded` [worlds, agents + 1, boxes] says who holds which box; the last row is the locks."""

    arrays = ("joints", "speeds", "warm_start", "welded", "weld_poses")

    def __init__(self, worlds: int, agents: int, boxes: int, side: float):
        opengl.backend()  # nothing is drawn with it, but importing MuJoCo settles it for good
        import mujoco

        self.mujoco, self.agents = mujoco, agents
        self.model = mujoco.MjModel.from_xml_string(_model(agents, boxes, side))
        self.data = mujoco.MjData(self.model)
        self.joints, self.speeds, self.warm_start = np.zeros((3, worlds, agents + boxes, 4))
        self.welded = np.zeros((worlds, agents + 1, boxes), bool)
        self.weld_poses = np.zeros((worlds, agents + 1, boxes, 7))
        self.weld_poses[..., 3] = 1

    @property
    def places(self) -> np.ndarray:
        """Complex numbers, x + iy."""
        return self.joints[..., 0] + 1j * self.joints[..., 1]

    @property
    def headings(self) -> np.ndarray:
        return np.exp(1j * self.joints[..., 3])

    def arrange(self, worlds: np.ndarray, places: np.ndarray, headings: np.ndarray) -> None:
        """`places` are [worlds, bodies, 2], and `headings` the agents' angles."""
        for array in (self.joints, self.speeds, self.warm_start, self.welded):
            array[worlds] = 0
        self.joints[worlds, :, :2], self.joints[worlds, : self.agents, 3] = places, headings

    def in_sight(self) -> np.ndarray:
        """[worlds, agents, bodies]: its centre is in the agent's view, with no box in between."""
        n, places, headings = self.agents, self.places, self.headings
        bearing = (places[:, None] - places[:, :n, None]) / headings[:, :n, None]
        ahead = bearing.real > np.cos(VIEW) * abs(bearing)
        # In a box's own frame, a line of sight misses it if an axis or its normal parts them.
        local = (places[:, :, None] - places[:, None, n:]) / headings[:, None, n:]
        eye, end = local[:, :n, None], local[:, None]  # [worlds, agents, bodies, boxes]
        middle, half = (eye + end) / 2, (end - eye) / 2
        x, y = abs(half.real), abs(half.imag)
        hits = (abs(middle.real) < HALF + x) & (abs(middle.imag) < HALF + y)
        hits &= abs((middle * half.conj()).imag) < HALF * (x + y)
        return ahead & ~(hits & ~np.eye(local.shape[1], local.shape[2], -n, dtype=bool)).any(3)

    def gaps(self) -> np.ndarray:
        """[worlds, agents, boxes]: from an agent's centre to a box's surface."""
        n, places = self.agents, self.places
        local = (places[:, :n, None] - places[:, None, n:]) / self.headings[:, None, n:]
        return np.hypot(*((abs(part) - HALF).clip(0) for part in (local.real, local.imag)))

    def handle(self, lock: np.ndarray, grab: np.ndarray) -> None:
        """Both are [worlds, agents]. Whoever can reach a box and does not lock it, unlocks it."""
        n, gaps, locked = self.agents, self.gaps(), self.welded[:, -1]
        near = (gaps < REACH) & self.in_sight()[..., n:]
        locked = (locked | near.any(1)) & ~(near & ~lock[..., None]).any(1)
        nearest = np.where(near, gaps, np.inf).argmin(2)[..., None] == np.arange(gaps.shape[2])
        held = self.welded[:, :n]
        held = np.where(held.any(2, keepdims=True), held, near & nearest) & grab[..., None]
        wanted = np.concatenate([held, locked[:, None]], 1)
        world, holder, box = np.nonzero(wanted & ~self.welded)
        first, second = self.joints[world, holder], self.joints[world, n + box]
        first[:, 2] += RADIUS
        first[holder == n] = 0  # a lock is a weld to the world
        x, y, z, turn = (second + (0, 0, HALF, 0) - first).T
        offset, none = (x + 1j * y) * np.exp(-1j * first[:, 3]), 0 * z
        pose = offset.real, offset.imag, z, np.cos(turn / 2), none, none, np.sin(turn / 2)
        self.weld_poses[world, holder, box], self.welded[:] = np.stack(pose, 1), wanted

    def simulate(self, controls: np.ndarray) -> np.ndarray:
        """`controls` are [worlds, agents, 3]. Returns which worlds blew up: they stay unmoved."""
        mujoco, model, data, count = self.mujoco, self.model, self.data, len(controls)
        own = [a.reshape(count, -1) for a in (self.joints, self.speeds, self.warm_start)]
        before = [array.copy() for array in own]
        live = data.qpos, data.qvel, data.qacc_warmstart
        given = (*own, controls.reshape(count, -1), self.welded.reshape(count, -1))
        inputs: list[Any] = list(zip((*live, data.ctrl, data.eq_active), given, strict=True))
        inputs.append((model.eq_data[:, 3:10], self.weld_poses.reshape(count, -1, 7)))
        broken, usual, world = np.zeros(count, bool), mujoco.get_mju_user_warning(), 0
        # MuJoCo's own handler would print, and write a log file.
        mujoco.set_mju_user_warning(lambda _: broken.put(world, True))
        try:
            for world in range(count):
                for target, source in inputs:
                    target[:] = source[world]
                mujoco.mj_step(model, data, SUBSTEPS)
                own[0][world], own[1][world], own[2][world] = live
                if broken[world]:
                    mujoco.mj_resetData(model, data)  # or it would not warn again
        finally:
            mujoco.set_mju_user_warning(usual)
        broken |= ~(abs(own[1]) < FASTEST).all(1)
        for array, sound in zip(own, before, strict=True):
            array[broken] = sound[broken]
        return broken
