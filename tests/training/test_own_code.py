import importlib.util
import sys
from pathlib import Path

import gymnasium as gym
import pytest
import toys
from helpers import result_of, train

import rlnb
from rlnb.runs.inventory import Inventory
from rlnb.runs.ownership import is_users_import

SOURCE = '''
import types
import numpy as np
import torch
import toys
import rlnb

SHARP = 2
OPTIONS = types.SimpleNamespace(slope=1, kinds={"a"})

def squash(x):
    return torch.tanh(x * OPTIONS.slope)

class Mine(rlnb.Dreamer):
    class Settings(rlnb.Dreamer.Settings):
        boost: float = rlnb.setting(1.5, "More reward loss", gt=0)

    def __init__(self, settings, spec=None):
        super().__init__(settings, spec)
        self.probe = torch.nn.Linear(self.model.size, 1)
        self.probe_optimiser = torch.optim.SGD(self.probe.parameters(), 0.1, momentum=0.9)
        self.dice, self.calls = np.random.default_rng(0), 0

    def reward_loss(self, predicted, real):
        """A loss of my own."""
        self.calls += 1
        return self.settings.boost * squash(predicted - real).pow(SHARP).mean() * self.calls

    def improve(self, z, batch):
        loss = (self.probe(z) - self.dice.random() - torch.rand(())).square().mean()
        self.probe_optimiser.zero_grad()
        loss.backward()
        self.probe_optimiser.step()
        return super().improve(z, batch) | {"loss/probe": loss}

class Slope(toys.Reach):
    def step(self, action):
        return super().step(action * 0.5)
'''


def module(*edit):
    path = Path(f"mine{len(list(Path().glob('mine*')))}.py").absolute()
    assert not edit or edit[0] in SOURCE
    path.write_text(SOURCE.replace(*edit) if edit else SOURCE)
    spec = importlib.util.spec_from_file_location(path.stem, path)
    sys.modules[path.stem] = found = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(found)
    return found


def test_own_settings_metrics_and_modules_are_checked_logged_and_resumed():
    mine = module().Mine
    with pytest.raises(rlnb.BadInput, match="boost = -1.*> 0"):
        train(mine, boost=-1)
    train(mine, out="run", steps=40, eval_every=999)
    run = train(mine, out="run", eval_every=999)
    assert result_of("run")[0] == result_of(train(mine, out="whole").path)[0]
    assert "loss/probe" in set(run.metrics.name) and run.config.boost == 1.5


@pytest.mark.parametrize(
    "edit, same",
    [
        (("self.calls += 1", "self.calls  +=  1  # count"), True),
        (("A loss of my own.", "Better words."), True),
        (("* self.calls", "/ self.calls"), False),
        (("SHARP = 2", "SHARP = 4"), False),
        (("slope=1", "slope=2"), False),
        (('{"a"}', '{"b"}'), False),
        (("torch.tanh", "torch.sin"), False),
    ],
)
def test_a_run_is_its_code_with_all_that_it_calls(edit, same):
    before, after = (Inventory({"method": found.Mine}) for found in (module(), module(*edit)))
    assert (before.parts == after.parts) == same


def test_an_edited_environment_is_a_new_run():
    run = train(env=module().Slope)
    assert train(env=module().Slope).path == run.path != train(env=module("0.5", "0.6").Slope).path
    with pytest.raises(rlnb.BadInput, match="the environment's code is"):
        train(env=module("0.5", "0.7").Slope, out=str(run.path))


def test_loading_needs_the_users_classes_and_never_falls_back():
    mine = module()
    train(mine.Mine, env=mine.Slope, out="run")
    for method in (None, rlnb.Dreamer):
        with pytest.raises(rlnb.BadInput, match=r"rlnb.load\(folder, method=Mine\)"):
            rlnb.load("run", method).restore()
    assert rlnb.load("run", mine.Mine).policy()([0.2]).shape == (1,)
    with pytest.raises(rlnb.BadInput, match=r"rlnb.load\(folder, env=Slope\)"):
        rlnb.load("run").make_env()
    assert type(rlnb.load("run", env=mine.Slope).make_env().unwrapped) is mine.Slope
    with pytest.warns(UserWarning, match="code of Mine has changed"):
        rlnb.load("run", module("SHARP = 2", "SHARP = 4").Mine).policy()


def test_state_that_cannot_be_saved_is_refused_before_training():
    with pytest.raises(rlnb.BadInput, match="cannot hold self.calls, a set"):
        train(module("default_rng(0), 0", "default_rng(0), set()").Mine)
    assert not Path("outputs").exists()


def test_printing_or_sampling_a_space_still_finds_the_run():
    class Task(toys.Reach):
        observation_space = gym.spaces.Box(-2, 2, (1,))

    first = train(env=Task)
    print(Task.observation_space, Task.observation_space.sample())
    assert train(env=Task).path == first.path


def test_a_package_that_pip_put_beside_the_users_files_is_not_theirs(tmp_path, monkeypatch):
    files = {
        "theirs-1.0.dist-info/RECORD": "theirs/__init__.py,,\n",
        "theirs/__init__.py": "",
        "beside.py": "",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    assert is_users_import("beside") and not is_users_import("theirs")
