"""Each kind of policy as a module that makes one decision, and keeps nothing between two."""

import math

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from rlnb.envs.observations import IMAGE_SIDE, LEGAL, VECTOR
from rlnb.envs.spaces import Spec, Team
from rlnb.methods.base import Method
from rlnb.methods.onpolicy.acting import RolePolicy
from rlnb.methods.onpolicy.roles import NEAR, Role
from rlnb.methods.worldmodel.acting import LatentPolicy
from rlnb.methods.worldmodel.planet import PlaNet
from rlnb.rl.distributions import Gaussian, MultiCategorical, one_hot_best
from rlnb.rl.policies import ActorPolicy, Policy, ReactivePolicy
from rlnb.runs.errors import BadInput
from rlnb.training.export import actions, observations
from rlnb.training.export.observations import Tensors


def prefixes(spec: Spec) -> list[str]:
    """What the names of each agent's inputs and outputs start with."""
    return [f"{name}/" for name in spec.members] if isinstance(spec, Team) else [""]


class Player(nn.Module):
    """A `memory` of zeros starts an episode, and a `noise` of zeros gives the likeliest action."""

    def __init__(self, method: Method, policy: Policy):
        super().__init__()
        self.spec = policy.spec
        self.weights = nn.ModuleList(p for _, p in method.parts() if isinstance(p, nn.Module))
        self.memories: list[tuple[int, int]] = []  # the shapes of the flat input's parts
        self.noises: list[tuple[int, int]] = []

    @property
    def memory_size(self) -> int:
        return sum(map(math.prod, self.memories))

    @property
    def noise_size(self) -> int:
        return sum(map(math.prod, self.noises))

    def decide(self, seen: list[Tensors], inputs: Tensors) -> tuple[list[Tensor], list[Tensor]]:
        """Each agent's action [width] from what each has `seen`, and the new memory's parts."""
        raise NotImplementedError

    def blank_inputs(self) -> Tensors:
        inputs = {}
        for prefix, agent in zip(prefixes(self.spec), self.spec.agents, strict=True):
            for leaf in agent.leaves:
                shape = [leaf.size] if leaf.is_mask else leaf.shape
                inputs[prefix + observations.input_name(leaf)] = torch.zeros(shape)
        agents = len(self.spec.agents) if isinstance(self.spec, Team) else 0
        sizes = {"present": agents, "memory": self.memory_size, "noise": self.noise_size}
        return inputs | {name: torch.zeros(size) for name, size in sizes.items() if size}

    def forward(self, inputs: Tensors) -> Tensors:
        agents = list(zip(prefixes(self.spec), self.spec.agents, strict=True))
        seen = [observations.observe(agent, inputs, prefix) for prefix, agent in agents]
        for own, present in zip(seen, inputs.get("present", []), strict=False):
            for key in own:
                own[key] = own[key] | (present == 0) if key == LEGAL else own[key] * present
        rows, memory = self.decide(seen, inputs)
        outputs: Tensors = {}
        for (prefix, agent), row in zip(agents, rows, strict=True):
            outputs |= actions.act(agent, row[: len(agent.action_low)], f"{prefix}action")
        if self.memory_size:
            outputs["next_memory"] = torch.cat([part.flatten() for part in memory])
        return outputs


class ActorPlayer(Player):
    def __init__(self, method: Method, policy: ActorPolicy):
        super().__init__(method, policy)
        self.actor = policy.actor

    def decide(self, seen: list[Tensors], inputs: Tensors) -> tuple[list[Tensor], list[Tensor]]:
        return [self.actor(seen[0][VECTOR][None]).mode()[0]], []


class ReactivePlayer(Player):
    def __init__(self, method: Method, policy: ReactivePolicy):
        super().__init__(method, policy)
        self.choose = policy.choose

    def decide(self, seen: list[Tensors], inputs: Tensors) -> tuple[list[Tensor], list[Tensor]]:
        return [self.choose({key: value[None] for key, value in seen[0].items()})[0]], []


