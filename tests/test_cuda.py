"""Every method on a real GPU. `make test-gpu` runs these."""

import os
from contextlib import closing
from pathlib import Path

import pytest
import torch
from helpers import DEVICE_CASES, METHODS, command, flags, resumes_bit_for_bit, tiny, train
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

import rlnb
from rlnb.catalogue import notebooks
from rlnb.runs.checkpoint import Checkpoints
from rlnb.runs.folder import RunFolder

pytestmark = [pytest.mark.gpu, pytest.mark.needs("CUDA")]
every_case = pytest.mark.parametrize(("name", "changes"), DEVICE_CASES, ids=str)
NO_GPU = {"CUDA_VISIBLE_DEVICES": ""}


def first_lesson(kind, settings):
    """The metrics of the first iteration that learns, and how it moved all the weights."""

    def weights():
        learnt = [part for _, part in method.parts() if isinstance(part, torch.nn.Module)]
        return torch.cat([p.detach().cpu().flatten() for net in learnt for p in net.parameters()])

    with closing(kind(settings)) as method:
        before, metrics = weights(), {}
        while not any(name.startswith("loss/") for name in metrics):
            metrics = method.iterate()
        return metrics, weights() - before


@pytest.mark.parametrize("name", sorted(notebooks().keys() - {"compare"}))
def test_each_notebook_runs_on_the_gpu_and_is_carried_on_where_there_is_none(name):
    command("run", name, "--preset", "smoke", "--out", "run", *flags(device="cuda"))
    summary, page = rlnb.load("run").summary, Path("run/report.html").read_text()
    assert (
        summary["status"] == "finished"
        and summary["hardware"]["device"] == torch.cuda.get_device_name()
    )
    assert page.count("<img") >= 2 and "Warning" not in page and "error:" not in page

    longer = flags(device="cpu", steps=2 * summary["env_steps"])
    command("resume", "run", *longer, env=os.environ | NO_GPU)
    after = rlnb.load("run").summary
    assert after["status"] == "finished" and after["hardware"]["device"] == "cpu"
    assert after["env_steps"] > summary["env_steps"]


@every_case
def test_a_run_repeats_and_resumes_bit_for_bit(name, changes, recwarn):
    resumes_bit_for_bit(getattr(rlnb, name), recwarn, device="cuda", **changes)


BRIEF = {"env": "dmc:walker-walk", "seed_steps": 200, "collect_steps": 200, "updates": 3}


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        *((name, BRIEF | {"obs": "pixels"}) for name in METHODS if name != "TDMPC2"),
        ("TDMPC2", BRIEF),
        ("DQN", {"env": "ALE/Pong-v5", "seed_steps": 200}),
        ("SAC", {"env": "HalfCheetah-v5", "seed_steps": 200}),
        ("PPO", {"env": "ALE/Pong-v5"}),
        ("PPO", {"env": "game:sokoban", "envs": 32, "rollout": 16, "epochs": 1}),
        ("MAPPO", {"env": "battle:3m", "rollout": 20}),
        ("MAPPO", {"net": "attention"}),
        ("A2C", {}),
        ("A2C", {"algo": "acktr"}),
    ],
    ids=str,
)
def test_the_published_sizes_repeat_bit_for_bit(name, changes):
    """Only large tensors are split among threads whose sums may arrive in any order."""
    kind = getattr(rlnb, name)
    settings = rlnb.configure(kind, preset="paper", device="cuda", **changes)
    (metrics, step), (again, step_again) = (first_lesson(kind, settings) for _ in range(2))
    assert metrics == again and step.equal(step_again) and step.any()


@every_case
def test_a_run_moves_to_the_gpu_and_back(name, changes):
    kind = getattr(rlnb, name)
    steps, earlier = tiny(kind, **changes).steps, []
    for turn, device in enumerate(["cpu", "cuda", "cpu"], 1):
        run = train(kind, **changes | {"out": "run", "device": device, "steps": turn * steps})
        rows = RunFolder("run").read_metrics()
        assert (run.summary["hardware"]["device"] == "cpu") == (device == "cpu")
        assert len(rows) > len(earlier) and rows[: len(earlier)] == earlier
        earlier = rows


class DrawnOnTheCPU(TorchDispatchMode):
    """The GPU has a generator of its own. With the CPU's numbers, only rounding is left."""

    def __torch_dispatch__(self, op, _, args=(), kwargs=None):
        kwargs = kwargs or {}
        if torch.Tag.nondeterministic_seeded not in op.tags:
            return op(*args, **kwargs)
        device = kwargs.get("device") or getattr(args[0], "device", "cpu")
        kwargs = kwargs | {"device": torch.device("cpu")} if "device" in kwargs else kwargs
        drawn = op(*tree_map_only(torch.Tensor, torch.Tensor.cpu, args), **kwargs)
        if op._schema.is_mutable:
            return args[0].copy_(drawn)
        return tree_map_only(torch.Tensor, lambda each: each.to(device), drawn)


@every_case
def test_the_gpu_learns_what_the_cpu_learns(name, changes):
    kind = getattr(rlnb, name)
    with DrawnOnTheCPU():
        (metrics, step), (expected, expected_step) = (
            first_lesson(kind, tiny(kind, **changes, device=device, compile=False))
            for device in ("cuda", "cpu")
        )
    assert metrics == pytest.approx(expected, rel=1e-3, abs=1e-4)
    assert (step - expected_step).norm() < 0.02 * expected_step.norm()


@pytest.mark.parametrize("name", ["Dreamer", "DreamerV3", "PlaNet"])
def test_sixteen_bits_change_the_losses_only_slightly(name):
    kind = getattr(rlnb, name)
    full, mixed = (
        first_lesson(kind, tiny(kind, device="cuda", obs="pixels", precision=precision))[0]
        for precision in ("float32", "auto")
    )
    assert full != mixed and mixed == pytest.approx(full, rel=0.05, abs=0.02)


def test_a_checkpoint_of_the_gpu_holds_nothing_of_it():
    train(device="cuda", out="run")
    tensors = [x for x in tree_leaves(Checkpoints(Path("run")).load()) if torch.is_tensor(x)]
    assert tensors and all(x.is_cpu for x in tensors)


def test_the_doctor_names_the_gpu():
    assert torch.cuda.get_device_name() in command("doctor")[0]
