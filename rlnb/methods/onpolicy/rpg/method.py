"""Reward-randomised policy gradient (Tang et al., 2021), its baselines, and the adaptive agent.

First a population of teams is trained, each on a reward of its own, as ordinary runs. Then this
run takes over: it fine-tunes the best of them, or learns to play with any of them.
"""

from pathlib import Path
from typing import Any, ClassVar, Literal

import numpy as np

from rlnb.envs.base import BatchedEnv
from rlnb.envs.spaces import Spec
from rlnb.envs.wrappers import SharedReward, check_weights
from rlnb.methods.base import Plan
from rlnb.methods.onpolicy.mappo import MAPPO
from rlnb.methods.onpolicy.rpg.partners import Partner, WithPartners
from rlnb.runs.checkpoint import Checkpoints
from rlnb.runs.errors import BadInput
from rlnb.runs.folder import MEMBERS, RunFolder, differences
from rlnb.runs.settings import setting


class RPG(MAPPO):
    notebook = "stag_hunt"
    Member: ClassVar[type[MAPPO]] = MAPPO  # what trains each member of the population

    def __init__(self, settings: "RPG.Settings", spec: Spec | None = None):
        super().__init__(settings, spec)
        self.needs_population = settings.method not in ("pg", "shared") and not settings.partners
        self.chosen = ""  # the name of the best member

    def wrap(self, env: BatchedEnv) -> BatchedEnv:
        s = self.settings
        if s.method in ("rpg", "adaptive") and not s.partners:
            check_weights(env.spec, "population_weights", s.population_weights)
        if s.method == "adaptive" and len(env.spec.agents) > 1:
            return WithPartners(env, labels=max(s.teams, s.population) if s.tell_critic else 0)
        return SharedReward(env) if s.method == "shared" else env

    def draw_weights(self, random: np.random.Generator) -> np.ndarray:
        """The rewards of the population, [teams, events]."""
        s = self.settings
        return random.uniform(-s.weight_range, s.weight_range, (s.teams, len(self.spec.events)))

    def members(self) -> dict[str, Plan]:
        if not self.needs_population:
            return {}
        s, random = self.settings, np.random.default_rng([self.settings.seed, 2])
        seeds = random.integers(2**32, size=s.teams).tolist()
        rewards = s.population_weights or self.draw_weights(random).round(2).tolist()
        share = s.population_share
        if s.method == "restarts":
            rewards, share = [[]] * s.teams, 1
        shared = {name: value for name, value in s if name in self.Member.Settings.model_fields}
        shared |= {"steps": max(1, round(share * self.planned_steps / s.teams)), "solved": None}
        if s.method == "adaptive":
            shared |= {"net": s.member_net, "share_policy": "agent", "start_from": ""}
        own = ({"seed": seed, "reward_weights": w} for seed, w in zip(seeds, rewards, strict=True))
        return {
            f"team-{index}": (self.Member, self.Member.Settings.exactly(shared | changes))
            for index, changes in enumerate(own)
        }

    def adopt(self, members: dict[str, RunFolder]) -> dict[str, float]:
        s, self.needs_population = self.settings, False
        summaries = {name: folder.summary() for name, folder in members.items()}
        self.env_steps += sum(summary["env_steps"] for summary in summaries.values())
        scores = {name: summary["eval"]["return_mean"] for name, summary in summaries.items()}
        self.actor_from = self.env_steps
        if isinstance(self.env, WithPartners):
            self.env.invite([_partner(folder) for folder in members.values()])
        else:  # a member's `eval` is of the true game: evaluation drops its weights
            self.chosen = max(scores, key=lambda name: (scores[name], _exploring(members[name])))
            self.networks.load_state_dict(_partner(members[self.chosen])["weights"])
            if s.method == "rpg":
                self.actor_from += round(s.warmup_share * self.planned_steps)
        return {"population/best_return": max(scores.values())}

    def start(self) -> None:
        s = self.settings
        if s.partners and not self.started and isinstance(self.env, WithPartners):
            self.env.invite(_borrow_partners(s))
        super().start()

    def iterate(self) -> dict[str, float]:
        if self.needs_population:
            raise BadInput("The population comes first. Use rlnb.train, and then run.restore().")
        return super().iterate()

    class Settings(MAPPO.Settings):
        presets = "stag_hunt"

        env: Any = setting("game:stag_hunt", "A game that reports events")
        method: Literal["rpg", "pg", "restarts", "shared", "adaptive"] = setting(
            "rpg", "RPG; one of its baselines, with as many steps in all; or the adaptive agent"
        )
        share_policy: Literal["all", "group", "agent"] = setting(
            "agent", "One policy for all (true), for each kind of agent, or for each agent (false)"
        )
        population: int = setting(
            8, "Teams to train, unless their weights are listed", ge=1, le=1000
        )
        population_weights: list[list[float]] = setting([], "A reward for each team; [] draws them")
        weight_range: float = setting(
            5, "Drawn weights are uniform between this and minus this", gt=0
        )
        population_share: float = setting(0.6, "Share of the steps for the population", gt=0, lt=1)
        warmup_share: float = setting(0.02, "Share in which only the critic learns", ge=0, lt=1)
        partners: str = setting(
            "", "Adaptive: a run whose members are the partners; else it trains some"
        )
        member_net: Literal["mlp", "gru", "lstm"] = setting(
            "mlp", "Adaptive: its partners' network"
        )
        tell_critic: bool = setting(True, "Adaptive: its critic is told who the partner is")

        def check(self) -> None:
            super().check()
            for name in ("reward_weights", "shared_reward", "critic_warmup"):
                if getattr(self, name):
                    raise BadInput(
                        f"Here `method` decides {name}. To set it, use the notebook mappo."
                    )
            if self.population_share + self.warmup_share >= 1:
                raise BadInput(
                    "population_share and warmup_share leave no steps. Lower one of them."
                )
            if self.partners and self.method != "adaptive":
                raise BadInput(
                    "Only method = adaptive has partners. Set it, or leave partners empty."
                )

        def borrowed_runs(self) -> list[str]:
            teams = _teams_in(Path(self.partners).expanduser()) if self.partners else []
            return [*super().borrowed_runs(), *(str(folder.path) for folder in teams)]

        def has_schedule(self) -> bool:
            return self.lr_decay or (self.method not in ("pg", "shared") and not self.partners)

        def for_probe(self) -> dict[str, Any]:
            return super().for_probe() | {"method": "pg", "partners": ""}

        @property
        def teams(self) -> int:
            return len(self.population_weights) or self.population


