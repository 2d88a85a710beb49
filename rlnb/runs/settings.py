"""The base of every method's settings: typed, ranged, explained, and layered over presets."""

import inspect
import json
import os
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, ClassVar, Literal, NamedTuple, Self, get_args, get_origin

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    PrivateAttr,
    ValidationError,
    ValidationInfo,
    field_serializer,
    field_validator,
)

from rlnb.runs.errors import BadInput, nearest
from rlnb.runs.files import parse_yaml
from rlnb.runs.ownership import is_users
from rlnb.runs.presets import by_words, own_rules
from rlnb.runs.scenario import original_name
from rlnb.runs.synonyms import unknown_setting

# These say how far, where and on what a run goes, not which run it is.
NOT_IDENTITY = ("steps", "minutes", "threads", "device", "out")
OBJECT_PREFIX = "python:"
TIME_LIMIT = 10_000
EntryKind = Literal["numbers", "entities", "board", "image", "mask", "left out"]


def setting(default: Any, help: str, **limits: Any) -> Any:
    """Declare a setting with its help line and its range (`ge`, `gt`, `le`, `lt`)."""
    return Field(default, description=help, **limits)


class Need(NamedTuple):
    """Memory that a run will take, and the settings that decide how much."""

    size: int  # in bytes, roughly
    purpose: str
    settings: str
    on_device: bool = True


def env_name(env: object) -> str:
    """The name under which an environment is stored; a class or function keeps its own."""
    if isinstance(env, str):
        return original_name(env)
    if is_team(env):  # PettingZoo calls all its classes raw_env
        kind = type(getattr(env, "unwrapped", env))
        name = kind.__module__.rpartition(".")[2] if kind.__name__ == "raw_env" else kind.__name__
        return OBJECT_PREFIX + name
    return OBJECT_PREFIX + getattr(env, "__name__", type(env).__name__)


def is_team(env: object) -> bool:
    """Whether this is a PettingZoo environment that is already made."""
    return not isinstance(env, type) and hasattr(env, "possible_agents")


def _wrapper_entry(entry: Any) -> Any:
    """A class is stored by its name, so it has to be one that a name can find."""
    pairs = list(entry.items()) if isinstance(entry, dict) else [(entry, None)]
    name, arguments = pairs[0] if len(pairs) == 1 else (None, None)
    if callable(name) and "<" not in getattr(name, "__qualname__", "<"):
        name = f"{name.__module__}:{name.__qualname__}"
    if not (isinstance(name, str) and ":" in name.strip(":")) or not isinstance(
        arguments or {}, dict
    ):
        raise BadInput(
            f"The wrapper {entry!r} is not valid. Write module:Class, or {{module:Class: "
            "{argument: value}}, as in gymnasium.wrappers:FlattenObservation. In Python, a class "
            "or a function from the top level of a cell or a module may stand for its name."
        )
    return {name: arguments} if arguments else name


def convert(value: Any, kind: Any, name: str) -> Any:
    """Read `value` as a `kind`, undoing the guesses of shells, YAML and papermill."""
    kinds = [get_origin(option) or option for option in (kind, *get_args(kind))]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if hasattr(value, "tolist") and not callable(value):
        value = value.tolist()
    if isinstance(value, str) and {int, float, list, tuple, dict} & set(kinds[:2]):
        return parse_yaml(value, name)
    if kind is str and isinstance(value, int | float):
        return str(value)
    return value


