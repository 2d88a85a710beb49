"""Attend, Adapt and Transfer (Rajendran et al., 2017): in each state, a learned attention mixes
the frozen policies of earlier runs with a new base policy."""

import copy
from typing import Any

import torch
from torch import Tensor, nn

from rlnb.envs.spaces import Spec
from rlnb.nn.distributions import Choices
from rlnb.onpolicy.networks import Actor, ActorCritic, Batch, Body
from rlnb.onpolicy.roles import Role
from rlnb.runs.checkpoint import Checkpoints
from rlnb.runs.errors import BadInput
from rlnb.runs.folder import RunFolder

# All that is needed to build a source's actor again, without its folder.
SHAPE = ["net", "units", "layers", "activation", "layer_norm", "channels", "board_layers"]
SHAPE += ["image_layers", "standardise_images", "normalise"]


class Mixture(Choices):
    """π = Σ wᵢ πᵢ. The base policy is the last of `parts`, and `log_weights` is [T, N, parts]."""

    def __init__(self, parts: list[Any], log_weights: Tensor):
        each = torch.stack([part.factors[0] for part in parts], -1)  # [actions, T, N, parts]
        self.factors = [(each + log_weights).logsumexp(-1)]
        self.base, self.weights = parts[-1], log_weights.detach().exp()
        self.doubt = -(log_weights.exp() * log_weights).sum(-1)  # the attention's entropy

    def base_log_prob(self, action: Tensor) -> Tensor:
        """What the base learns from as if it had acted itself, or it would starve beside a good
        source. An action that it would hardly have taken counts for that much less."""
        own = self.base.log_prob(action)
        return (own - self.log_prob(action)).detach().exp().clamp(max=1) * own


class MixingActor(Actor):
    """Its own body and head are the base policy."""

    def __init__(self, role: Role, s: Any, sources: int):
        super().__init__(role, s)
        if len(role.classes) != 1:
            raise BadInput("net = a2t mixes single choices, and this task has other actions.")
        self.attention, self.weigh = Body(role.sight, s), nn.Linear(s.units, sources + 1)
        self.sources = nn.ModuleList()

    def distribution(self, features: Tensor, batch: Batch) -> Mixture:
        nothing = features.new_zeros(features.shape[1], 0)  # none of these networks has a memory
        sources: Any = self.sources
        parts = [source.distribution(source.body(batch, nothing)[0], batch) for source in sources]
        log_weights = self.weigh(self.attention(batch, nothing)[0]).log_softmax(-1)
        return Mixture([*parts, super().distribution(features, batch)], log_weights)


class A2T(ActorCritic):
    actor: MixingActor

    def __init__(self, role: Role, s: Any, sources: int):
        super().__init__(role, s, MixingActor(role, s, sources))
        nn.init.zeros_(self.actor.weigh.weight)  # at first, all are trusted alike
        self.settings = s

    def make_sources(self, shapes: list[dict[str, Any]]) -> None:
        actors = (Actor(self.role, self.settings.model_copy(update=shape)) for shape in shapes)
        sources = nn.ModuleList(actors).requires_grad_(False).to(self.actor.head.weight.device)
        self.actor.sources = sources.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        # Whitened by the colours of its old task, a new room would look like nothing it has seen.
        for source in sources:
            if source.body.image_scales and self.actor.body.image_scales:  # type: ignore[union-attr]
                source.body.image_scales = self.actor.body.image_scales  # type: ignore[union-attr]

    def borrow(self, folders: list[RunFolder]) -> list[dict[str, Any]]:
        """Copy the actors of these runs in. Returns their shapes."""
        weights = [_actor_of(folder, self.role.task) for folder in folders]
        shapes = [{name: folder.config()[name] for name in SHAPE} for folder in folders]
        self.make_sources(shapes)
        ours = copy.deepcopy(self.actor.body.image_scales.state_dict())
        for source, own in zip(self.actor.sources, weights, strict=True):
            source.load_state_dict(own)
        self.actor.body.image_scales.load_state_dict(ours)
        return shapes


def check_source(name: str, theirs: Spec, ours: Spec) -> None:
    for what, describe in (
        ("actions", lambda spec: spec.action_names or spec.classes),
        ("screen", lambda spec: [tuple(leaf.shape) for leaf in spec.leaves]),
    ):
        if describe(theirs) != describe(ours):
            raise BadInput(
                f"The source {name} has the {what} {describe(theirs)}, and this run has "
                f"{describe(ours)}. Give both the same buttons, screen and frames in env_args."
            )


def _actor_of(folder: RunFolder, task: Spec) -> dict[str, Tensor]:
    if not folder.summary() or folder.config().get("net") not in ("cnn", "resnet"):
        raise BadInput(f"The source {folder.path} must be a run with net = cnn or resnet.")
    state = Checkpoints(folder.path).load(only=["spec", "weights"])
    check_source(str(folder.path), Spec.from_stored(state["spec"]), task)
    pairs = state["weights"]["networks"].items()
    return {key.removeprefix("0.actor."): x for key, x in pairs if key.startswith("0.actor.")}
