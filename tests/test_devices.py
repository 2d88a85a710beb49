"""The path to a GPU, as far as it can be followed without one."""

import time
from contextlib import closing
from pathlib import Path

import psutil
import pytest
import torch
import torch.fx.experimental._config
import toys
from helpers import DEVICE_CASES, LAMP, alive, resumes_bit_for_bit, tiny, train, trained
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import rlnb
from rlnb.nn import devices
from rlnb.nn.images import shrink
from rlnb.notebook import doctor
from rlnb.runs.checkpoint import Checkpoints
from rlnb.runs.clock import Clock, timed

pytestmark = pytest.mark.filterwarnings("ignore:for .* copying from a non-meta parameter")
aten = torch.ops.aten


class AsOnAGPU(TorchDispatchMode):
    """Refuses to mix devices, as CUDA does. The meta device has no values, so it makes some up."""

    reads = 0

    def __torch_dispatch__(self, op, _, args=(), kwargs=None):
        kwargs = kwargs or {}
        tensors = [x for x in tree_leaves((args, kwargs)) if isinstance(x, torch.Tensor)]
        if not any(x.is_meta for x in tensors):
            return op(*args, **kwargs)
        if op is aten._local_scalar_dense.default:
            self.reads += 1
            return torch.ones((), dtype=args[0].dtype).item()
        if op is aten._to_copy.default and kwargs.get("device") == torch.device("cpu"):
            self.reads += 1
            return torch.zeros(args[0].shape, dtype=kwargs.get("dtype") or args[0].dtype)
        if op is not aten.copy_.default:
            assert all(x.is_meta or not x.dim() for x in tensors), f"{op} mixes devices"
        return op(*args, **kwargs)


@pytest.fixture
def gpu():
    with torch.fx.experimental._config.patch(meta_nonzero_assume_all_nonzero=True):
        yield AsOnAGPU()


@pytest.mark.parametrize(("name", "changes"), DEVICE_CASES, ids=str)
def test_a_checkpoint_from_the_cpu_acts_and_learns_on_another_device(gpu, name, changes):
    kind, folder = getattr(rlnb, name), Checkpoints(Path())
    folder.save(trained(kind, **changes).state_dict())
    state = folder.load()
    with gpu, closing(kind(tiny(kind, **changes, device="meta"))) as method:
        method.load_state_dict(state)
        assert any(name.startswith("loss/") for name in method.iterate())
        method.policy().act(method.env.reset(), torch.ones(method.env.count).bool().numpy())
        weights = tree_leaves(method.state_dict()["weights"])
        assert weights and all(x.is_meta for x in weights)


def test_training_asks_cudnn_for_exact_convolutions(monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", True)
    monkeypatch.setattr(torch.backends.cudnn, "deterministic", False)
    rlnb.PPO(tiny(rlnb.PPO)).close()
    assert torch.backends.cudnn.deterministic and not torch.backends.cudnn.allow_tf32


def test_an_image_shrunk_off_the_cpu_is_no_darker():
    class Elsewhere(torch.Tensor):
        is_cpu = False

    image = torch.randint(256, (4, 64, 64, 3), generator=torch.manual_seed(0), dtype=torch.uint8)
    gap = shrink(image.as_subclass(Elsewhere), 16).float() - shrink(image, 16).float()
    assert abs(gap.mean()) < 0.1 and gap.abs().max() == 1


def test_a_tensor_left_on_the_cpu_is_caught(gpu):
    class Careless(rlnb.PPO):
        def policy_loss(self, ratio, advantage):
            return super().policy_loss(ratio * torch.ones(ratio.shape), advantage)

    with gpu, pytest.raises(AssertionError, match="mixes devices"):
        Careless(tiny(Careless, device="meta")).iterate()


@pytest.mark.parametrize(("name", "setting"), [("Dreamer", "updates"), ("PPO", "epochs")])
def test_more_updates_read_nothing_more_back(gpu, name, setting):
    kind, reads = getattr(rlnb, name), []
    for count in (1, 3):
        with gpu:
            method, before = kind(tiny(kind, device="meta", **{setting: count})), gpu.reads
            method.iterate()
        reads.append(gpu.reads - before)
    assert reads[0] == reads[1] > 0


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("visible", ["", "-1"])
def test_a_gpu_that_was_hidden_is_not_missed(monkeypatch, visible):
    monkeypatch.setattr(devices.shutil, "which", lambda program: program == "nvidia-smi")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert devices.choose_device("auto").type == "cpu"


def test_a_run_that_was_kept_off_the_gpu_is_restored_off_it(monkeypatch):
    run = train(device="cpu")
    monkeypatch.setattr(devices, "sees_gpu", lambda: True)
    monkeypatch.setattr(devices, "fault_of", lambda device: None)
    with closing(run.restore()) as method:
        assert method.device.type == "cpu"


def test_a_gpu_that_cannot_compute_is_named_by_auto_and_by_the_doctor(monkeypatch):
    monkeypatch.setattr(devices.shutil, "which", lambda program: program == "nvidia-smi")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "99")
    with pytest.warns(UserWarning, match="The GPU cannot be used"):
        assert devices.choose_device("auto").type == "cpu"
    with pytest.raises(RuntimeError, match="cuda:0 fails"):
        doctor._gpu()


