"""Is a stored run the one that is asked for? That depends on its settings, on the code behind it,
and on the runs that it borrowed from."""

import functools
import itertools
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from rlnb.methods.base import Method
from rlnb.runs.checkpoint import Checkpoints
from rlnb.runs.errors import BadInput
from rlnb.runs.files import digest, slug
from rlnb.runs.fingerprint import Fingerprint, changed
from rlnb.runs.folder import RunFolder, differences
from rlnb.runs.settings import NOT_IDENTITY, Settings, env_name
from rlnb.training import probe, release_1
from rlnb.training.provenance import conditions

AFRESH = "To start afresh, give a new out."
# Two matter only to some tasks, and opening a run tells those apart. The last changes no number.
_UNASKED = ("reading_rules ", "own_time_limit ", "compile ")


def defining(config: Mapping[str, Any]) -> dict[str, Any]:
    """The settings that say which run it is."""
    return {name: value for name, value in config.items() if name not in NOT_IDENTITY}


@dataclass
class Identity:
    """What a run's folder says of where it came from. Release 1 stored only the first three."""

    method: str
    config: dict[str, Any]
    code: dict[str, str]
    given: dict[str, Any] | None = None
    preset_steps: int | None = None
    fingerprint: Fingerprint | None = None
    borrowed: dict[str, str | None] | None = None

    @classmethod
    def read(cls, stored: Mapping[str, Any]) -> "Identity":
        values = {name: stored[name] for name in cls.__dataclass_fields__ if name in stored}
        if values.get("fingerprint"):
            values["fingerprint"] = Fingerprint(**values["fingerprint"])
        return cls(**values)

    @classmethod
    def of(cls, folder: RunFolder) -> "Identity":
        return cls.read(folder.summary() | {"config": folder.config()})

    def for_summary(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if name != "config"}

    def named(self) -> dict[str, Any]:
        code = {f"the {part}'s code": label for part, label in self.code.items()}
        return {"the method": self.method, **defining(self.config), **code}

    def mark(self, attempt: int = 0) -> str:
        """A hash to name a folder by. Further attempts give others."""
        return digest([self.named(), attempt] if attempt else self.named())


@dataclass
class Verdict:
    """With no `differences`, it is the run, and goes on with `settings`.

    `notes` are for the user, and each continues a sentence about the run. If it is `outgrown`,
    a run that it borrowed from has been trained on since.
    """

    settings: Settings
    differences: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    outgrown: bool = False

    @property
    def fits(self) -> bool:
        return not self.differences and not self.outgrown


