"""An edit never shows the result from before it, and what is no edit never loses the run."""

import importlib
import json
import os
import sys
import warnings
from pathlib import Path

import gymnasium as gym
import pytest
from helpers import result_of

import rlnb
from rlnb.methods.onpolicy import loop as on_policy

START = """
import collections, dataclasses, enum, functools, os, threading, types
import gymnasium as gym, numpy as np, torch, rlnb, toys
Method, env, arguments = rlnb.PPO, "CartPole-v1", {}
"""
# The probe ends long before step 100, so only the code and its values can tell of this term.
LATE = """
class Method(rlnb.PPO):
    def policy_loss(self, ratio, advantage):
        loss = super().policy_loss(ratio, advantage)
        if self.env_steps > 100:
            %s
        return loss
"""
TERM = LATE % "loss = loss + %s * ratio"
EARLY = TERM.replace("> 100", "> 0")
HALF = "class env(toys.Reach):\n    def step(self, action):\n        return super().step(%s)\n"
REGISTER = "gym.register(env := 'Edited-v0', 'gymnasium.envs.classic_control:PendulumEnv', %s)"
CHOICE = "(None, %s, %s)[§]"
EDITS = {  # § is 1, and then 2
    "a number": TERM % "§",
    "a class's space": "class env(toys.Reach):\n    action_space = gym.spaces.Box(-§, 5, (1,))",
    "a field": "class Box: pass\nbox = Box()\nbox.k = §" + TERM % "box.k",
    "a slot": "class Box:\n    __slots__ = ['k']\nbox = Box()\nbox.k = §" + TERM % "box.k",
    "a library object's field": "pull = torch.nn.LeakyReLU(§)" + TERM % "pull(-ratio)",
    "a field beside a lock": "class Box: pass\nbox = Box()\nbox.k, box.lock = §, threading.Lock()"
    + TERM % "box.k",
    "a field beside a log": "box = types.SimpleNamespace(k=§, seen=[])"
    + EARLY % "(box.seen.append(0) or box.k * (self.env_steps > 100))",
    "an enum": "class K(enum.Enum):\n    A = 1\n    B = 2\nk = K(§)" + TERM % "k.value",
    "a named tuple": "k = collections.namedtuple('K', 'k')(§)" + TERM % "k.k",
    "a dataclass's default": "@dataclasses.dataclass\nclass K:\n    k: int = §" + TERM % "K().k",
    "a tensor": "k = torch.tensor([§.0], dtype=torch.bfloat16)" + TERM % "k.float()",
    "a torch function": f"f = {CHOICE % ('torch.tanh', 'torch.sin')}" + TERM % "f(ratio)",
    "a numpy function": f"f = {CHOICE % ('np.tanh', 'np.sin')}" + TERM % "float(f(1))",
    "a partial": "f = functools.partial(torch.mul, other=§)" + TERM % "f(ratio)",
    "a keyword's default": "def f(*, k=§): return k" + TERM % "f()",
    "a cached function": "@functools.cache\ndef f(): return §" + TERM % "f()",
    "a property": "class K:\n    k = property(lambda self: §)" + TERM % "K().k",
    "a decorator": "def times(k):\n    return lambda f: functools.wraps(f)(lambda: k * f())\n"
    "@times(§)\ndef f(): return 1" + TERM % "f()",
    "a helper's import": "import helper" + TERM % "helper.f()",
    "an import inside": LATE % "from constants import K; loss = loss + K * ratio",
    "a data file": "import pathlib" + EARLY % "float(pathlib.Path('k.txt').read_text())",
    "a task's data file": "import pathlib\n"
    + HALF % "action * (self.taken < 40 or float(pathlib.Path('k.txt').read_text()))",
    "a generator's seed": "dice = np.random.default_rng(§)" + TERM % "dice.random()",
    "a registration's arguments": REGISTER % "50, False, 50, kwargs={'g': §.0}",
    "a registration's limit": REGISTER % "max_episode_steps=4§",
    "a registration's wrappers": REGISTER % "max_episode_steps=50, additional_wrappers=("
    "gym.wrappers.ClipReward.wrapper_spec(min_reward=-§, max_reward=None),)",
    "a registration behind a function": "gym.register('Edited-v0', toys.Reach, "
    "kwargs={'length': 9§})\ndef env(): return gym.make('Edited-v0')",
    "a patched method": "usual = rlnb.PPO.policy_loss\nrlnb.PPO.policy_loss = "
    "functools.wraps(usual)(lambda self, r, a: usual(self, r, a) + § * r * (self.env_steps > 100))",
    "a patched task": "kind = gym.envs.classic_control.CartPoleEnv\nusual = kind.step\n"
    "kind.step = lambda self, a: (usual(self, a)[0], §.0, False, False, {})",
    "a patched constant": "rlnb.nn.optimiser.Optimiser.betas = 0.§, 0.999",
}


