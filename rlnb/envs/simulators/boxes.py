"""Two tasks with boxes: lock them all and go home, or bring them to marked sites.

The rewards are sparse. Events with a weight of 0 are there for whoever wants to shape them.
"""

from abc import abstractmethod

import numpy as np
from gymnasium import spaces

from rlnb.envs.base import Step, whole_number
from rlnb.envs.observations import VECTOR, Observation
from rlnb.envs.simulators.base import Counting, agent_spec
from rlnb.envs.simulators.floor import HALF, RADIUS, VIEW, Floor
from rlnb.envs.simulators.sketch import BLUE, DARK, GREEN, ORANGE, PINK, Sketch
from rlnb.envs.spaces import Team
from rlnb.envs.starts import Random, Starts, plane_starts
from rlnb.runs.errors import BadInput

AT_HOME, ON_SITE = 0.5, 0.25
CORNERS = HALF * np.array([1 + 1j, -1 + 1j, -1 - 1j, 1 - 1j])


def _rows(*features: np.ndarray) -> np.ndarray:
    """Features side by side on a new last axis. A complex one is two."""
    parts = [p for x in features for p in ((x.real, x.imag) if np.iscomplexobj(x) else (x,))]
    return np.stack(np.broadcast_arrays(*parts), -1, dtype=np.float32)


class Boxes(Counting):
    """An action is pushes along x and y and a turn, each from 0 to 10, then lock, then grab."""

    world = ("counts", "homes", "sites", "discarded", *Floor.arrays)
    starts: Starts

    def __init__(
        self, count: int, seed: int, agents: int, boxes: int, sites: int, side: int, see_all: bool
    ):
        self.agents, self.side = whole_number("agents", agents, 1, 32), side
        whole_number("boxes", boxes, 1, 32), whole_number("floor", side, 2, 100)
        if agents + boxes + sites > side**2:
            raise BadInput(f"That many agents and boxes do not fit on floor = {side}. Raise it.")
        if see_all not in (False, True):
            raise BadInput(f"env_args has see_all = {see_all!r}. Give true or false.")
        self.see_all = see_all
        layout = {"self": [10], "agent": [agents - 1, 7], "box": [boxes, 11], "site": [sites, 3]}
        actions, offsets = (
            spaces.MultiDiscrete([11] * 3 + [2] * 2),
            dict.fromkeys(list(layout)[1:], 0),
        )
        agent = agent_spec(layout, actions, offsets=offsets, events=list(self.events))
        self.spec = Team.of({f"agent_{i}": agent for i in range(agents)})
        super().__init__(count, seed)
        self.floor = Floor(count, agents, boxes, side)
        vars(self).update({name: getattr(self.floor, name) for name in Floor.arrays})
        self.homes, self.sites = (np.zeros((count, n), complex) for n in (agents, sites))
        self.discarded = np.zeros(count)  # since the last episode that counted
        self.others = np.array([np.delete(np.arange(agents), i) for i in range(agents)])

        kinds = np.repeat([0, 1, 2], [agents, boxes, sites])
        both = RADIUS + HALF
        gaps = np.array([[2 * RADIUS, both, 0], [both, 2 * HALF, ON_SITE], [0, ON_SITE, 2 * HALF]])
        reach = side / 2 - np.array([RADIUS, HALF, 3 * HALF])[kinds]
        self.starts = plane_starts(reach, gaps[np.ix_(kinds, kinds)], self._easy)

    def _easy(self, count: int, random: Random) -> np.ndarray:
        """Each agent is beside a box, and each site too."""
        agents, boxes, sites = self.agents, self.floor.welded.shape[2], self.sites.shape[1]
        places = random.uniform(-1, 1, (count, 2 * boxes)).view(complex)
        near = [
            places[:, np.arange(n) % boxes] + far * np.exp(2j * np.pi * random.random((count, n)))
            for n, far in ((agents, 0.47), (sites, 0.35))
        ]
        return np.ascontiguousarray(np.hstack([near[0], places, near[1]])).view(float)

    def draw_starts(self, count: int) -> np.ndarray:
        high = np.asarray(self.starts.high)
        return self.starts.legal(self.random.uniform(-high, high, (count, len(high))), self.random)

    def restart(self, worlds: np.ndarray) -> None:
        self.arrange(worlds, self.draw_starts(len(worlds)))

    def arrange(self, worlds: np.ndarray, starts: np.ndarray) -> None:
        points, bodies = starts.reshape(len(worlds), -1, 2), self.floor.joints.shape[1]
        headings = self.random.uniform(-np.pi, np.pi, (len(worlds), self.agents))
        self.floor.arrange(worlds, points[:, :bodies], headings)
        places = points @ (1, 1j)
        self.homes[worlds], self.sites[worlds] = places[:, : self.agents], places[:, bodies:]

    @property
    def locked(self) -> np.ndarray:
        return self.floor.welded[:, -1]

    def act(self, actions: np.ndarray) -> None:
        self.floor.handle(actions[..., 3] > 0, actions[..., 4] > 0)

    def move(self, actions: np.ndarray) -> None:
        self._broken = self.floor.simulate(0.18 * (actions[..., :3] - 5))
        self.time[self._broken] = self.time_limit

    def step(self, actions: np.ndarray) -> Step:
        """An episode that blows up is cut short at its last sound state, and leaves no record."""
        step = super().step(actions)
        self.discarded += self._broken
        step.episodes = [episode for episode in step.episodes if not self._broken[episode.env]]
        for episode in step.episodes:
            episode.measures["discarded"] = self.discarded[episode.env].item()
            self.discarded[episode.env] = 0
        return step

    @abstractmethod
    def success(self) -> np.ndarray: ...

    def measures(self) -> dict[str, np.ndarray]:
        return {"success_rate": self.success()} | super().measures()

    def observe(self) -> Observation:
        n, floor = self.agents, self.floor
        at, heading = floor.places, floor.headings
        speed, spin = floor.speeds[..., 0] + 1j * floor.speeds[..., 1], floor.speeds[..., 3]
        offset = at[:, None] - at[:, :n, None]
        clock, home = self.time[:, None] / self.time_limit, self.homes - at[:, :n]
        own = _rows(at[:, :n], heading[:, :n], speed[:, :n], spin[:, :n], home, clock)
        bodies = _rows(offset, heading[:, None], speed[:, None], spin[:, None])
        bearing = offset[..., n:] / heading[:, :n, None]
        more = _rows(np.exp(1j * np.angle(bearing)), self.locked[:, None], floor.welded[:, :n])
        if not self.see_all:
            shown = floor.in_sight()[..., None]
            bodies, more = bodies * shown, more * shown[:, :, n:]
        agents = bodies[:, np.arange(n)[:, None], self.others]
        sites = _rows(self.sites[:, None] - at[:, :n, None], np.ones(1))
        parts = own, agents, np.concatenate([bodies[:, :, n:], more], 3), sites
        return {VECTOR: np.concatenate([part.reshape(self.count, n, -1) for part in parts], 2)}

    def render(self) -> np.ndarray:
        """From above. A locked box is pink, a ring is a home, and a green square a site."""
        n, sketch = self.agents, Sketch(0, self.side)
        at, heading = self.floor.places[0], self.floor.headings[0]
        for site in self.sites[0]:
            sketch.square(site, HALF + 0.04, GREEN)
        for home in self.homes[0] if not self.sites.size else ():
            sketch.ring(home, AT_HOME, BLUE)
        for j, locked in enumerate(self.locked[0], n):
            sketch.polygon(at[j] + heading[j] * CORNERS, PINK if locked else ORANGE)
        for i in range(n):
            for held in at[n:][self.floor.welded[0, i]]:
                sketch.line(at[i], held, DARK, 8)
            for side in (-VIEW, VIEW):
                sketch.line(at[i], at[i] + 0.4 * heading[i] * np.exp(1j * side), BLUE)
            sketch.disc(at[i], RADIUS, BLUE)
        return sketch.picture()


