"""Attend, Adapt and Transfer (Rajendran et al., 2017): in each state, a learned attention mixes
the frozen policies of earlier runs with a new base policy."""

import copy
from contextlib import closing
from typing import Any

import torch
from torch import Tensor, nn

from rlnb.catalogue import method_of
from rlnb.envs.make import make_batch
from rlnb.envs.spaces import Spec
from rlnb.methods.base import Plan
from rlnb.methods.onpolicy.a2c.core import AdvantageActorCritic
from rlnb.methods.onpolicy.a2c.settings import A2CSettings
from rlnb.methods.onpolicy.encoders import Encoder
from rlnb.methods.onpolicy.loop import Metrics
from rlnb.methods.onpolicy.networks import Actor, ActorCritic
from rlnb.methods.onpolicy.roles import Role
from rlnb.rl.distributions import MultiCategorical
from rlnb.rl.minibatches import Batch
from rlnb.runs.checkpoint import Checkpoints
from rlnb.runs.errors import BadInput
from rlnb.runs.folder import RunFolder

# All that is needed to build a source's actor again, without its folder.
SHAPE = ["net", "units", "layers", "activation", "layer_norm", "channels", "board_layers"]
SHAPE += ["image_layers", "standardise_images", "normalise"]


class A2T(AdvantageActorCritic):
    """In effect where `net` is a2t."""

    def loss(self, policy: Any, value: Tensor, rollout: Batch) -> tuple[Tensor, Metrics]:
        """A2C's loss trains the attention. The base policy also has a loss of its own."""
        loss, metrics = super().loss(policy, value, rollout)
        if self.settings.net != "a2t":
            return loss, metrics
        s, log_prob = self.settings, policy.base_log_prob(rollout["action"])
        base_loss = self.policy_loss(log_prob, rollout["advantage"]).mean()
        if not self.actor_frozen:
            loss = loss + s.base_weight * base_loss - s.doubt * policy.attention_entropy.mean()
        names = [*(f"source {i + 1}" for i in range(len(self.source_shapes))), "base"]
        shares = zip(names, policy.weights.mean((0, 1)), strict=True)
        return loss, metrics | {f"attention/{name}": share for name, share in shares}

    def __init__(self, settings: A2CSettings, spec: Spec | None = None):
        super().__init__(settings, spec)
        self._network = self._networks[0]
        self.source_shapes: list[dict[str, Any]] = []

    def make_network(self, role: Role) -> ActorCritic:
        s = self.settings
        if s.net != "a2t":
            return super().make_network(role)
        return MixingActorCritic(role, s, len(s.sources) or 2)

    def iterate(self) -> dict[str, float]:
        if self.members():
            raise BadInput("Its members come first. Use rlnb.train, and then run.restore().")
        return super().iterate()

    # The sources: given, or trained as members. Either way the checkpoint holds a copy.

    def members(self) -> dict[str, Plan]:
        s = self.settings
        if s.net != "a2t" or s.sources or self.source_shapes:
            return {}
        steps = max(1, round(s.source_share * self.planned_steps))
        shared = {name: value for name, value in s if name in A2CSettings.model_fields}
        useful = A2CSettings.exactly(
            shared | {"net": "cnn", "env": s.source_env or s.env, "steps": steps}
        )
        # A run takes one step at least, and this one learns nothing from it.
        useless = useful.replace(steps=1, envs=1, lr=1e-30, seed=s.seed ^ 1, eval_episodes=10)
        plain = method_of("doom_a2c")  # whatever a subclass has changed
        return {"source-1": (plain, useful), "source-2": (plain, useless)}

    def adopt(self, members: dict[str, RunFolder]) -> dict[str, float]:
        assert isinstance(self._network, MixingActorCritic)
        self.source_shapes = self._network.borrow(list(members.values()))
        self.env_steps += sum(folder.summary()["env_steps"] for folder in members.values())
        self.actor_from += self.env_steps
        return {}

    def start(self) -> None:
        s = self.settings
        if isinstance(self._network, MixingActorCritic) and not self.started:
            if s.sources:
                self.source_shapes = self._network.borrow(list(map(RunFolder, s.sources)))
            elif s.source_env and not self.source_shapes:
                with closing(make_batch(s.replace(env=s.source_env, workers=0), 1, 0)) as env:
                    check_source(s.source_env, env.spec, self.spec)
        super().start()

    def load_state_dict(self, state: dict[str, Any]) -> None:
        if isinstance(self._network, MixingActorCritic):
            with torch.random.fork_rng([]):
                self._network.make_sources(state["values"]["source_shapes"])
        super().load_state_dict(state)


class Mixture(MultiCategorical):
    """π = Σ wᵢ πᵢ. The base policy is the last of `parts`, and `log_weights` is [T, N, parts]."""

    def __init__(self, parts: list[Any], log_weights: Tensor):
        each = torch.stack([part.factors[0] for part in parts], -1)  # [actions, T, N, parts]
        self.factors = [(each + log_weights).logsumexp(-1)]
        self.base, self.weights = parts[-1], log_weights.detach().exp()
        self.attention_entropy = -(log_weights.exp() * log_weights).sum(-1)
        self.doubt = self.attention_entropy  # its name in release 1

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
        self.attention, self.weigh = Encoder(role.inputs, s), nn.Linear(s.units, sources + 1)
        self.sources = nn.ModuleList()

    def update_scales(self, batch: Batch) -> None:
        super().update_scales(batch)
        self.attention.update_scales(batch)

    def distribution(self, features: Tensor, batch: Batch) -> Mixture:
        nothing = features.new_zeros(features.shape[1], 0)  # none of these networks has a memory
        sources: Any = self.sources
        parts = [source.distribution(source.body(batch, nothing)[0], batch) for source in sources]
        log_weights = self.weigh(self.attention(batch, nothing)[0]).log_softmax(-1)
        return Mixture([*parts, super().distribution(features, batch)], log_weights)


class MixingActorCritic(ActorCritic):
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