class RolePlayer(Player):
    def __init__(self, method: Method, policy: RolePolicy):
        super().__init__(method, policy)
        self.networks = list(policy.networks)
        self.memories = [(len(n.role.agents), n.memory_sizes[0]) for n in self.networks]
        if policy.sampled:
            self.noises = [(len(n.role.agents), n.actor.head.out_features) for n in self.networks]

    def decide(self, seen: list[Tensors], inputs: Tensors) -> tuple[list[Tensor], list[Tensor]]:
        memories = _cut(inputs.get("memory"), self.memories)
        noises = _cut(inputs.get("noise"), self.noises)
        rows = list(torch.from_numpy(self.spec.blank_actions(1)[0]))
        for index, network in enumerate(self.networks):
            row = self._row(network.role, seen)
            features, memories[index] = network.actor.body(row, memories[index])
            policy = network.actor.distribution(features, row)
            drawn = _sample(policy, noises[index][None]) if self.noise_size else policy.mode()
            for agent, action in zip(network.role.agents, drawn[0], strict=True):
                rows[agent] = action
        return rows, memories

    def _row(self, role: Role, seen: list[Tensors]) -> Tensors:
        """`Role.see`, as a batch [1, the role's agents, ...]."""
        own = [seen[agent] for agent in role.agents]
        row = {key: torch.stack([each[key] for each in own]) for key in role.inputs.images}
        vectors = torch.stack([F.pad(o[VECTOR], (0, role.size - len(o[VECTOR]))) for o in own])
        if role.focus_near:
            vectors = observations.focus_near(vectors, role.task, NEAR)
        vectors = vectors * torch.tensor(~np.isin(np.arange(role.size), role.hide))
        if role.kind is not None:
            vectors = torch.cat([vectors, torch.tensor(role.kind)], 1)
        if role.masked:
            legal = []
            for each, fits in zip(own, role.fits, strict=True):
                flags = each.get(LEGAL, torch.ones(int(fits.sum()), dtype=torch.bool))
                legal.append(torch.tensor(fits) & flags[torch.tensor(fits.cumsum() - 1)])
            row[LEGAL] = torch.stack(legal)
        row |= {VECTOR: vectors, "first": torch.zeros(len(own), dtype=torch.bool)}
        return {key: value[None] for key, value in row.items()}


def _cut(flat: Tensor | None, shapes: list[tuple[int, int]]) -> list[Tensor]:
    if flat is None:
        return [torch.zeros(shape) for shape in shapes]
    parts = flat.split([math.prod(shape) for shape in shapes])
    return [part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)]


def _sample(policy: Gaussian | MultiCategorical, normal: Tensor) -> Tensor:
    """From standard normal noise. A choice takes the Gumbel-max trick."""
    if isinstance(policy, Gaussian):
        return policy.mean + policy.std * normal
    uniform = (0.5 + 0.5 * (normal / math.sqrt(2)).erf()).clamp(1e-7, 1 - 1e-7)
    gumbel = -(-uniform.log()).log().movedim(-1, 0)
    luck = gumbel.split([len(factor) for factor in policy.factors])
    pairs = zip(policy.factors, luck, strict=True)
    return torch.stack([(factor + own).argmax(0) for factor, own in pairs], -1)


class LatentPlayer(Player):
    """Its memory is the state and the last action; if bounded, a younger state and its age too."""

    def __init__(self, method: Method, policy: LatentPolicy):
        super().__init__(method, policy)
        self.model, self.choose = policy.memory.model, policy.choose
        self.memories = [(1, self.model.size), (1, self.spec.action_size)]
        self.memories += [(1, self.model.size), (1, 1)] * bool(self.model.memory_span)
        if self.spec.images:
            self.shrinking = observations.shrinking(IMAGE_SIDE, method.settings.image_side)

    def decide(self, seen: list[Tensors], inputs: Tensors) -> tuple[list[Tensor], list[Tensor]]:
        model, own = self.model, seen[0]
        for key in self.spec.images:
            own[key] = observations.shrink(own[key], self.shrinking).to(torch.uint8)
        prepared = model.prepare({key: value[None, None] for key, value in own.items()})
        z, action, *bounded = _cut(inputs["memory"], self.memories)

        def after(z: Tensor) -> Tensor:
            first = torch.zeros(1, 1, dtype=torch.bool)
            return model.observe(prepared, action[None], first, z, sample=False)[0][0]

        if bounded:
            younger, age = bounded
            z, younger = torch.where(age == 0, younger, z), younger * (age != 0)
            bounded = [after(younger), (age + 1) * (age + 1 < model.memory_span // 2)]
        z = after(z)
        if self.spec.masked:
            model.real_mask = own[LEGAL][None]
            action = one_hot_best(self.choose(z) + 2 * model.real_mask, self.spec.classes)
            model.real_mask = None
        else:
            action = self.choose(z)
        row = action[0]
        if self.spec.discrete:
            row = torch.stack([factor.argmax() for factor in row.split(self.spec.classes)])
        return [row], [z, action, *bounded]


def player_of(method: Method, policy: Policy) -> Player:
    if isinstance(method, PlaNet) or getattr(method.settings, "act_with", None) == "plan":
        raise BadInput(
            "This policy is a planner: for each action it searches through hundreds of random "
            "plans, so there is no network from observation to action to export. Train dreamer, "
            "whose actor is one, or tdmpc2 with act_with = policy; or play this one with "
            "rlnb.load(folder).policy()."
        )
    for kind, player in [
        (RolePolicy, RolePlayer),
        (LatentPolicy, LatentPlayer),
        (ActorPolicy, ActorPlayer),
        (ReactivePolicy, ReactivePlayer),
    ]:
        if isinstance(policy, kind):
            return player(method, policy)
    raise BadInput(
        f"{type(policy).__name__} decides in Python code of its own, which cannot be exported. "
        "Return an rlnb.ActorPolicy from policy(), or export its network with torch.onnx.export."
    )