@pytest.fixture
def restart(monkeypatch):
    """Gives a function that imports the user's files anew, as a fresh kernel would."""
    from gymnasium.envs.classic_control import CartPoleEnv

    from rlnb.nn.optimiser import Optimiser

    monkeypatch.syspath_prepend(".")
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    patched = (rlnb.PPO, "policy_loss"), (CartPoleEnv, "step"), (Optimiser, "betas")
    originals = [(owner, name, vars(owner)[name]) for owner, name in patched]

    def forget():
        for original in originals:
            setattr(*original)
        for name in ("cell", "helper", "constants"):
            sys.modules.pop(name, None)
        gym.registry.pop("Edited-v0", None)

    def load(code, value="1"):
        forget()
        files = {"cell.py": START + code, "constants.py": "K = §", "k.txt": "§"}
        files["helper.py"] = "from constants import K\ndef f(): return K"
        for name, text in files.items():
            Path(name).write_text(text.replace("§", value))
        importlib.invalidate_caches()
        return importlib.import_module("cell")

    yield load
    forget()


def train(cell, **changes):
    values = {"env": cell.env, "preset": "smoke", "steps": 200} | changes
    return rlnb.train(cell.Method, rlnb.configure(cell.Method, **values))


@pytest.mark.parametrize("code", EDITS.values(), ids=EDITS)
def test_an_edit_is_a_new_run_and_undoing_it_finds_the_old_one(code, restart):
    before, after = (train(restart(code, value)) for value in "12")
    assert before.path != after.path and result_of(before.path) != result_of(after.path)
    with pytest.raises(rlnb.BadInput, match="holds a different run: the .*code"):
        train(restart(code, "2"), out=str(before.path))
    with warnings.catch_warnings(action="error", category=UserWarning):
        assert train(restart(code, "1")).path == before.path
    runs = rlnb.load_runs("outputs")
    assert len(runs.groupby(["task", "variant"])) == 2


LOGS = {
    "a list": ("seen = []", "seen.append(ratio.mean().item())"),
    "a list's append": ("seen = []\nlog = seen.append", "log(ratio.detach())"),
    "a dict of lists": ("seen = collections.defaultdict(list)", "seen['ratio'].append(1)"),
    "a dict by step": ("seen = {}", "seen[str(self.env_steps)] = 1"),
    "a counter": ("seen = 0", "global seen; seen += 1"),
    "an array": ("seen = np.zeros(1)", "seen[0] += 1"),
    "a class's attribute": ("class seen: calls = 0", "seen.calls += 1; seen.last = 1"),
}


@pytest.mark.parametrize("when", ["> 0", "> 100"])
@pytest.mark.parametrize("made, filled", LOGS.values(), ids=LOGS)
def test_a_loss_that_logs_finds_its_run_and_its_seeds_are_pooled(made, filled, when, restart):
    code = made + LATE.replace("> 100", when) % filled
    cell = restart(code)
    run, _ = train(cell), train(cell, seed=1)
    assert train(cell).path == run.path == train(restart(code)).path
    assert rlnb.load_runs("outputs").variant.nunique() == 1


def test_the_probe_leaves_no_trace_in_a_log_or_on_the_screen(restart, capsys):
    cell = restart("seen = []" + EARLY % "(print('step') or seen.append(self.env_steps) or 0)")
    train(cell), train(cell)
    assert cell.seen == [100] * 4 + [200] * 4 and capsys.readouterr().out.count("step\n") == 8


