"""The settings that all world-model methods share."""

from typing import Any, Literal

from rlnb.envs.observations import IMAGE_SIDE
from rlnb.runs.errors import BadInput
from rlnb.runs.settings import Need, Settings, setting


class LatentSettings(Settings):
    presets = "latent"

    env: Any = setting("dmc:cartpole-swingup", "The task: a name, or an environment class")
    steps: int = setting(30_000, "Environment steps of the whole run", ge=1)

    seed_steps: int = setting(1_000, "Steps of random actions before learning starts", ge=0)
    collect_steps: int = setting(200, "Environment steps in one iteration", ge=1)
    updates: int = setting(20, "Gradient updates in one iteration", ge=1)
    noise: float = setting(
        0.2, "Exploration: added Gaussian σ, or chance of any choice", ge=0, le=1
    )
    noise_correlation: float = setting(
        0, "Share of a random or sampled action's noise that lasts", ge=0, lt=1
    )
    replay_rows: int = setting(1_000_000, "Decisions that replay keeps; the oldest go", ge=1)
    batch: int = setting(16, "Sequences in one update", ge=1)
    sequence: int = setting(16, "Decisions in one sequence", ge=2)
    recent_share: float = setting(
        0, "Share of sequences from the newest 1,000 decisions", ge=0, le=1
    )
    rewarded_share: float = setting(0, "Share of sequences drawn by their reward", ge=0, le=1)

    units: int = setting(64, "Width of the fully connected networks", ge=1)
    normalise: bool = setting(True, "Standardise observations, and scale rewards into [-1, 1]")
    reward_weight: float = setting(10, "Weight of the reward loss", ge=0)
    continuation_weight: float = setting(10, "Weight of predicting endings; 0 has no head", ge=0)
    model_lr: float = setting(2e-3, "Learning rate of the world model", gt=0)
    adam_eps: float = setting(1e-7, "Adam's ε, for every optimiser", gt=0)
    warmup: int = setting(0, "Updates over which every learning rate rises from zero", ge=0)
    clip: float = setting(100, "Largest gradient norm", gt=0)

    replay_from: str = setting("", "A run folder whose experience this run starts with")
    model_from: str = setting("", "A run folder whose world model this run starts with")

    def check(self) -> None:
        super().check()
        kinds, count = {name.split(":")[0] for name in self.devices}, len(self.devices)
        if count > 1 and (self.batch % count or kinds not in ({"cpu"}, {"cuda"})):
            raise BadInput(
                f"batch = {self.batch} cannot be split over device = {self.device}. Name devices "
                "of one kind, as in cuda:0,cuda:1, and make batch a multiple of their number."
            )
        if self.recent_share + self.rewarded_share > 1:
            raise BadInput("recent_share and rewarded_share add up to more than 1. Lower one.")
        if self.replay_rows < self.sequence * self.envs:
            raise BadInput(
                f"replay_rows = {self.replay_rows} cannot hold one sequence from each "
                f"environment. Raise it to at least {self.sequence * self.envs}."
            )

    def borrowed_runs(self) -> list[str]:
        return [folder for folder in (self.model_from, self.replay_from) if folder]

    def memory_needs(self, spec: Any) -> list[Need]:
        pixels = IMAGE_SIDE**2 * sum(spec.images.values())
        row = pixels + 4 * (spec.vector_size + spec.action_size + 1) + 2
        replay = row * min(self.replay_rows, self.steps // self.action_repeat)
        update = 4 * self.update_floats(spec)
        return [
            Need(replay, "replay", "replay_rows or steps", on_device=False),
            Need(update, "one update", "batch, sequence or the network sizes"),
        ]

    def update_floats(self, spec: Any) -> int:
        """Roughly how many are kept for the backward pass, and as weights with Adam's copies."""
        raise NotImplementedError

    def for_probe(self) -> dict[str, Any]:
        collecting = {"envs": 1, "seed_steps": 0, "collect_steps": 6 * self.action_repeat}
        learning = {"updates": 2, "batch": 2, "sequence": 6}
        return super().for_probe() | collecting | learning | {"model_from": "", "replay_from": ""}


class RecurrentSettings(LatentSettings):
    """Of every method whose model is an RSSM, and predicts its observations."""

    presets = "recurrent"

    obs: Literal["state", "pixels"] = setting("state", "See the task's own numbers, or pictures")
    memory_span: int = setting(0, "Most observations remembered while acting; 0 is all", ge=0)

    belief: int = setting(64, "Size of the deterministic state h", ge=1)
    state_size: int = setting(16, "Size of the stochastic state s", ge=1)
    hidden: int = setting(64, "Width of the layers inside the RSSM", ge=1)
    reward_layers: int = setting(2, "Hidden layers of the reward head", ge=1, le=32)
    activation: Literal["relu", "elu", "silu"] = setting("silu", "Of fully connected layers")
    layer_norm: bool = setting(False, "Normalise each of those layers, before its activation")
    convolutions: Literal["light", "paper"] = setting("light", "Shape of the image networks")
    image_side: int = setting(64, "The model sees images shrunk to this side: 16, 32 or 64")
    channels: int = setting(16, "Channels of the first convolution", ge=1)
    bits: int = setting(8, "Bits per colour; below 8, noise fills each level", ge=1, le=8)

    image_weight: float = setting(0.002, "Weight of each image's loss", ge=0)
    kl_weight: float = setting(0.3, "Weight β of KL(posterior ‖ prior)", ge=0)
    kl_balance: float = setting(0.25, "Share of the KL's pull that the posterior feels", ge=0, le=1)
    free_nats: float = setting(0, "A KL below this costs nothing", ge=0)

    def check(self) -> None:
        super().check()
        if self.memory_span % 2:
            raise BadInput(
                f"memory_span = {self.memory_span} is renewed in halves. Use an even number."
            )
        if self.image_side not in ((16, 32, 64) if self.convolutions == "light" else (64,)):
            raise BadInput(
                f"image_side = {self.image_side} does not fit convolutions = {self.convolutions}. "
                "Use 64; the light ones also take 16 or 32."
            )

    def update_floats(self, spec: Any) -> int:
        pixels, light = IMAGE_SIDE**2 * sum(spec.images.values()), self.convolutions == "light"
        per_state = 12 * self.belief + 6 * self.hidden + 8 * self.stochastic_size + 16 * self.units
        per_frame = 6 * pixels + len(spec.images) * self.channels * (1500 if light else 6000)
        weights = 4 * (3 * self.belief * (self.belief + 2 * self.hidden) + 10 * self.units**2)
        weights += 4 * len(spec.images) * (200 if light else 5000) * self.channels**2
        states = self.fitted_states() + self.imagined_states()
        return self.batch * self.sequence * per_frame + states * per_state + weights

    @property
    def stochastic_size(self) -> int:
        return self.state_size

    def fitted_states(self) -> int:
        return self.batch * self.sequence

    def imagined_states(self) -> int:
        """How many latent states the behaviour holds at once."""
        return 0


class WorldModelSettings(RecurrentSettings):
    """Of every method that fits Gaussian states by PlaNet's bound."""

    presets = "world_model"

    likelihood: Literal["log_prob", "squared_error"] = setting(
        "log_prob", "Data losses: a unit Gaussian's, or the summed squared error (twice as steep)"
    )
    global_kl: float = setting(0, "Weight of KL(posterior ‖ standard normal)", ge=0)
    overshooting: int = setting(0, "Longest open-loop prediction that is trained; 0 is off", ge=0)
    overshooting_kl: float = setting(1, "Weight of those predictions' KL", ge=0)
    overshooting_reward: float = setting(0, "Weight of those predictions' reward error", ge=0)

    def check(self) -> None:
        super().check()
        if self.overshooting >= self.sequence:
            raise BadInput(
                f"overshooting = {self.overshooting} reaches past the end of a sequence of "
                f"{self.sequence}. Lower it to {self.sequence - 1}, or raise sequence."
            )

    def fitted_states(self) -> int:
        return super().fitted_states() * (1 + self.overshooting)

    def for_probe(self) -> dict[str, Any]:
        return super().for_probe() | {"overshooting": min(self.overshooting, 5)}


class DreamingSettings(WorldModelSettings):
    """Of every method that trains actors in dreams."""

    presets = "dreaming"

    horizon: int = setting(12, "Decisions in one dream", ge=1)
    starts: int = setting(64, "Most states of a batch that dreams start from", ge=1)
    discount: float = setting(0.97, "γ, per decision", ge=0, le=1)
    lam: float = setting(0.95, "λ: 0 trusts the critic at once, 1 only at the horizon", ge=0, le=1)
    critics: int = setting(1, "2 takes the lower of twin critics, with slow targets", ge=1, le=2)
    actor_layers: int = setting(2, "Hidden layers of the actor", ge=1, le=32)
    critic_layers: int = setting(2, "Hidden layers of the critic", ge=1, le=32)
    actor_lr: float = setting(5e-4, "Learning rate of the actor", gt=0)
    critic_lr: float = setting(1e-3, "Learning rate of the critic", gt=0)
    start_std: float = setting(1, "The untrained actor's spread, before tanh", gt=0, le=20)
    entropy: float = setting(0.01, "Weight of the actor's entropy bonus", ge=0)
    entropy_rate: float = setting(0, "How fast it grows while entropy is short; 0 fixes it", ge=0)
    target_entropy: float = setting(-1, "What is short: nats in each number of an action", lt=0.69)
    ensemble_bonus: float = setting(0, "Dreamed reward for going where predictors disagree", ge=0)
    actor_gradient: Literal["auto", "dynamics", "reinforce"] = setting(
        "auto", "Through the model, or by REINFORCE; auto takes that for discrete actions"
    )

    @property
    def adapts_entropy(self) -> bool:
        return self.entropy > 0 and self.entropy_rate > 0

    def imagined_states(self) -> int:
        return min(self.starts, self.batch * self.sequence) * self.horizon


class PlanSettings(WorldModelSettings):
    """Of every method that searches for plans."""

    presets = "planning"

    plan_horizon: int = setting(12, "Decisions in one plan", ge=1)
    plan_iterations: int = setting(4, "Rounds of sampling and refitting for each decision", ge=1)
    candidates: int = setting(120, "Plans tried in one round", ge=1)
    elites: int = setting(12, "Best plans, to which the next round is fitted", ge=1)

    def check(self) -> None:
        super().check()
        if self.elites > self.candidates:
            raise BadInput(
                f"elites = {self.elites} is more than the {self.candidates} candidates that they "
                "are picked from. Lower elites, or raise candidates."
            )

    def for_probe(self) -> dict[str, Any]:
        search = {"plan_horizon": 3, "plan_iterations": 2, "candidates": 8, "elites": 2}
        return super().for_probe() | search

    def imagined_states(self) -> int:
        return self.plan_horizon * self.candidates * self.envs
