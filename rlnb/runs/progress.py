"""How far a run has come, in a form that can cross from one process to another."""

from dataclasses import dataclass

CURVE = "eval/return"  # the metric that is the learning curve


def number(value: float) -> str:
    """At least three significant figures, whatever the unit."""
    short = float(f"{value:.3g}")
    return f"{value:z,.1f}" if abs(value) >= 10 or short == round(short, 1) else f"{value:.3g}"


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.1f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


@dataclass
class Progress:
    folder: str
    env_steps: int
    steps: int
    speed: float  # steps a second, in this invocation
    score: float | None  # the latest point of the learning curve
    busy: float = 0  # seconds that the present iteration has taken, once that is long
    stopping: bool = False

    def details(self) -> str:
        parts = [] if self.score is None else [f"return {number(self.score)}"]
        if self.speed > 0:
            parts.append(f"{self.speed:,.0f} steps/s")
            if self.env_steps < self.steps:
                parts.append(f"{duration((self.steps - self.env_steps) / self.speed)} left")
        if self.busy:
            parts.append(f"{duration(self.busy)} into this iteration")
        if self.stopping:
            parts.append("after which it saves and stops")
        return ", ".join(parts)

    def __str__(self) -> str:
        return f"{self.env_steps:,} of {self.steps:,} steps, {self.details()}".rstrip(", ")
