"""One PettingZoo environment, whose agents may come and go, and may take turns."""

from typing import Any

import numpy as np

from rlnb.envs.adapters.slots import Outcome, Slot, event_names, mask_in, numbers_in
from rlnb.envs.adapters.turns import Turns, takes_turns
from rlnb.envs.base import Episode
from rlnb.envs.layers import number
from rlnb.envs.observations import ALIVE, LEGAL, MASK, STATE, Observation
from rlnb.envs.reading import Reading
from rlnb.envs.spaces import Spec, Team


class TeamSlot(Slot):
    spec: Team

    def __init__(self, env: Any, index: int, seed: int, reading: Reading, time_limit: int):
        super().__init__(Turns(env) if takes_turns(env) else env, index, seed, reading)
        self.names, self.time_limit, self.ask_mask = list(env.possible_agents), time_limit, None

    def read_spec(self) -> Spec:
        env, events = self.env, event_names(self.env)
        central = getattr(env, "metadata", {}).get("critic_sees_state")
        some_mask = any(MASK in self._info_of(name) for name in self.names)
        members = {}
        for name in self.names:
            seen, actions = env.observation_space(name), env.action_space(name)
            # An agent that has not joined or moved yet may get a mask when it does.
            chooses = Spec.from_spaces(seen, actions, self.reading).discrete
            mask = MASK in self._info_of(name) or (some_mask and chooses)
            members[str(name)] = Spec.from_spaces(seen, actions, self.reading, mask, events=events)
        return Team.of(members, int(np.prod(env.state_space.shape)) if central else 0)

    def _info_of(self, name: Any) -> Any:
        return self.info.get(name) or {}

    def reset(self, start: np.ndarray | None = None) -> None:
        super().reset(start)
        self.last_infos: dict[Any, Any] = {}
        self.over: set[Any] = set()  # agents that have ended, though `agents` still lists them
        self.took_part = set(self.env.agents)

    def playing(self) -> list[bool]:
        return [name in self.env.agents and name not in self.over for name in self.names]

    def observe(self) -> Observation:
        pairs = zip(self.names, self.spec.agents, strict=True)
        masks = {name: mask_in(self._info_of(name), spec, self.strict) for name, spec in pairs}
        obs = self.spec.observe(self.raw, masks)
        obs[ALIVE] = np.array(self.playing())
        if isinstance(self.env, Turns) and LEGAL in obs:
            self._make_others_wait(obs[LEGAL])
        if self.spec.state_size:
            state = np.ravel(self.env.state()).astype(np.float32)
            obs[STATE] = np.tile(state, (len(self.names), 1))
        return obs

    def _make_others_wait(self, legal: np.ndarray) -> None:
        """With a single choice, an agent that is not to move has nothing to learn."""
        for flags, name, spec in zip(legal, self.names, self.spec.agents, strict=True):
            if name != self.env.mover:
                flags[:] = False
                flags[np.cumsum([0, *spec.classes[:-1]])] = True

    def advance(self, action: Any) -> Outcome:
        chosen = {agent: action[str(agent)] for agent in self.env.agents}
        self.raw, rewards, ends, cuts, infos = self.env.step(chosen)
        self.info, listed = infos or {}, set(self.env.agents)
        self.latest_infos = [self._info_of(name) for name in self.names]
        self.last_infos |= {name: self._info_of(name) for name in self.info}
        self.over = {n for n in listed if n in self.over or ends.get(n) or cuts.get(n)}
        self.took_part |= listed
        late = self.length + 1 >= self.time_limit
        playing = dict(zip(self.names, self.playing(), strict=True))
        truncated = [late if playing[n] else bool(cuts.get(n) and not ends.get(n)) for n in playing]
        terminated = [not (playing[n] or cut) for n, cut in zip(playing, truncated, strict=True)]
        return [number(rewards.get(name, 0)) for name in self.names], terminated, truncated, 1

    def record(self) -> Episode:
        infos = [numbers_in(self.last_infos.get(name, {})) for name in self.names]
        measures = {
            key: float(np.mean([info[key] for info in infos if key in info]))
            for key in dict.fromkeys(key for info in infos for key in info)
        }
        scores = {i: self.scores[i] for i, name in enumerate(self.names) if name in self.took_part}
        if len(self.spec.groups) > 1:
            for group, agents in self.spec.groups.items():
                if own := [scores[i] for i in agents if i in scores]:
                    measures[f"return/{group}"] = float(np.mean(own))
        counts = zip(self.spec.events, (self.counts / len(scores)).tolist(), strict=True)
        measures |= {f"events/{name}": count for name, count in counts}
        return Episode(self.index, float(np.mean(list(scores.values()))), self.length, measures)