class Lock(Boxes):
    """`progress` is the way made towards the open boxes, or once there are none, towards home."""

    time_limit = 60
    events = ("all_locked", "success", "lock", "progress")
    weights = (0.2, 1, 0, 0)

    def __init__(
        self,
        count: int,
        seed: int,
        agents: int = 2,
        boxes: int = 2,
        floor: int = 6,
        see_all: bool = False,
    ):
        super().__init__(count, seed, agents, boxes, 0, floor, see_all)

    def from_home(self) -> np.ndarray:
        return abs(self.floor.places[:, : self.agents] - self.homes)

    def success(self) -> np.ndarray:
        return np.logical_and(self.locked.all(1), (self.from_home() < AT_HOME).all(1))

    def way_left(self) -> np.ndarray:
        to_boxes = (self.floor.gaps().min(1) * ~self.locked).sum(1)
        return np.where(self.locked.all(1), self.from_home().sum(1), to_boxes)

    def play(self, actions: np.ndarray) -> tuple[list[np.ndarray], np.ndarray]:
        locks = self.locked.sum(1)
        self.act(actions)
        before = self.way_left()
        self.move(actions)
        locks, progress = self.locked.sum(1) - locks, before - self.way_left()
        events = np.stack([self.locked.all(1), self.success(), locks, progress])
        return [x[:, None].repeat(self.agents, 1) for x in events], np.zeros(self.count, bool)

    def measures(self) -> dict[str, np.ndarray]:
        home = (self.from_home() < AT_HOME).mean(1)
        return super().measures() | {"locked": self.locked.mean(1), "at_home": home}


class Blueprint(Boxes):
    """`approach` is the way that agents make towards each site's nearest box, and `progress` the
    way that this box makes towards the site."""

    time_limit = 150
    events = ("built", "approach", "progress")
    weights = (3, 0, 0)

    def __init__(
        self,
        count: int,
        seed: int,
        agents: int = 1,
        boxes: int = 1,
        sites: int = 1,
        floor: int = 6,
        see_all: bool = True,
    ):
        whole_number("sites", sites, 1, whole_number("boxes", boxes, 1, 32))
        if sites > (whole_number("floor", floor, 2, 100) - 1) ** 2:
            raise BadInput(f"{sites} sites do not fit on floor = {floor}. Raise it.")
        super().__init__(count, seed, agents, boxes, sites, floor, see_all)

    def ways_left(self) -> np.ndarray:
        """[2, envs, sites]: from the agents to each site's nearest box, and from there to it."""
        apart = abs(self.sites[:, :, None] - self.floor.places[:, None, self.agents :])
        to_box = np.take_along_axis(self.floor.gaps().min(1), apart.argmin(2), 1)
        return np.stack([to_box, apart.min(2)])

    def success(self) -> np.ndarray:
        return (self.ways_left()[1] < ON_SITE).all(1)

    def play(self, actions: np.ndarray) -> tuple[list[np.ndarray], np.ndarray]:
        before = self.ways_left()
        self.act(actions)
        self.move(actions)
        built, made = self.success(), (before - self.ways_left()).sum(2)
        events = built * self.sites.shape[1], *made
        return [x[:, None].repeat(self.agents, 1) for x in events], built