class Request:
    """A method and its settings, as a command asks for them.

    A `member` is not probed or judged by its code: the run that it belongs to has been.
    Requests that share `probed` try out each setting once, whatever their seeds.
    """

    def __init__(
        self,
        kind: type[Method],
        settings: Settings,
        member: bool = False,
        probed: dict[str, Fingerprint] | None = None,
    ):
        self.kind, self.settings, self.member = kind, settings, member
        self.config, self.code = settings.stored(), probe.Code(kind, settings)
        chosen = settings.given()
        self.given = {name: value for name, value in self.config.items() if name in chosen}
        self._probed = {} if probed is None else probed

    def fingerprint(self, settings: Settings, expected: Sequence[str] = ()) -> Fingerprint:
        if self.member:
            return Fingerprint(self.code.parts(), conditions=conditions(settings))
        key = digest([probe.probe_settings(settings).stored(), self.code.parts()])
        if key not in self._probed:
            self._probed[key] = probe.fingerprint(self.code, settings, expected)
        return self._probed[key]

    @functools.cached_property
    def identity(self) -> Identity:
        """Of the run that would start now."""
        found, kind = self.fingerprint(self.settings), type(self.settings)
        usual = kind.defaults() | kind.from_preset(self.given)
        return Identity(
            *(self.kind.__name__, self.config, self.code.labels(found.logs), self.given),
            *(usual["steps"], found, _borrowed(self.settings)),
        )

    def under_release_1(self) -> Identity | None:
        """Of the run that release 1 would have started."""
        with suppress(BadInput):
            if values := release_1.config_of(self.kind, self.given):
                config = self._settings_from(values).stored()
                config = {name: value for name, value in config.items() if name in values}
                return Identity(self.kind.__name__, config, self._code_under_release_1)
        return None

    @functools.cached_property
    def _code_under_release_1(self) -> dict[str, str]:
        try:
            return release_1.code_of(self.kind, self.settings)
        except (TypeError, ValueError, RecursionError):  # so that release never ran this code
            return {"method": "unknown"}

    def _settings_from(self, config: Mapping[str, Any]) -> Settings:
        own = {name: getattr(self.settings, name) for name in ("env", *NOT_IDENTITY)}
        return type(self.settings).exactly({**config, **own, "steps": config["steps"]})

    def judge(self, stored: Identity) -> Verdict:
        verdict = self._judge_settings(stored)
        if stored.method != self.kind.__name__:
            names = ({"the method": name} for name in (stored.method, self.kind.__name__))
            verdict.differences[:0] = differences(*names)
        if not verdict.differences and not self.member:
            self._judge_code(stored, verdict)
            self._judge_sources(stored, verdict)
        return verdict

    def _judge_settings(self, stored: Identity) -> Verdict:
        """A better preset orphans no run: what counts is what this command meant back then."""
        defaults = type(self.settings).defaults()
        del defaults["out"]
        # A setting that is newer than the run has its default.
        config = defaults | {"reading_rules": 1} | stored.config
        meant = None
        if stored.given is None:
            meant = release_1.config_of(self.kind, self.given)
            meant = meant and {"reading_rules": 1} | meant
        elif defining(stored.given).keys() <= self.given.keys():
            meant = config | {"steps": stored.preset_steps} | self.given
        if meant is None or defining(defaults | meant) != defining(config):
            return Verdict(self.settings, differences(defining(config), defining(self.config)))
        then, today = (defining(c) | {"steps": c["steps"]} for c in (defaults | meant, self.config))
        if not (newer := differences(then, today)):
            return Verdict(self.settings)
        if not (newer := [line for line in newer if not line.startswith(_UNASKED)]):
            return Verdict(self._settings_from(then))
        note = f"keeps its stored settings, though today's preset differs: {listed(newer, 3)}."
        return Verdict(self._settings_from(then), notes=[note])

    def _judge_code(self, stored: Identity, verdict: Verdict) -> None:
        then, own = stored.fingerprint, bool(stored.code or self.code.labels([]))
        if then is None:
            labels = (
                {f"the {k}'s code": v for k, v in code.items()}
                for code in (stored.code, self._code_under_release_1)
            )
            verdict.differences += differences(*labels)
            if own:
                verdict.notes.append(_cannot_tell("release 1 did not record enough of it"))
            return
        now = self.fingerprint(verdict.settings, then.behaviour)
        for group in ("method", "environment", "patches"):
            if names := then.edits(now, (group,)):
                whose = (
                    "the code patched into rlnb" if group == "patches" else f"the {group}'s code"
                )
                verdict.differences.append(f"{whose} is other there, in {listed(names, 3, ', ')}")
        alike, moved = then.behaves_like(now), changed(then.conditions, now.conditions)
        elsewhere = ", ".join(f"{name} {then.conditions.get(name)}" for name in moved)
        if then.behaves_otherwise(now) and not verdict.differences:
            verdict.differences.append(
                "the code computes other numbers now, so something that it uses has changed"
            )
        elif moved and (alike is False or own and not then.same_python(now)):
            verdict.notes.append(_cannot_tell(f"the run was made with {elsewhere}"))
        elif alike is None and own:
            verdict.notes.append(_cannot_tell("a short trial of it fails or does not repeat"))
        elif then.package not in ("", now.package) and "rlnb" not in moved:
            verdict.notes.append(_cannot_tell("rlnb's own files have been edited since"))

    def _judge_sources(self, stored: Identity, verdict: Verdict) -> None:
        """A source that is gone does not matter, since the run has its copy."""
        for source, mark in _borrowed(verdict.settings).items():
            if mark and stored.borrowed is None:
                verdict.notes.append(f"may be older than its source {source}: rlnb cannot tell.")
            elif mark and stored.borrowed is not None and stored.borrowed.get(source) != mark:
                verdict.notes.append(f"began from an earlier state of its source {source}.")
                verdict.outgrown = True

    def default_folder(self) -> RunFolder:
        """The folder under outputs/ that holds this run, or a name for it that is free."""
        task = slug(env_name(self.settings.env).split(":")[-1])
        start = f"{slug(self.kind.notebook)}-{task}-s{self.settings.seed}-"
        doubts = {}
        for path in Path("outputs").glob(f"{start}*"):
            with suppress(BadInput):
                if (verdict := self.judge(Identity.of(RunFolder(path)))).fits:
                    doubts[path] = len(verdict.notes), -path.stat().st_mtime
        if doubts:
            return RunFolder(min(doubts, key=doubts.__getitem__))
        for attempt in itertools.count():
            folder = RunFolder(Path("outputs", start + self.identity.mark(attempt)[:8]))
            if not folder.config_file.exists() or self.judge(Identity.of(folder)).fits:
                break
        return folder


def _borrowed(settings: Settings) -> dict[str, str | None]:
    return {name: Checkpoints(RunFolder(name).path).mark() for name in settings.borrowed_runs()}


def _cannot_tell(why: str) -> str:
    return f"may have been made by other code. rlnb cannot tell, since {why}."


def listed(items: list[str], most: int, between: str = "; ") -> str:
    more = [f"and {len(items) - most} more"] if len(items) > most else []
    return between.join([*items[:most], *more])
