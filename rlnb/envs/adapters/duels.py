"""A turn-based game for two, as one player meets it: the other's moves are part of the task."""

from collections.abc import Callable
from contextlib import closing
from typing import Any

import numpy as np

from rlnb.envs.adapters.gym_batch import Factory, draw
from rlnb.envs.adapters.slots import episode_seed, mask_in
from rlnb.envs.adapters.turns import takes_turns
from rlnb.envs.base import BatchedEnv, Episode, Step, stack
from rlnb.envs.layers import number
from rlnb.envs.observations import LEGAL, Observation
from rlnb.envs.spaces import Spec
from rlnb.runs.errors import BadInput, RunFailed

NOT_A_DUEL = (
    "Self-play takes a turn-based PettingZoo game for two players. "
    "Use the notebook ppo for one agent, or mappo for any team."
)
Opponent = Callable[[Observation, np.ndarray], np.ndarray]  # at these tables [n] -> moves [n, ...]


class Table:
    """One game, with the moves that rebuild it from its seed. The learner has the `seat`."""

    def __init__(self, game: Any, spec: Spec, index: int, seed: int, time_limit: int):
        self.game, self.spec = game, spec
        self.index, self.seed, self.time_limit = index, seed, time_limit
        self.players, self.episode = list(game.possible_agents), -1
        self.moves: list[np.ndarray] = []

    def reset(self) -> None:
        self.episode, self.moves, self.decisions = self.episode + 1, [], 0
        self.game.reset(seed=episode_seed(self.seed, self.index, self.episode))
        self.seat = self.players[(self.index + self.episode) % 2]  # it takes both sides in turn
        self.opens = self.game.agent_selection == self.seat
        self.scores = dict.fromkeys(self.players, 0.0)
        self._look()

    def move(self, action: np.ndarray) -> None:
        self.game.step(self.spec.act(action))
        self.moves.append(action)
        self.decisions += self.mover == self.seat
        for player, reward in self.game.rewards.items():
            self.scores[player] += number(reward)
        self._look()

    def _look(self) -> None:
        self.mover = self.game.agent_selection
        self.terminated = any(self.game.terminations.values())
        late = self.decisions >= self.time_limit and self.mover == self.seat
        stuck = len(self.moves) >= 100 * self.time_limit  # the other never gives up its turn
        self.over = self.terminated or any(self.game.truncations.values()) or late or stuck

    def observe(self, player: Any) -> Observation:
        mask = mask_in(self.game.infos.get(player), self.spec)
        return self.spec.observe(self.game.observe(player), mask)

    def record(self) -> Episode:
        own, other = sorted(self.players, key=lambda player: player != self.seat)
        lead, side = self.scores[own] - self.scores[other], "first" if self.opens else "second"
        rates = {"win_rate": float(lead > 0), "loss_rate": float(lead < 0)}
        rates |= {f"{side}/{name}": rate for name, rate in rates.items()}
        return Episode(self.index, self.scores[own], self.decisions, rates)


class Duels(BatchedEnv):
    """One step is the learner's move and the answer of the `opponent`, by default a random one."""

    def __init__(self, factory: Factory, count: int, seed: int):
        super().__init__(count, seed)
        # A game that can draw may set up its screen at every reset, which takes longer than play.
        self.factory, games = factory, [factory(draws=False) for _ in range(count)]
        self.spec = _spec_of(games[0], factory, seed)
        limit = factory.limit_of(games[0])
        self.tables = [Table(game, self.spec, i, seed, limit) for i, game in enumerate(games)]
        self.random = np.random.default_rng(seed)
        self.opponent: Opponent = self.random_moves

    def random_moves(self, obs: Observation, tables: np.ndarray) -> np.ndarray:
        luck = self.random.random((len(tables), self.spec.action_size))
        luck = luck * obs[LEGAL][:, 0] if LEGAL in obs else luck
        factors = np.split(luck, np.cumsum(self.spec.classes)[:-1], 1)
        return np.stack([factor.argmax(1) for factor in factors], 1)

    def _answer(self, tables: list[Table]) -> None:
        """The opponent moves at all tables at once, until the learner's turn has come at each."""
        while tables := [t for t in tables if not t.over and t.mover != t.seat]:
            obs = stack([table.observe(table.mover) for table in tables])
            moves = self.opponent(obs, np.array([table.index for table in tables]))
            for table, move in zip(tables, moves, strict=True):
                table.move(np.ravel(move))

    def _begin(self, tables: list[Table]) -> None:
        for _ in range(100):
            for table in tables:
                table.reset()
            self._answer(tables)
            if not (tables := [table for table in tables if table.over]):
                return
        raise RunFailed("100 games in a row ended before the learner's first turn")

    def _observe(self, tables: list[Table]) -> Observation:
        return stack([table.observe(table.seat) for table in tables])

    def reset(self) -> Observation:
        self._begin(self.tables)
        return self._observe(self.tables)

    def step(self, actions: np.ndarray) -> Step:
        before = np.array([table.scores[table.seat] for table in self.tables])
        for table, action in zip(self.tables, actions.copy(), strict=True):
            table.move(action.ravel())
        self._answer(self.tables)
        rows = [(t.scores[t.seat], t.terminated, t.over and not t.terminated) for t in self.tables]
        after, terminated, truncated = (np.array(x)[:, None] for x in zip(*rows, strict=True))
        obs, reward = self._observe(self.tables), (after - before[:, None]).astype(np.float32)
        step = Step(obs, reward, terminated, truncated, obs, self.count)
        if ended := [table for table in self.tables if table.over]:
            step.episodes = [table.record() for table in ended]
            self._before_restart()
            self._begin(ended)
            step.obs = {key: array.copy() for key, array in obs.items()}
            for key, array in self._observe(ended).items():
                step.obs[key][step.ended] = array
        return step

    def state_dict(self) -> dict[str, Any]:
        tables = [{"episode": t.episode, "moves": np.array(t.moves)} for t in self.tables]
        return {"tables": tables, "random": self.random.bit_generator.state}

    def load_state_dict(self, state: dict[str, Any]) -> bool:
        self.random.bit_generator.state = state["random"]
        for table, stored in zip(self.tables, state["tables"], strict=True):
            if stored["episode"] >= 0:
                table.episode = stored["episode"] - 1
                table.reset()
                for move in stored["moves"]:
                    table.move(move)
                    if table.over:
                        return False
        return True

    def render(self) -> np.ndarray:
        table = self.tables[0]
        with closing(self.factory()) as game:
            game.reset(seed=episode_seed(table.seed, table.index, table.episode))
            for move in table.moves:
                game.step(self.spec.act(move))
            return draw(game)

    def close(self) -> None:
        for table in self.tables:
            table.game.close()


def _spec_of(game: Any, factory: Factory, seed: int) -> Spec:
    if not takes_turns(game) or len(game.possible_agents) != 2:
        game.close()
        raise BadInput(NOT_A_DUEL)
    game.reset(seed=episode_seed(seed, 0, 0))
    masked = any(info and "action_mask" in info for info in game.infos.values())
    one, other = (
        Spec.from_spaces(game.observation_space(p), game.action_space(p), factory.reading, masked)
        for p in game.possible_agents
    )
    if one != other or not one.discrete:
        raise BadInput(
            "In self-play one policy plays both sides, so they need the same spaces, and discrete "
            "actions. Use the notebook mappo, with share_policy = agent."
        )
    return one
