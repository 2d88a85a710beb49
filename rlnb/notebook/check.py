"""`rlnb check`: how an environment is read, how it behaves, and which methods take it."""

import time
import zlib
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from rlnb.catalogue import METHODS, method_of
from rlnb.envs import words
from rlnb.envs.base import Episode
from rlnb.envs.make import make_batch
from rlnb.envs.spaces import Spec, Team
from rlnb.methods.evaluate import RandomPolicy
from rlnb.runs.errors import BadInput, RunFailed, describe
from rlnb.runs.settings import Settings, env_name

EPISODES, MOST_DECISIONS = 5, 3000


@dataclass
class Trial:
    """What random play met. `marks` has a hash of what each decision led to."""

    spec: Spec
    episodes: list[Episode] = field(default_factory=list)
    rewards: list[np.ndarray] = field(default_factory=list)
    marks: list[int] = field(default_factory=list)
    terminated: int = 0
    steps: int = 0
    seconds: float = 0


def play(settings: Settings) -> Trial:
    with closing(make_batch(settings, 1, settings.seed)) as env:
        trial, policy, obs = Trial(env.spec), RandomPolicy(env.spec, settings), env.reset()
        while len(trial.episodes) < EPISODES and len(trial.marks) < MOST_DECISIONS:
            actions, start = policy.act(obs, np.zeros(1, bool)), time.perf_counter()
            step = env.step(actions)
            obs = step.obs
            trial.seconds += time.perf_counter() - start
            trial.steps += step.env_steps
            trial.episodes += step.episodes
            trial.terminated += bool(step.episodes and step.terminated.all())
            trial.rewards.append(step.reward.copy())
            trial.marks.append(
                zlib.crc32(b"".join(x.tobytes() for x in (*obs.values(), step.reward)))
            )
    return trial


def _reading(spec: Spec) -> Iterator[tuple[str, str]]:
    members = spec.members if isinstance(spec, Team) else {"": spec}
    for names in words.read_alike(members).values():
        if names != [""]:
            yield "Agents", ", ".join(names)
        for index, (entry, text) in enumerate(words.entries(members[names[0]]).items()):
            yield "" if index else "Sees", f"{entry}: {text}"
        yield "Actions", words.actions(members[names[0]])


def _span(values: Any, form: str = ".3g") -> str:
    ends = dict.fromkeys(format(end, form) for end in (np.min(values), np.max(values)))
    return " to ".join(ends)


def _behaviour(trial: Trial, again: Trial) -> Iterator[tuple[str, str]]:
    rewards, ended = np.array(trial.rewards), trial.episodes
    if ended:
        lengths = _span([episode.length for episode in ended], ",")
        cut = len(ended) - trial.terminated
        yield "Episodes", f"{lengths} steps at random; {cut} of {len(ended)} ran out of time"
        yield "Returns", _span([episode.score for episode in ended])
    else:
        yield "Episodes", f"none ended in {trial.steps:,} steps. time_limit cuts them short"
    yield "Rewards", f"{_span(rewards)}; not 0 in {np.count_nonzero(rewards):,} of {rewards.size:,}"
    yield "Speed", f"{again.steps / again.seconds:,.0f} steps a second, for one copy"
    differ = (t for t, (a, b) in enumerate(zip(trial.marks, again.marks, strict=False)) if a != b)
    if (first := next(differ, None)) is None:
        yield "Repeats", "yes, from a seed"
    else:
        advice = "Draw from self.np_random, after super().reset(seed=seed), or runs will not either"
        yield "Repeats", f"no, from step {first:,}. {advice}"


def _verdict(notebook: str, given: Mapping[str, Any], reading: str) -> str:
    """A method takes a task if it can be built on it."""
    kind = method_of(notebook)
    if unknown := sorted(given.keys() - kind.Settings.model_fields.keys()):
        return f"no: it has no setting {unknown[0]}."
    try:
        settings = kind.Settings.resolve(**given)
        with closing(kind(settings.replace(envs=1, workers=0))) as method:
            own = words.one_line(method.spec)
    except BadInput as error:
        return f"no: {error}"
    return "yes" if own == reading else f"yes, as {own}"


def examine(given: Mapping[str, Any]) -> Iterator[str]:
    """The lines of the report. `given` has `env`, and any settings that change the task."""
    settings = method_of("dreamer" if "obs" in given else "ppo").Settings.resolve(**given)
    try:
        trial, again = play(settings), play(settings)
    except (BadInput, RunFailed):
        raise
    except Exception as error:
        raise RunFailed(f"{env_name(settings.env)} failed in play: {describe(error)}") from None
    yield env_name(settings.env)
    for name, text in (*_reading(trial.spec), *_behaviour(trial, again)):
        yield f"  {name:14}{text}"
    yield "Methods"
    for notebook in METHODS:
        yield f"  {notebook:14}{_verdict(notebook, given, words.one_line(trial.spec))}"
    yield "If an entry is misread, say what it is: -p read_as '{NAME: numbers}'."
