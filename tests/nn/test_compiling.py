"""A compiled function is the function: whatever it does, and whatever changes around it."""

import copy
import gc
import time
import traceback
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from helpers import METHODS, hash_of, resumes_bit_for_bit, tiny, train, trained
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torch.nn.modules.module import register_module_forward_hook

import rlnb
from rlnb.nn.compiling import compiled as compiling
from rlnb.nn.compiling.compiled import Compiled
from rlnb.nn.optimiser import Optimiser

PLAYED = "played from a recording"
DREAMS = {"steps": 100, "updates": 5}
ROLLOUTS = {"steps": 420, "epochs": 4}
CASES = [(name, DREAMS) for name in METHODS] + [
    ("Dreamer", DREAMS | {"env": "gym:toys:Mixed-v0", "critics": 2, "overshooting": 3}),
    ("Dreamer", DREAMS | {"env": "gym:toys:Choose-v0", "warmup": 15}),
    ("Plan2Explore", DREAMS | {"steps": 200, "adapt_steps": 60}),
    ("SAC", {"steps": 200, "updates": 5}),
    ("DQN", {"steps": 200, "updates": 5, "env": "Taxi-v4"}),
    ("PPO", ROLLOUTS),
    ("PPO", ROLLOUTS | {"env": "gym:CartPole-v1", "critic_warmup": 300, "lr_decay": True}),
    ("PPO", ROLLOUTS | {"net": "gru", "huber": 1, "value_clip": 0.2, "value_norm": "popart"}),
    ("MAPPO", ROLLOUTS | {"steps": 800}),
    ("MAPPO", ROLLOUTS | {"env": "battle:3m", "steps": 800}),
    ("A2C", {"env": "gym:toys:Lamp-v0", "rollout": 4, "steps": 200}),
]


@pytest.mark.parametrize(("name", "changes"), CASES)
def test_a_compiled_method_learns_the_very_same_weights(name, changes):
    plain, fast = (trained(getattr(rlnb, name), compile=on, **changes) for on in (False, True))
    assert hash_of(plain.state_dict()["weights"]) == hash_of(fast.state_dict()["weights"])
    assert not plain.compiled_paths() and set(fast.compiled_paths().values()) == {PLAYED}
    assert all(function.recordings <= 3 for function in fast._compiled.values())


def test_a_run_says_which_path_it_took_and_resumes_to_the_same_bits(recwarn):
    resumes_bit_for_bit(rlnb.PPO, recwarn, **ROLLOUTS)
    assert rlnb.load("whole").summary["compiled"] == {"decide": PLAYED, "update": PLAYED}


def test_an_edited_loss_is_compiled_too_unless_it_takes_numbers_out():
    seen = []

    class Doubled(rlnb.PPO):
        def policy_loss(self, ratio, advantage):
            return 2 * super().policy_loss(ratio, advantage)

    class Logged(Doubled):
        def policy_loss(self, ratio, advantage):
            seen.append(ratio.mean().item())
            return super().policy_loss(ratio, advantage)

    usual, doubled, logged = (trained(kind, **ROLLOUTS) for kind in (rlnb.PPO, Doubled, Logged))
    hashes = [hash_of(method.state_dict()["weights"]) for method in (usual, doubled, logged)]
    assert hashes[0] != hashes[1] == hashes[2] and len(seen) == logged.optimiser_0.steps
    assert doubled.compiled_paths()["update"] == PLAYED
    assert logged.compiled_paths()["update"].startswith("run as written: it changes")


def test_a_late_fault_has_a_traceback_into_the_users_line():
    class Late(rlnb.PPO):
        def value_loss(self, value, old_value, target):
            if self.broken:
                return value @ target.flatten()[:1]
            return super().value_loss(value, old_value, target)

    method = Late(tiny(Late, **ROLLOUTS))
    method.broken = False
    for _ in range(3):
        method.iterate()
    assert method.compiled_paths()["update"] == PLAYED
    method.broken = True
    with pytest.raises(RuntimeError) as caught:
        method.iterate()
    assert "value @ target" in traceback.extract_tb(caught.tb)[-1].line


def test_runs_that_differ_only_in_compile_are_one_variant():
    for seed in (0, 1):
        train(rlnb.PPO, compile=bool(seed), seed=seed, out=f"runs/{seed}")
    assert rlnb.compare("runs").table().html.count("<tr") == 2  # the heading, and one row


WEIGHT, HOOKS = 1.0, []


def halved(module, given, result):
    return result / 2


def learner_class():
    class Learner:
        scale = 1.0

        def __init__(self):
            self.net = nn.Sequential(nn.Linear(3, 8), nn.Dropout(0.1), nn.Tanh(), nn.Linear(8, 1))
            self.optimiser = Optimiser(self.net.parameters(), lr=0.01, clip=1)
            self.options, self.factors = {"power": 2}, [1.0]
            self.inner, self.shift = SimpleNamespace(), torch.zeros(1)

        def penalty(self, found):
            return found.abs().mean() * WEIGHT

        def update(self, x):
            found = self.net(x + torch.randn_like(x)) + self.shift
            loss = found.pow(self.options["power"]).mean() * self.scale * self.factors[-1]
            self.optimiser.step(loss := loss + self.penalty(found))
            return loss.detach()

    return Learner


def history(make, change, wrap):
    """All that 24 calls give and leave, with a `change` half-way."""
    torch.manual_seed(0)
    thing = make()
    update, found = wrap(thing.update), []
    for call in range(24):
        if call == 12:
            change(thing)
        found.append(update(torch.randn(5, 3)))
    globals()["WEIGHT"] = 1.0
    while HOOKS:
        HOOKS.pop().remove()
    return [*found, *thing.net.state_dict().values(), torch.get_rng_state()], update