@pytest.mark.parametrize(
    ("name", "changes"),
    [("Dreamer", {"obs": "pixels"}), ("PPO", {}), ("A2C", LAMP | {"algo": "acktr"})],
)
def test_sixteen_bits_change_the_losses_only_slightly(name, changes):
    kind = getattr(rlnb, name)
    full, mixed = (
        kind(tiny(kind, precision=precision, **changes)).iterate()
        for precision in ("float32", "bfloat16")
    )
    assert full != mixed and mixed == pytest.approx(full, rel=0.05, abs=0.02)


@pytest.mark.slow
def test_two_processes_have_the_gradients_of_one_on_the_joint_batch():
    before, gradients = set(psutil.Process().children()), {}
    for device in ("cpu", "cpu,cpu"):
        with closing(toys.Quiet(tiny(toys.Quiet, device=device, starts=32, updates=1))) as method:
            method.iterate()
            helpers = set(psutil.Process().children()) - before
            assert len(helpers) == device.count(",")
            nets = method.model, method.agent
            gradients[device] = [p.grad for net in nets for p in net.parameters()]
    torch.testing.assert_close(gradients["cpu,cpu"], gradients["cpu"], rtol=1e-3, atol=1e-5)
    assert not alive(helpers)


@pytest.mark.slow
def test_a_run_on_two_devices_resumes_bit_for_bit_and_carries_on_with_one(recwarn):
    resumes_bit_for_bit(rlnb.Dreamer, recwarn, (0.5,), device="cpu,cpu")
    assert train(out="broken", steps=80).summary["env_steps"] == 80


@pytest.mark.parametrize(
    ("name", "device", "words"),
    [
        ("Dreamer", "cpu,cpu,cpu", "multiple of their number"),
        ("Dreamer", "cpu,cuda:0", "of one kind"),
        ("PPO", "cpu,cpu", "Only world models"),
    ],
)
def test_devices_that_cannot_share_a_batch_are_refused(name, device, words):
    with pytest.raises(rlnb.BadInput, match=words):
        tiny(getattr(rlnb, name), device=device)


def test_a_second_counts_for_the_innermost_part_alone(monkeypatch):
    monkeypatch.setattr(time, "monotonic", iter([0, 1, 3, 7, 15]).__next__)
    spent = {"acting": 100}
    with Clock(spent), timed("acting"), timed("environment"):
        pass
    monkeypatch.undo()
    assert spent == {"acting": 110, "environment": 4}


@pytest.mark.parametrize("name", ["Dreamer", "PPO"])
def test_a_run_says_where_its_time_went_and_adds_to_it_when_resumed(name):
    first = train(getattr(rlnb, name), out="run").summary["time"]
    run = train(getattr(rlnb, name), out="run", steps=120)
    assert first.keys() == {"environment", "acting", "learning", "evaluation", "saving"}
    assert all(run.summary["time"][part] >= spent for part, spent in first.items())
    assert run.summary["time"]["learning"] > first["learning"]
    assert "Where the time went: environment" in run._repr_html_()
