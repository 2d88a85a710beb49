"""Signs that a finished run has not learned all that it could, each with a setting to try."""

import math
from collections.abc import Mapping

import numpy as np

from rlnb.envs.spaces import Spec
from rlnb.runs.metrics import Row
from rlnb.runs.progress import CURVE
from rlnb.runs.series import series
from rlnb.runs.settings import Settings, env_name
from rlnb.runs.suites import reference_of

LAST_SHARE = 0.4  # of a run, in which the curve may still climb
WORTH_SAYING = 0.1  # a rise, as a share of the gain over random play


def advice(
    settings: Settings, spec: Spec, rows: list[Row], score: Mapping[str, float], chance: float
) -> list[str]:
    curve, gain = series(rows, CURVE), score["return_mean"] - chance
    unlearned = gain <= 2 * score["return_std"] / math.sqrt(score["episodes"])
    if settings.preset == "smoke":
        return ["The smoke preset is too short to learn. Try preset = laptop."] * unlearned

    found = []
    has_bonus = "entropy" in type(settings).model_fields
    collapse = _collapse(spec, series(rows, "policy/entropy")) if has_bonus else None
    if unlearned:
        found.append("It is no better than random play.")
        if collapse is None:
            found[0] += f" Try {_more_exploration(settings, spec)}steps = {4 * settings.steps:,}."
    elif _rise(curve[:, curve[0] >= (1 - LAST_SHARE) * settings.steps]) > WORTH_SAYING * gain:
        anew = ", with a new out" * settings.has_schedule()
        found.append(f"The curve is still climbing. Try steps = {2 * settings.steps:,}{anew}.")
    if collapse is not None:
        early = collapse < (1 - LAST_SHARE) * settings.steps
        stuck = _rise(curve[:, curve[0] >= collapse]) <= WORTH_SAYING * gain
        if unlearned or (early and stuck and not _is_good(settings, score)):
            found.append(
                f"The policy's entropy had collapsed by step {collapse:,.0f}, so it has explored "
                "little since. If the task allows a better score, try "
                f"entropy = {max(3 * dict(settings)['entropy'], 0.01):.2g}."
            )
    return found


def _is_good(settings: Settings, score: Mapping[str, float]) -> bool:
    """Near its task's reference, a policy may well be sure of itself."""
    scale = reference_of(env_name(settings.env), {})
    return bool(scale and scale.normalise(score.get(scale.measure, scale.zero)) >= 0.9)


def _rise(curve: np.ndarray) -> float:
    """Of a straight line through the points; 0 if their scatter could explain it."""
    steps, scores = curve
    if len(set(steps)) < 4:
        return 0
    (slope, _), covariance = np.polyfit(steps, scores, 1, cov=True)
    return slope * np.ptp(steps) if slope > 2 * math.sqrt(covariance[0, 0]) else 0


def _collapse(spec: Spec, entropy: np.ndarray) -> float | None:
    """The step from which choices kept under 5% of their first entropy, or continuous actions
    under a tenth of their first spread."""
    steps, nats = entropy
    if not len(steps):
        return None
    agent = spec.agents[0]
    least = 0.05 * nats[0] if agent.discrete else nats[0] - len(agent.action_low) * math.log(10)
    stays_low = np.maximum.accumulate(nats[::-1])[::-1] < least
    return steps[stays_low][0] if stays_low.any() else None


def _more_exploration(settings: Settings, spec: Spec) -> str:
    values = dict(settings)
    names = "ensemble_bonus", "noise", "explore_share"
    name = next((name for name in names if values.get(name)), "entropy")
    if not spec.agents[0].discrete and values.get("noise_correlation") == 0:
        return "noise_correlation = 0.85, or "
    return f"{name} = {max(2 * values[name], 0.01):.2g}, or " if values.get(name, 1) < 0.5 else ""