def agrees(make, change=lambda _: None):
    plain, _ = history(make, change, lambda update: update)
    fast, update = history(make, change, lambda update: Compiled(update, wait=1))
    torch.testing.assert_close(fast, plain, rtol=0, atol=0)
    return plain, update


CHANGES = {
    "an attribute": lambda it: setattr(it, "scale", 3.0),
    "a class's attribute": lambda it: setattr(type(it), "scale", 3.0),
    "a method": lambda it: setattr(type(it), "penalty", lambda self, found: found.mean()),
    "a global": lambda it: globals().update(WEIGHT=5.0),
    "an entry": lambda it: it.options.update(power=4),
    "a list": lambda it: it.factors.append(0.5),
    "a tensor in place": lambda it: it.shift.fill_(2),
    "a tensor": lambda it: setattr(it, "shift", torch.ones(1)),
    "a weight's memory": lambda it: setattr(it.net[0].bias, "data", torch.ones(8)),
    "a layer": lambda it: it.net.__setitem__(2, nn.ReLU()),
    "a layer's setting": lambda it: setattr(it.net[1], "p", 0.5),
    "the mode": lambda it: it.net.eval(),
    "a module's hook": lambda it: it.net[0].register_forward_hook(lambda *given: given[2] * 2),
    "a weight's hook": lambda it: it.net[0].weight.register_hook(torch.neg),
    "a hook on all modules": lambda it: HOOKS.append(register_module_forward_hook(halved)),
    "the clipping": lambda it: setattr(it.optimiser, "clip", 0.01),
    "the rate": lambda it: it.optimiser.lr.fill_(0.1),
    "the seed": lambda it: torch.manual_seed(5),
}


@pytest.mark.parametrize("what", CHANGES)
def test_a_change_between_calls_takes_effect_at_once(what):
    unchanged, _ = agrees(lambda: learner_class()())
    changed, update = agrees(lambda: learner_class()(), CHANGES[what])
    assert update.plays > 5 and changed[23] != unchanged[23]


def counted(self, found):
    self.scale += 0.1
    return found.mean()


PENALTIES = {
    "counts": counted,
    "branches on a value": lambda self, found: found.mean() if found.mean() > 0 else found.std(),
    "selects by a mask": lambda self, found: found[found > 0].sum(),
    "draws from numpy": lambda self, found: found.mean() * np.random.rand(),
    "goes through numpy": lambda self, found: found.mean() * found.detach().numpy().max(),
    "makes a tensor of values": lambda self, found: (
        found.mean() * torch.tensor([found[0, 0].item()])
    ),
}


@pytest.mark.parametrize("what", PENALTIES)
def test_what_a_recording_cannot_repeat_runs_as_written(what):
    def make():
        np.random.seed(0)
        return type("Mine", (learner_class(),), {"penalty": lambda *a: PENALTIES[what](*a).sum()})()

    update = agrees(make)[1]
    assert update.fault and not update.plays


def test_what_the_garbage_collector_calls_is_not_taken_for_the_functions_doing():
    usual = gc.get_threshold()
    gc.callbacks.append(lambda phase, info: time.perf_counter())
    gc.set_threshold(1, 10**6, 10**6)
    try:
        update = agrees(lambda: learner_class()())[1]
    finally:
        gc.callbacks.pop()
        gc.set_threshold(*usual)
    assert update.path() == PLAYED and gc.isenabled()


def test_gradients_that_add_up_over_calls_still_do():
    class Adding(learner_class()):
        def update(self, x):
            self.net(x).sum().backward()
            return self.net[0].weight.grad.clone()

    agrees(Adding)


STEPS = [
    *(torch.tanh, torch.relu, torch.sigmoid, torch.abs, torch.neg, nn.functional.silu),
    lambda x: x.T.contiguous().T,
    lambda x: x.softmax(-1) + x.cumsum(0),
    lambda x: x / 3 - 0.1,
    lambda x: x * torch.rand_like(x),
    lambda x: x @ x.T @ x / 10,
    lambda x: torch.cat([x[1:], x[:1]]),
    lambda x: torch.where(x > 0, x, x.mean(0)),
    lambda x: x.clone().mul_(2).add_(x.detach()),
    lambda x: nn.functional.layer_norm(x, (3,)),
]


@given(st.lists(st.sampled_from(STEPS), min_size=1, max_size=6))
def test_any_chain_of_operations_has_the_same_values_and_gradients(steps):
    class Chain(learner_class()):
        def penalty(self, found):
            found = found * self.net[0].weight[:5]
            for step in steps:
                found = step(found)
            return found.square().mean()

    assert agrees(Chain)[1].plays


def test_a_result_is_not_written_over_by_the_next_call():
    doubled = Compiled(lambda x: x * 2, wait=1)
    assert [t.item() for t in [doubled(torch.ones(1) * n) for n in range(8)]] == [*range(0, 16, 2)]
    assert doubled.plays and not copy.deepcopy(doubled).plays


def test_a_recording_that_has_gone_wrong_fails_the_run(monkeypatch):
    monkeypatch.setattr(compiling, "CHECK_EVERY", 10)
    doubled = Compiled(lambda x: x * 2, wait=1)
    for _ in range(5):
        doubled(torch.rand(3))
    assert doubled.plays
    next(iter(doubled.takes.values())).tape.kernels.clear()
    with pytest.raises(rlnb.RunFailed, match="compile = false"):
        for _ in range(10):
            doubled(torch.rand(3))