def test_a_class_that_is_defined_again_on_top_of_itself_is_the_same_run(restart):
    again = """
class Method(Method):
    class Settings(Method.Settings):
        weight: float = rlnb.setting(1, "Of the pull")

    def policy_loss(self, ratio, advantage):
        return self.settings.weight * (ratio - 1) ** 2 - ratio * advantage
"""
    cell = restart(again)
    settings = rlnb.configure(cell.Method, preset="smoke", steps=200)
    run = train(cell, steps=100)
    exec(again, vars(cell))
    with pytest.warns(UserWarning, match="planned for 100"):
        assert rlnb.train(cell.Method, settings).path == run.path


@pytest.mark.parametrize("workers", [0, 1])
def test_what_is_recorded_is_the_code_that_ran_and_not_its_file(workers, restart):
    code = HALF % "action * §"
    cell = restart(code)
    Path("cell.py").write_text(START + code.replace("§", "2"))
    with warnings.catch_warnings(record=True, action="always") as said:
        old = train(cell, workers=workers)
    assert any("changed after its import" in str(w.message) for w in said) == bool(workers)
    assert "not quite the code that ran" in (old.path / "source.txt").read_text()
    assert result_of(old.path) == result_of(train(restart(code), out="fresh").path)
    assert train(restart(code, "2"), workers=workers).path != old.path


def test_members_that_would_miss_a_patch_train_in_this_process(restart):
    restart(EDITS["a patched method"])
    with pytest.warns(UserWarning, match="members train here"):
        rlnb.train(rlnb.RPG, rlnb.configure(rlnb.RPG, preset="smoke", threads=2, out="two"))
    rlnb.train(rlnb.RPG, rlnb.configure(rlnb.RPG, preset="smoke", out="one"))
    assert result_of("one/members/team-0") == result_of("two/members/team-0")


@pytest.mark.parametrize(
    "record, says",
    [
        ({"conditions": {"processor": "another"}}, "made with processor another"),
        ({"conditions": {"python": "3.1.0"}}, "made with python 3.1.0"),
        ({"package": "other"}, "rlnb's own files have been edited"),
    ],
)
def test_where_rlnb_cannot_tell_it_shows_the_run_and_says_so(record, says, restart):
    run = train(cell := restart(TERM % "§"))
    stored = run.summary["fingerprint"]
    if "conditions" in record:
        stored["conditions"] |= record["conditions"]
        stored["behaviour"] = ["rounded otherwise"]
    else:
        stored |= record
    (run.path / "summary.json").write_text(json.dumps(run.summary))
    with pytest.warns(UserWarning, match=f"cannot tell, since .*{says}"):
        assert train(cell).path == run.path


def test_code_that_does_not_repeat_keeps_its_run_and_is_told_so(restart):
    code = "dice = np.random.default_rng()" + EARLY % "dice.random()"
    run, _ = train(restart(code)), train(restart(code), seed=1)
    with pytest.warns(UserWarning, match="does not repeat"):
        assert train(restart(code)).path == run.path
    assert rlnb.load_runs("outputs").variant.nunique() == 1


def test_a_patched_function_of_a_module_counts(monkeypatch):
    cell = type("Cell", (), {"Method": rlnb.PPO, "env": "CartPole-v1"})
    run, usual = train(cell), on_policy.advantages
    monkeypatch.setattr(on_policy, "advantages", lambda *given: usual(*given))
    assert train(cell).path != run.path


@pytest.mark.parametrize(
    "method, name", [("PPO", "start_from"), ("Dreamer", "model_from"), ("Dreamer", "replay_from")]
)
def test_a_run_notices_that_its_source_has_been_trained_on(method, name):
    from helpers import train

    method = getattr(rlnb, method)
    train(method, out="source")
    first = train(method, **{name: "source"})
    assert train(method, **{name: "source"}).path == first.path
    with warnings.catch_warnings(action="ignore"):
        train(method, out="source", steps=120)
    second = train(method, **{name: "source"})
    assert result_of(second.path) == result_of(train(method, out="new", **{name: "source"}).path)
    assert rlnb.load_runs("outputs").variant.nunique() == 2
    with pytest.warns(UserWarning, match="an earlier state of its source source"):
        train(method, out=str(first.path), **{name: "source"})
    os.rename("source", "gone")
    assert train(method, **{name: "source"}).path in (first.path, second.path)
