"""The settings that all on-policy methods share."""

from typing import Any, Literal

from pydantic import ValidationInfo, field_validator

from rlnb.runs.errors import BadInput
from rlnb.runs.settings import Need, Settings, setting


class OnPolicySettings(Settings):
    presets = "on_policy"

    steps: int = setting(500_000, "Environment steps of the whole run; a team's count once", ge=1)
    envs: int = setting(16, "Environments that collect side by side", ge=1, le=65_536)
    eval_every: int = setting(25_000, "Steps between points of the learning curve", ge=1)
    rollout: int = setting(128, "Decisions of each environment in one iteration", ge=1)
    hide: list[int] = setting([], "Entries of the observation that the agent does not see")
    reward_weights: list[float] = setting([], "Train on these times the task's counts of events")

    net: Literal["mlp", "cnn", "gru", "lstm", "convlstm", "attention"] = setting(
        "mlp", "The network; images always pass through convolutions first"
    )
    units: int = setting(64, "Width of the fully connected and recurrent layers", ge=1)
    layers: int = setting(2, "Fully connected hidden layers", ge=1, le=32)
    activation: Literal["tanh", "relu", "elu", "silu"] = setting("tanh", "Of those layers")
    layer_norm: bool = setting(False, "Normalise the output of each of those layers")
    orthogonal: bool = setting(True, "Start from orthogonal weights, or else from Xavier's")
    shared_body: bool = setting(False, "Actor and critic share all but their last layer")
    channels: int = setting(16, "Channels of the convolutions", ge=1)
    board_layers: int = setting(3, "3×3 convolutions over a board", ge=1, le=32)
    image_side: int = setting(64, "Images are resized to this side", ge=8, le=1024)
    image_layers: int = setting(2, "Convolutions that shrink an image", ge=1, le=5)
    standardise_images: bool = setting(False, "With normalise, also whiten the colours of images")
    start_std: float = setting(
        0.6, "The first spread of continuous actions in [-1, 1]", gt=0, le=20
    )
    noise_correlation: float = setting(
        0, "Share of a continuous action's noise that lasts into the next, at first", ge=0, lt=1
    )
    correlated_steps: int = setting(100_000, "Steps over which that falls to 0", ge=1)
    normalise: bool = setting(True, "Standardise observations by their running mean and spread")
    value_norm: Literal["plain", "popart", "none"] = setting(
        "plain", "The critic fits standardised returns; popart also keeps its values as they were"
    )

    discount: float = setting(0.99, "γ, per decision", ge=0, le=1)
    lam: float = setting(0.95, "λ: 0 trusts the critic at once, 1 only at the end", ge=0, le=1)
    entropy: float = setting(0.01, "Weight of the entropy bonus", ge=0)
    value_weight: float = setting(1, "Weight of the critic's loss", ge=0)
    lr: float = setting(1e-3, "Learning rate", gt=0)
    lr_decay: bool = setting(True, "Lower it in a straight line, to a fiftieth at the end")
    clip: float = setting(0.5, "Largest gradient norm", gt=0)

    sampled: bool = setting(False, "The final policy draws its actions, rather than take the best")
    solved: float | None = setting(None, "Finish when recent training episodes reach this return")
    solved_episodes: int = setting(20, "How many episodes are recent", ge=1, le=100_000)
    start_from: str = setting("", "A run folder whose networks this run starts with")
    critic_warmup: int = setting(0, "First steps in which only the critic learns", ge=0)

    def check(self) -> None:
        super().check()
        if len(self.devices) > 1:
            raise BadInput(f"Only world models use several devices. Name one, not {self.device}.")
        if self.image_side < 2 ** (self.image_layers + 1):
            raise BadInput(
                f"{self.image_layers} image_layers leave nothing of image_side = "
                f"{self.image_side}. Raise it to {2 ** (self.image_layers + 1)}, or use fewer."
            )
        if self.critic_warmup and self.shared_body:
            raise BadInput(
                "With shared_body, training the critic would move the actor too. "
                "Turn it off, or set critic_warmup to 0."
            )

    @property
    def frame_side(self) -> int:
        return self.image_side

    def borrowed_runs(self) -> list[str]:
        return [self.start_from] if self.start_from else []

    def has_schedule(self) -> bool:
        return self.lr_decay

    def memory_needs(self, spec: Any) -> list[Need]:
        """Rough bytes for each decision of an agent: what it sees, and what learning keeps."""
        images = sum(spec.images.values())
        seen = 8 * spec.vector_size * (1 + len(spec.agents)) + 3 * self.image_side**2 * images
        kept = 24 * self.units * self.layers + 24 * spec.action_size
        if images:
            kept += 3000 * self.channels
        if self.net in ("cnn", "convlstm"):
            kept += 4 * spec.vector_size * self.channels * self.board_layers
        decisions = self.envs * len(spec.agents) * self.rollout
        size = decisions * (seen + kept) + 32 * self.layers * self.units**2
        return [Need(size, "one iteration", "envs, rollout or the network sizes")]

    def for_probe(self) -> dict[str, Any]:
        return super().for_probe() | {"rollout": 12, "start_from": "", "critic_warmup": 0}

    @field_validator("env_args")
    @classmethod
    def _keep_levels(cls, given: dict[str, Any], info: ValidationInfo) -> dict[str, Any]:
        """A level file becomes its text: the run then stands alone, and an edit is a new run."""
        if info.data.get("env") != "game:sokoban" or given.get("levels") is None:
            return given
        from rlnb.envs.simulators.levels import level_text

        return given | {"levels": level_text(given["levels"])}
