"""Our battles beside jaxmarl's SMAX: `against_jaxmarl.py [RUN_FOLDER]`, which `make smax` runs.

It compares the rules step for step, or with a run, that policy's share of wins in both.
"""

import sys

import jax
import numpy as np
from jaxmarl.environments.smax import HeuristicEnemySMAX, map_name_to_scenario

import rlnb
from rlnb.envs.names import BATTLES
from rlnb.envs.simulators.battles import Battle
from rlnb.envs.simulators.combat import ATTACK, MOVES, STOP, TICK, TICKS

TOLERANCE = 1e-4  # theirs is float32, in which positions near 32 are 4e-6 apart
STEPS, WORLDS = 60, 16


class Theirs:
    def __init__(self, name: str, count: int):
        self.env = env = HeuristicEnemySMAX(scenario=map_name_to_scenario(name))
        self.count, self.key = count, jax.random.key(0)
        self.advance, self.legal = map(
            jax.jit, map(jax.vmap, (env.step_env, env.get_avail_actions))
        )
        self.jitters = jax.jit(jax.vmap(self._jitters))
        self.obs, self.state = jax.vmap(env.reset)(self.keys())

    def keys(self):
        self.key, key = jax.random.split(self.key)
        return jax.random.split(key, self.count)

    def _jitters(self, key):
        """[ticks, units]: what they will add to a cooldown, given a step's key."""

        def tick(key, _):
            key, own = jax.random.split(key)
            each = jax.random.split(own, len(self.env.all_agents))
            return key, jax.vmap(lambda k: jax.random.uniform(k, (), float, -TICK, 2 * TICK))(each)

        return jax.lax.scan(tick, jax.random.split(key)[0], length=TICKS)[1]

    def stacked(self, values) -> np.ndarray:
        return np.stack([values[agent] for agent in self.env.agents], 1)

    def observe(self) -> dict[str, np.ndarray]:
        return {"vector": self.stacked(self.obs), "legal": self.stacked(self.legal(self.state)) > 0}

    def step(self, actions: np.ndarray, keys) -> tuple[np.ndarray, np.ndarray]:
        chosen = dict(zip(self.env.agents, actions.T, strict=True))
        self.obs, self.state, reward, done, _ = self.advance(keys, self.state, chosen)
        return self.stacked(reward), np.array(done["__all__"])

    def copy_to(self, ours: Battle) -> None:
        units = jax.tree.map(np.array, self.state.state)
        ours.position[:] = units.unit_positions @ (1, 1j)
        ours.health[:], ours.cooldown[:] = units.unit_health, units.unit_weapon_cooldowns
        moved = abs((units.prev_movement_actions @ (1, 1j))[..., None] - MOVES) < 0.01
        still = np.maximum(units.prev_attack_actions, STOP)
        ours.action[:] = np.where(moved.any(2), moved.argmax(2), still)


def with_their_luck(ours: Battle, before: dict, theirs: Theirs, jitters: np.ndarray) -> tuple:
    """The draws under which our enemies chase as theirs did, and our weapons are as late."""
    chase, their_moves = np.zeros(ours.goal.shape), Battle(ours.count, 0, ours.map_name)
    theirs.copy_to(their_moves)
    ours.luck = lambda: (np.full(chase.shape, draw), np.zeros(ours.health.shape))
    for draw in np.linspace(0, 1, 3 * ours.allies, endpoint=False) + 1e-9:
        ours.load_state_dict(before)
        ours.advance(their_moves.action[:, : ours.allies])
        chase[(ours.action == their_moves.action)[:, ours.allies :]] = draw
    ours.load_state_dict(before)
    ours.luck = lambda: (chase, np.zeros(ours.health.shape))
    ours.advance(their_moves.action[:, : ours.allies])
    since_shot = np.round((ours.stats[:, -1] - ours.cooldown) / TICK).astype(int)
    tick = (TICKS - 1 - since_shot).clip(0, TICKS - 1)
    ours.load_state_dict(before)
    return chase, np.take_along_axis(jitters, tick[:, None], 1)[:, 0].astype(float)


def compare(name: str) -> tuple[int, int]:
    """How many steps were compared, and in how many anything differs."""
    theirs, ours, random = Theirs(name, WORLDS), Battle(WORLDS, 0, name), np.random.default_rng(0)
    theirs.copy_to(ours)
    ours.goal[:] = 32 + 32j - ours.position[:, ours.allies :]
    going, compared, different = np.ones(WORLDS, bool), 0, 0
    for _ in range(STEPS):
        legal, keys = theirs.observe()["legal"], theirs.keys()
        eager = np.where(np.arange(legal.shape[2]) >= ATTACK, 3, 1)  # so that some battles are won
        actions = (random.random(legal.shape) * legal * eager).argmax(2)
        theirs.copy_to(ours)
        before, (reward, done) = ours.state_dict(), theirs.step(actions, keys)
        luck = with_their_luck(ours, before, theirs, np.array(theirs.jitters(keys)))
        ours.luck = lambda luck=luck: luck
        found, seen = ours.advance(actions), ours.observe()
        pairs = [*zip(found, (reward, done), strict=True)]
        pairs += [(seen[key], value) for key, value in theirs.observe().items()]
        pairs += [(seen["state"][:, 0], np.array(theirs.obs["world_state"]))]
        errors = np.hstack([abs(1.0 * a - b).reshape(WORLDS, -1) for a, b in pairs]).max(1)
        compared, different = (
            compared + going.sum(),
            different + (~(errors[going] < TOLERANCE)).sum(),
        )
        going &= ~done
    return compared, different


def wins(folder: str, episodes: int = 1000) -> None:
    run = rlnb.load(folder)
    theirs, policy = Theirs(run.config.env.removeprefix("battle:"), episodes), run.policy()
    going, won, first = np.ones(episodes, bool), 0, True
    while going.any():
        actions, first = policy.act(theirs.observe(), np.full(episodes, first)), False
        reward, done = theirs.step(actions, theirs.keys())
        won, going = won + (going & (reward[:, 0] >= 1)).sum(), going & ~done
    ours = run.evaluate(episodes)["win_rate"]
    print(f"{run.config.env}: {won / episodes:.1%} in jaxmarl, {ours:.1%} here, of {episodes:,}")


if sys.argv[1:]:
    wins(sys.argv[1])
else:
    counts = {name: compare(name) for name in BATTLES}
    for name, (compared, different) in counts.items():
        print(f"{name}: {different} of {compared} steps differ")
    # A distance that lies on a threshold can round either way.
    sys.exit(any(different > compared / 100 for compared, different in counts.values()))
