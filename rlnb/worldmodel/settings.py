"""The settings that all world-model methods share."""

from collections.abc import Mapping
from typing import Any, ClassVar, Literal

from rlnb.runs.errors import BadInput
from rlnb.runs.settings import Settings, setting

_LARGER = {"belief": 128, "hidden": 128, "units": 128, "kl_weight": 1, "model_lr": 1e-3}


class WorldModelSettings(Settings):
    presets: ClassVar[dict[str, dict[str, Any]]] = {
        "* dmc:*": {"continuation_weight": 0, "action_repeat": 4, "curve_episodes": 2},
        "laptop dmc:*": {"steps": 60_000, "seed_steps": 5_000},
        "laptop dmc:cartpole-* *": {"action_repeat": 8, "steps": 40_000, "seed_steps": 3_000},
        "laptop dmc:ball_in_cup-* *": _LARGER | {"noise": 0.3, "steps": 40_000},
        "laptop dmc:walker-* *": _LARGER
        | {"action_repeat": 2, "steps": 100_000, "state_size": 24, "updates": 30, "noise": 0.1},
        "laptop pixels": {"belief": 128, "hidden": 128},
        "laptop dmc:* pixels *": {"steps": 100_000, "eval_every": 10_000},
        "laptop dmc:cartpole-* pixels * *": {
            "image_side": 16,
            "image_weight": 0.008,
            "updates": 40,
        },
        "laptop Pendulum-v1": {"continuation_weight": 0, "steps": 20_000, "updates": 10},
        "laptop CartPole-v1": {"action_repeat": 2, "steps": 29_000, "updates": 15, "noise": 0.05},
        "smoke": {
            "steps": 400,
            "time_limit": 100,
            "seed_steps": 200,
            "collect_steps": 100,
            "eval_every": 200,
            "updates": 2,
            "batch": 4,
            "sequence": 8,
            "belief": 16,
            "state_size": 4,
            "hidden": 16,
            "units": 16,
            "channels": 4,
        },
        "paper *": {
            "steps": 1_000_000,
            "eval_every": 10_000,
            "curve_episodes": 5,
            "seed_steps": 5_000,
            "collect_steps": 1_000,
            "updates": 100,
            "batch": 50,
            "sequence": 50,
            "belief": 200,
            "state_size": 30,
            "hidden": 200,
            "units": 400,
            "activation": "elu",
            "precision": "auto",
            "convolutions": "paper",
            "channels": 32,
            "normalise": False,
            "image_weight": 1,
            "reward_weight": 1,
            "kl_weight": 1,
            "kl_balance": 1,
            "free_nats": 3,
            "model_lr": 6e-4,
            "noise": 0.3,
        },
        "paper dmc:*": {"action_repeat": 2},
    }

    env: Any = setting("dmc:cartpole-swingup", "The task: a name, or an environment class")
    steps: int = setting(30_000, "Environment steps of the whole run", ge=1)
    obs: Literal["state", "pixels"] = setting("state", "See the task's own numbers, or pictures")

    seed_steps: int = setting(1_000, "Steps of random actions before learning starts", ge=0)
    collect_steps: int = setting(200, "Environment steps in one iteration", ge=1)
    updates: int = setting(20, "Gradient updates in one iteration", ge=1)
    noise: float = setting(
        0.2, "Exploration: added Gaussian σ, or chance of any choice", ge=0, le=1
    )
    replay_rows: int = setting(1_000_000, "Decisions that replay keeps; the oldest go", ge=1)
    batch: int = setting(16, "Sequences in one update", ge=1)
    sequence: int = setting(16, "Decisions in one sequence", ge=2)

    belief: int = setting(64, "Size of the deterministic state h", ge=1)
    state_size: int = setting(16, "Size of the stochastic state s", ge=1)
    hidden: int = setting(64, "Width of the layers inside the RSSM", ge=1)
    units: int = setting(64, "Width of every other fully connected network", ge=1)
    reward_layers: int = setting(2, "Hidden layers of the reward head", ge=1, le=32)
    activation: Literal["relu", "elu", "silu"] = setting("silu", "Of fully connected layers")
    convolutions: Literal["light", "paper"] = setting("light", "Shape of the image networks")
    image_side: int = setting(64, "The model sees images shrunk to this side: 16, 32 or 64")
    channels: int = setting(16, "Channels of the first convolution", ge=1)
    bits: int = setting(8, "Bits per colour; below 8, noise fills each level", ge=1, le=8)
    normalise: bool = setting(True, "Standardise observations, and scale rewards into [-1, 1]")

    likelihood: Literal["log_prob", "squared_error"] = setting(
        "log_prob", "Data losses: a unit Gaussian's, or the summed squared error (twice as steep)"
    )
    image_weight: float = setting(0.002, "Weight of each image's loss", ge=0)
    reward_weight: float = setting(10, "Weight of the reward loss", ge=0)
    continuation_weight: float = setting(10, "Weight of predicting endings; 0 has no head", ge=0)
    kl_weight: float = setting(0.3, "Weight β of KL(posterior ‖ prior)", ge=0)
    kl_balance: float = setting(0.25, "Share of the KL's pull that the posterior feels", ge=0, le=1)
    free_nats: float = setting(0, "A KL below this costs nothing", ge=0)
    global_kl: float = setting(0, "Weight of KL(posterior ‖ standard normal)", ge=0)
    overshooting: int = setting(0, "Longest open-loop prediction that is trained; 0 is off", ge=0)
    overshooting_kl: float = setting(1, "Weight of those predictions' KL", ge=0)
    overshooting_reward: float = setting(0, "Weight of those predictions' reward error", ge=0)
    model_lr: float = setting(2e-3, "Learning rate of the world model", gt=0)
    adam_eps: float = setting(1e-7, "Adam's ε, for every optimiser", gt=0)
    warmup: int = setting(0, "Updates over which every learning rate rises from zero", ge=0)
    clip: float = setting(100, "Largest gradient norm", gt=0)

    replay_from: str = setting("", "A run folder whose experience this run starts with")
    model_from: str = setting("", "A run folder whose world model this run starts with")

    @classmethod
    def tags(cls, values: Mapping[str, Any]) -> list[str]:
        return [*super().tags(values), str(values["obs"])]

    def check(self) -> None:
        super().check()
        kinds, count = {name.split(":")[0] for name in self.devices}, len(self.devices)
        if count > 1 and (self.batch % count or kinds not in ({"cpu"}, {"cuda"})):
            raise BadInput(
                f"batch = {self.batch} cannot be split over device = {self.device}. Name devices "
                "of one kind, as in cuda:0,cuda:1, and make batch a multiple of their number."
            )
        if self.overshooting >= self.sequence:
            raise BadInput(
                f"overshooting = {self.overshooting} reaches past the end of a sequence of "
                f"{self.sequence}. Lower it to {self.sequence - 1}, or raise sequence."
            )
        if self.image_side not in ((16, 32, 64) if self.convolutions == "light" else (64,)):
            raise BadInput(
                f"image_side = {self.image_side} does not fit convolutions = {self.convolutions}. "
                "Use 64; the light ones also take 16 or 32."
            )
        if self.replay_rows < self.sequence * self.envs:
            raise BadInput(
                f"replay_rows = {self.replay_rows} cannot hold one sequence from each "
                f"environment. Raise it to at least {self.sequence * self.envs}."
            )

    def borrowed_runs(self) -> list[str]:
        return [folder for folder in (self.model_from, self.replay_from) if folder]

    def for_probe(self) -> dict[str, Any]:
        collecting = {"envs": 1, "seed_steps": 0, "collect_steps": 6 * self.action_repeat}
        learning = {"updates": 2, "batch": 2, "sequence": 6}
        learning |= {"overshooting": min(self.overshooting, 5)}
        return super().for_probe() | collecting | learning | {"model_from": "", "replay_from": ""}