def _borrow_partners(s: RPG.Settings) -> list[Partner]:
    source = Path(s.partners).expanduser()
    folders = _teams_in(source)
    if not folders or any(folder.summary()["notebook"] != "mappo" for folder in folders):
        raise BadInput(f"partners = {source} has no population. Give a run of method = rpg.")
    ours, theirs = (
        {k: c[k] for k in ("env", "env_args")} for c in (s.stored(), folders[0].config())
    )
    if found := differences(theirs, ours):
        raise BadInput(
            f"The partners in {source} play another game: {'; '.join(found)}. "
            "Give this run the same values, or leave partners empty to train some."
        )
    if len(folders) > max(s.teams, s.population):
        raise BadInput(f"{source} has {len(folders)} partners. Raise population to that.")
    return [_partner(folder) for folder in folders]


def _teams_in(run: Path) -> list[RunFolder]:
    return [RunFolder(path.parent) for path in sorted(run.glob(f"{MEMBERS}/*/summary.json"))]


def _partner(folder: RunFolder) -> Partner:
    weights = Checkpoints(folder.path).load(only=["weights"])["weights"]["networks"]
    return {"name": folder.path.name, "config": folder.config(), "weights": weights}


def _exploring(folder: RunFolder) -> float:
    """The true return of a team's last training episodes. Of equals, the surer one earns more."""
    rows = folder.read_metrics("train/return")
    return rows[-1][3] if rows else -np.inf
