"""What the driver asks of a method."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from rlnb.envs.base import BatchedEnv
from rlnb.envs.make import make_batch
from rlnb.envs.spaces import Spec
from rlnb.methods.memory import check_memory
from rlnb.nn.compiling.compiled import Compiled
from rlnb.nn.devices import choose_device, exact_convolutions
from rlnb.nn.speed import keep_freed_memory
from rlnb.rl.policies import Policy
from rlnb.rl.rollouts import Collector
from rlnb.runs import randomness
from rlnb.runs import settings as base
from rlnb.runs.errors import BadInput
from rlnb.runs.folder import RunFolder


class Method(ABC):
    """A way to learn. Every attribute that a subclass sets is checkpointed with no further code,
    unless its name starts with an underscore.

    Given a `spec`, a method opens no environment: it can give its policy, but not iterate.
    """

    Settings: ClassVar[type[base.Settings]] = base.Settings
    notebook: ClassVar[str] = "method"
    renamed: ClassVar[dict[str, str]] = {}  # attributes, by their names in earlier checkpoints
    spec: Spec

    def __init__(self, settings: Any, spec: Spec | None = None):
        if not isinstance(settings, self.Settings):
            name = type(self).__name__
            raise BadInput(f"These are not settings of {name}. Use rlnb.configure({name}).")
        self.settings: Any = settings
        self.device = [choose_device(name) for name in settings.devices][0]
        self.env_steps = 0
        self._compiled: dict[str, Compiled] = {}
        if spec is None:
            torch.set_num_threads(settings.threads)
            keep_freed_memory()
            exact_convolutions()
            randomness.seed_all(settings.seed)
            self.env: BatchedEnv = make_batch(settings, settings.envs, settings.seed, training=True)
            try:
                self.env = self.wrap(self.env)
                self.spec = self.env.spec
                self.check_task()
                check_memory(settings.memory_needs(self.spec), self.device)
            except BadInput:
                self.close()
                raise
        self.spec = spec or self.env.spec
        randomness.seed_all(settings.seed)

    def wrap(self, env: BatchedEnv) -> BatchedEnv:
        """The task as training meets it. Evaluation meets it bare."""
        return env

    def check_task(self) -> None:  # noqa: B027
        """Raise `BadInput` if these settings cannot train on `self.spec`."""

    def start(self) -> None:  # noqa: B027
        """Copy in whatever a new run borrows from others. A resumed run has it already."""

    def restart_episodes(self) -> None:
        """The open episodes are lost: reset the environment before the next step."""
        for _, part in self.parts():
            if isinstance(part, Collector):
                part.restart()

    def members(self) -> "dict[str, Plan]":
        """Runs that have to finish before this one goes on. The driver trains them."""
        return {}

    def adopt(self, members: dict[str, RunFolder]) -> dict[str, float]:
        """Stands in for one `iterate()`: use the finished `members`, and count their steps."""
        raise NotImplementedError

    def adopt_unfinished(self, members: dict[str, RunFolder]) -> None:  # noqa: B027
        """The run pauses while its `members` train: make what policy can be made of them."""

    def members_at_once(self) -> int:
        return self.settings.threads

    def solved(self) -> bool:
        """Whether the run should finish here, before its steps are done."""
        return False

    @abstractmethod
    def iterate(self) -> dict[str, float]:
        """Collect, learn, add to `env_steps`, and return named metrics."""

    @abstractmethod
    def policy(self) -> Policy:
        """The policy that is evaluated. It shares the method's weights."""

    def prediction_to_keep(self) -> dict[str, np.ndarray]:
        """Arrays that the run keeps at each point of its curve, to show how a model improved."""
        return {}

    def compiled(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """`function`, from tensors to tensors: with `compile`, the same numbers sooner."""
        if not self.settings.compile:
            return function
        return self._compiled.setdefault(function.__name__.lstrip("_"), Compiled(function))

    def compiled_paths(self) -> dict[str, str]:
        """How each of those has run in this process."""
        return {name: function.path() for name, function in self._compiled.items()}

    def close(self) -> None:
        if hasattr(self, "env"):
            self.env.close()

    def state_dict(self) -> dict[str, Any]:
        """`weights` and `values` make a policy; the rest is needed only to train on."""
        state: dict[str, Any] = {"weights": {}, "values": {}, "training": {}}
        for name, value in self.parts():
            if isinstance(value, nn.Module):
                state["weights"][name] = value.state_dict()
            elif hasattr(value, "state_dict"):
                state["training"][name] = value.state_dict()
            elif isinstance(value, np.random.Generator):
                state["training"][name] = value.bit_generator.state
            elif _is_plain(value):
                state["values"][name] = value
            elif not callable(value):
                raise BadInput(
                    f"A checkpoint cannot hold self.{name}, a {type(value).__name__}. Give it "
                    f"state_dict and load_state_dict, or call it _{name} if it need not be saved."
                )
        return state | {"env": self.env.state_dict(), "random": randomness.get_state()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        attributes = dict(self.parts())
        for name, value in state["values"].items():
            if isinstance(attributes.get(name), nn.Parameter):  # its optimiser holds this object
                attributes[name].data.copy_(value)
            else:
                setattr(self, name, value.to(self.device) if isinstance(value, Tensor) else value)
        for name, value in (state["weights"] | state.get("training", {})).items():
            if name not in attributes:
                name = self.renamed.get(name, name)
            if name not in attributes:
                raise BadInput(
                    f"The checkpoint holds {name}, which {type(self).__name__} does not make in "
                    "__init__. Make it there, or use the class that the run was trained with."
                )
            if isinstance(attributes[name], np.random.Generator):
                attributes[name].bit_generator.state = value
            else:
                attributes[name].load_state_dict(value)
        if "env" in state and self.env.load_state_dict(state["env"]) is False:
            warnings.warn(
                "The environment does not repeat itself from a seed and actions, so new episodes "
                "start here. The run goes on, but not bit for bit as an unbroken one would.",
                stacklevel=2,
            )
            self.restart_episodes()
        if "random" in state:
            randomness.set_state(state["random"])

    def parts(self) -> Iterator[tuple[str, Any]]:
        """What a checkpoint holds, by name."""
        for name, value in vars(self).items():
            if name.startswith("_") or name in ("settings", "device", "env", "spec"):
                continue
            yield name, value
            if isinstance(value, nn.Module):  # a module may carry its optimisers
                inner = vars(value).items()
                yield from ((f"{name}.{k}", v) for k, v in inner if hasattr(v, "state_dict"))


Plan = tuple[type[Method], base.Settings]  # of a run that has yet to be trained


def _is_plain(value: object) -> bool:
    if isinstance(value, dict):
        return all(isinstance(k, str | int) and _is_plain(v) for k, v in value.items())
    if isinstance(value, list | tuple):
        return all(map(_is_plain, value))
    return value is None or isinstance(value, int | float | str | np.generic | np.ndarray | Tensor)
