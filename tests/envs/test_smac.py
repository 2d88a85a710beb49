"""The game cannot be installed here, so a stand-in speaks its interface over our battles."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import tiny, train
from pettingzoo.test import parallel_api_test, parallel_seed_test

import rlnb
from rlnb.envs.make import make_batch
from rlnb.envs.simulators.battles import Battle


class StarCraft2Env:
    def __init__(self, map_name, seed=None, limit=60):
        self.battle, self.limit = Battle(1, seed or 0, map_name), limit
        self.ours = [4, 4, 0, 2, 1, 3, *range(5, self.battle.spec.action_size)]

    def get_env_info(self):
        spec = self.battle.spec
        sizes = {"state_shape": spec.state_size, "obs_shape": spec.vector_size}
        agents = {"n_agents": len(spec.agents), "n_actions": len(self.ours)}
        return sizes | agents | {"episode_limit": self.limit}

    def reset(self):
        self.obs, self.time = self.battle.reset(), 0
        return self.get_obs(), self.get_state()

    def get_obs(self):
        return list(self.obs["vector"][0])

    def get_state(self):
        return self.obs["state"][0, 0]

    def get_avail_actions(self):
        legal, alive = self.obs["legal"][0][:, self.ours], self.obs["vector"][0].any(1)
        legal[:, 0], legal[:, 1] = ~alive, alive
        return legal.astype(int).tolist()

    def step(self, actions):
        assert all(row[a] for row, a in zip(self.get_avail_actions(), actions, strict=True))
        step = self.battle.step(np.take(self.ours, actions)[None])
        self.obs, self.time = step.final_obs, self.time + 1
        won = any(episode.measures["win_rate"] for episode in step.episodes)
        info = {"battle_won": won, "dead_allies": int((~self.obs["vector"][0].any(1)).sum())}
        return 10 * step.reward[0, 0], bool(step.episodes) or self.time >= self.limit, info

    def close(self):
        pass


@pytest.fixture
def game(monkeypatch, tmp_path):
    module = SimpleNamespace(
        StarCraft2Env=StarCraft2Env, get_smac_map_registry=lambda: ["3m", "8m"]
    )
    for name in ("smac.env", "smac.env.starcraft2.maps.smac_maps"):
        monkeypatch.setitem(sys.modules, name, module)
    monkeypatch.setenv("SC2PATH", str(tmp_path))


def test_it_passes_pettingzoos_checks(game):
    parallel_api_test(rlnb.make_env("smac:3m"), 70)
    parallel_seed_test(lambda: rlnb.make_env("smac:3m"))


def test_mappo_trains_with_the_state_for_its_critic_and_reports_wins(game):
    run = train(rlnb.MAPPO, env="smac:3m")
    assert run.summary["eval"]["win_rate"] == 0
    assert run.method().networks[0].critic.body.numbers.size == 75 + 72


@pytest.mark.parametrize(
    "limit, theirs, ending", [(3, 45, "late"), (60, 45, "lost"), (60, 1, "won")]
)
def test_a_timeout_is_told_from_a_defeat_and_from_a_win(game, limit, theirs, ending):
    env = make_batch(tiny(rlnb.MAPPO, env="smac:3m", env_args={"limit": limit}), 1, 0)
    obs = env.reset()
    battle = env.slots[0].env.game.battle
    assert (obs["state"] == battle.observe()["state"]).all()
    battle.health[0, 3:] = theirs
    while True:
        last_legal = 8 - obs["legal"][..., ::-1].argmax(2)  # a shot if there is one
        step = env.step(np.where((last_legal > 5) & (theirs == 1), last_legal, 1))
        if (obs := step.obs) and step.episodes:
            break
    assert step.truncated.all() == (ending == "late") != step.terminated.all()
    assert step.episodes[0].measures["win_rate"] == (ending == "won")


def test_what_is_missing_is_named(game, monkeypatch):
    with pytest.raises(rlnb.BadInput, match="no map '3n'.*3m"):
        rlnb.make_env("smac:3n")
    monkeypatch.setenv("SC2PATH", "nowhere")
    with pytest.raises(rlnb.BadInput, match="not in nowhere.*set SC2PATH.*battle:3m"):
        rlnb.make_env("smac:3m")
    monkeypatch.setitem(sys.modules, "smac.env", None)
    with pytest.raises(rlnb.BadInput, match="needs StarCraft II.*oxwhirl/smac"):
        rlnb.make_env("smac:3m")


def test_messages_too_old_for_protobuf_are_explained(monkeypatch, tmp_path):
    (tmp_path / "smac").mkdir()
    made_the_old_way = "descriptor.EnumValueDescriptor('a', 0, 0)"
    (tmp_path / "smac" / "__init__.py").write_text(
        f"from google.protobuf import descriptor\n{made_the_old_way}\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(rlnb.BadInput, match="older protobuf.*battle:3m"):
        rlnb.make_env("smac:3m")