class Settings(BaseModel):
    """What every method can be told. The defaults are the `laptop` preset.

    `presets` names a file in rlnb/presets, or is a list of such rules. A subclass's come later.
    """

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, protected_namespaces=()
    )
    presets: ClassVar[Any] = "common"
    duels: ClassVar[bool] = False  # whether a game for two is played from one side

    env: Any = setting("CartPole-v1", "The task: a name, or an environment class or function")
    env_args: dict[str, Any] = setting({}, "Keyword arguments for the environment")
    wrappers: list[Any] = setting([], "Around the task: module:Class, or {module:Class: {a: 1}}")
    train_wrappers: list[Any] = setting([], "The same for training alone, outside those")
    read_as: dict[str, EntryKind] = setting(
        {}, "What entries are, where `rlnb check` guesses wrong"
    )
    reading_rules: int = setting(2, "The release whose rules read the task", ge=1, le=2)
    action_range: float = setting(10, "How far an action goes where it has no bound", gt=0)
    preset: Literal["smoke", "general", "laptop", "paper"] = setting(
        "laptop", "Size of the experiment; laptop is general, tuned for the tasks that it knows"
    )
    seed: int = setting(0, "Seed of every random generator", ge=0, lt=2**32)
    steps: int = setting(100_000, "Environment steps of the whole run", ge=1)
    minutes: float | None = setting(None, "Save and stop this invocation after so long", gt=0)
    threads: int = setting(1, "CPU threads for torch", ge=1, le=1024)
    device: str = setting("auto", "auto, or a torch device such as cpu or cuda:0")
    precision: Literal["float32", "bfloat16", "auto"] = setting(
        "float32", "Of the networks' products in learning; auto is bfloat16 where that is fast"
    )
    compile: bool = setting(True, "Record an update once and replay it: the same bits, sooner")
    out: str = setting("", "The run folder; by default one under outputs/")
    envs: int = setting(1, "Environments that collect side by side", ge=1, le=65_536)
    workers: int = setting(0, "Processes that step them; 0 steps them in this one", ge=0, le=256)
    action_repeat: int = setting(1, "Environment steps for which an action is held", ge=1, le=1000)
    time_limit: int = setting(TIME_LIMIT, "Steps after which an episode is cut short", ge=1)
    own_time_limit: bool = setting(True, "A task's longer limit wins over the default time_limit")
    eval_every: int = setting(5_000, "Steps between points of the learning curve", ge=1)
    curve_episodes: int = setting(5, "Episodes behind each point of the curve", ge=1, le=100_000)
    eval_episodes: int = setting(100, "Episodes behind the final score", ge=1, le=100_000)
    checkpoint_seconds: float = setting(60, "Seconds between checkpoints", ge=0)
    log_to: Literal["none", "tensorboard", "wandb"] = setting("none", "Mirror metrics to a tracker")

    _given: frozenset[str] | None = PrivateAttr(None)  # the names that no preset filled in

    @classmethod
    def resolve(cls, **given: Any) -> Self:
        """Layer `given` over the preset and check the result. `None` means the preset's value."""
        for name in given.keys() - cls.model_fields.keys():
            raise BadInput(unknown_setting(name, cls.model_fields))
        given = {name: value for name, value in given.items() if str(value) not in ("None", "null")}
        settings = cls.exactly(cls.from_preset(given) | given)
        settings._given = frozenset(given)
        return settings

    @classmethod
    def defaults(cls) -> dict[str, Any]:
        fields = cls.model_fields.items()
        return {
            k: f.get_default(call_default_factory=True) for k, f in fields if not f.is_required()
        }

    @classmethod
    def from_preset(cls, given: Mapping[str, Any]) -> dict[str, Any]:
        """What the presets have for a run that is `given` these values."""
        values: dict[str, Any] = {}
        if convert(given.get("time_limit"), int, "time_limit") == TIME_LIMIT:
            values["own_time_limit"] = False  # it was asked for, and is no mere default
        for base in reversed(cls.mro()):
            values |= cls._from_rules_of(base, given)
        return values

    @classmethod
    def _from_rules_of(cls, base: Any, given: Mapping[str, Any]) -> dict[str, Any]:
        if not (source := vars(base).get("presets")):
            return {}
        facts = cls.defaults() | dict(given)
        facts["env"] = env_name(facts["env"]).removeprefix("gym:")
        if isinstance(source, dict):  # a user's class from release 1
            return by_words(source.items(), [str(value) for value in facts.values()])
        values: dict[str, Any] = {}
        for rule in own_rules(base):
            for name in (name.partition(".")[0] for name in rule.when):
                facts[name] = convert(facts[name], cls.model_fields[name].annotation, name)
            if rule.applies(facts):
                values |= rule.set
        return values

    @classmethod
    def exactly(cls, values: Mapping[str, Any]) -> Self:
        """Check `values` with no preset beneath them, as a stored run needs."""
        try:
            settings = cls(**values)
        except ValidationError as error:
            raise BadInput(cls._explain(error.errors()[0])) from None
        settings.model_fields_set.update(cls.model_fields)  # its defaults are meant too
        settings.check()
        return settings

    def check(self) -> None:
        """Refuse values that do not go together. Subclasses extend this."""
        if not (isinstance(self.env, str) or callable(self.env) or is_team(self.env)):
            raise BadInput(
                f"env is a {type(self.env).__name__} object. Give a name, or the class or a "
                "function that makes the environment: a run needs several copies of it."
            )
        for name in ("env_args", "wrappers", "train_wrappers"):
            try:
                json.dumps(getattr(self, name))
            except (TypeError, ValueError) as error:
                raise BadInput(
                    f"{name} takes numbers, text, lists and dicts: {error}. Pass anything else "
                    "inside a function or a class of your own."
                ) from None

    @property
    def time_limit_yields(self) -> bool:
        return self.own_time_limit and self.time_limit == TIME_LIMIT and self.reading_rules > 1

    @property
    def frame_side(self) -> int:
        """The side to which the task's images are resized."""
        return 64

    @property
    def devices(self) -> list[str]:
        return [name.strip() for name in self.device.split(",")]

    def replace(self, **changes: Any) -> Self:
        """A copy with some values changed, checked like the original."""
        changed = self.exactly(dict(self) | changes)
        changed._given = None if self._given is None else self._given | set(changes)
        return changed

    def given_by_name(self) -> dict[str, Any]:
        return {name: value for name, value in self if self._given is None or name in self._given}

    def given(self) -> set[str]:
        """The settings that the user chose: by name, or in a settings class of their own.

        It is all of them, unless the preset supplies exactly the rest.
        """
        kind, values = type(self), self.given_by_name()
        chosen = set(values)
        for base in filter(is_users, kind.mro()):
            chosen |= inspect.get_annotations(base).keys()
            chosen |= kind._from_rules_of(base, values).keys()
        with suppress(BadInput):
            if self._given is None or kind.resolve(**values).stored() == self.stored():
                return chosen & kind.model_fields.keys()
        return set(kind.model_fields)

    def borrowed_runs(self) -> list[str]:
        """The folders from which a new run copies something."""
        return []

    def has_schedule(self) -> bool:
        """Whether what the run does at a step depends on how many it was planned to take."""
        return False

    def memory_needs(self, spec: Any) -> list[Need]:
        return []

    def for_probe(self) -> dict[str, Any]:
        """Changes that make one iteration tiny and self-contained, with two updates in it."""
        alone = {"threads": 1, "device": "cpu", "compile": False, "workers": min(self.workers, 1)}
        return alone | {"seed": 0, "steps": 10_000, "minutes": None, "envs": min(self.envs, 2)}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and dict(self) == dict(other)

    def stored(self) -> dict[str, Any]:
        """The content of `config.yaml`."""
        return self.model_dump(mode="json", exclude={"out"})

    @classmethod
    def allowed(cls, name: str) -> str:
        """A setting's type and range, in words."""
        field = cls.model_fields[name]
        if get_origin(field.annotation) is Literal:
            return " | ".join(map(str, get_args(field.annotation)))
        words: dict[Any, str] = {int: "a whole number", float: "a number", bool: "true | false"}
        words |= {dict: "a mapping", list: "a list"}
        kind = get_origin(field.annotation) or field.annotation
        number = field.metadata or float in get_args(field.annotation)
        text = words.get(kind, "a number" if number else "text")
        signs = {"ge": "≥", "gt": ">", "le": "≤", "lt": "<"}
        limits = [
            f"{sign} {getattr(limit, key):,}"
            for key, sign in signs.items()
            for limit in field.metadata
            if hasattr(limit, key)
        ]
        return f"{text} {' and '.join(limits)}".strip()

    @classmethod
    def _explain(cls, error: Any) -> str:
        if isinstance(cause := error.get("ctx", {}).get("error"), BadInput) or not error["loc"]:
            return str(cause or error["msg"])
        name, value = str(error["loc"][0]), error["input"]
        if name not in cls.model_fields:
            return unknown_setting(name, cls.model_fields)
        if name == "read_as" and error["type"] == "literal_error":
            return f"read_as has {value!r}. An entry is one of: {', '.join(get_args(EntryKind))}."
        field, allowed = cls.model_fields[name], cls.allowed(name)
        wanted = error["msg"] if allowed == "text" else f"It takes {allowed}"
        hint = ""
        if error["type"] == "literal_error":
            hint = nearest(value, map(str, get_args(field.annotation)))
        return f"{name} = {value!r:.80} is not valid. {wanted}. {hint}".strip()

    @field_validator("*", mode="before")
    @classmethod
    def _as_meant(cls, value: Any, info: ValidationInfo) -> Any:
        name = str(info.field_name)
        kind = cls.model_fields[name].annotation
        value = convert(value, kind, name)
        if isinstance(value, bool) and {int, float} & {kind, *get_args(kind)}:
            raise BadInput(f"{name} = {value} is not valid. It takes {cls.allowed(name)}.")
        if name == "env" and isinstance(value, str) and value.count(":") == 1:
            value = value.removeprefix("gym:")  # one task, one name
        return value

    @field_validator("wrappers", "train_wrappers", mode="before")
    @classmethod
    def _wrappers_by_name(cls, given: Any, info: ValidationInfo) -> Any:
        given = convert(given, list, str(info.field_name))
        return list(map(_wrapper_entry, given if isinstance(given, list | tuple) else [given]))

    @field_serializer("env")
    def _env_by_name(self, env: object) -> str:
        return env_name(env)
