"""Presets are data: rules that each `set` some values `when` some conditions hold."""

import functools
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError

from rlnb.runs.errors import BadInput, nearest
from rlnb.runs.files import parse_yaml, read_text

FOLDER = Path(__file__).parents[1] / "presets"


class Rule(BaseModel):
    """A condition names a setting, or an entry of one as in `env_args.agents`.

    It wants a value, a pattern such as `dmc:*`, a list of those, or `true` for anything not empty.
    `laptop` is built on `general`, so a rule for `general` holds for both.
    """

    model_config = ConfigDict(extra="forbid")
    when: dict[str, Any] = {}
    set: dict[str, Any]

    def applies(self, values: Mapping[str, Any]) -> bool:
        if values.get("preset") == "laptop" and self.applies({**values, "preset": "general"}):
            return True
        return all(_holds(_look_up(values, name), wanted) for name, wanted in self.when.items())


def _look_up(values: Mapping[str, Any], name: str) -> Any:
    setting, _, entry = name.partition(".")
    value = values.get(setting)
    if entry:
        return value.get(entry) if isinstance(value, dict) else None
    return value


def _holds(value: Any, wanted: Any) -> bool:
    if isinstance(wanted, list):
        return any(_holds(value, option) for option in wanted)
    if isinstance(wanted, bool):
        return bool(value) == wanted
    return fnmatchcase(str(value), str(wanted))


@functools.cache
def own_rules(kind: type[BaseModel]) -> list[Rule]:
    """Of a settings class itself, whose `presets` is a list of rules or the name of our file."""
    source, where = vars(kind).get("presets", []), f"The presets of {kind.__qualname__}"
    if isinstance(source, str):
        where = f"presets/{source}.yaml"
        source = parse_yaml(read_text(FOLDER / f"{source}.yaml"), where)
    try:
        rules = TypeAdapter(list[Rule]).validate_python(source)
    except ValidationError as error:
        fault = error.errors()[0]
        raise BadInput(
            f"{where}: {'.'.join(map(str, fault['loc']))}: {fault['msg']}. Give a list of rules "
            "such as {'when': {'preset': 'smoke'}, 'set': {'steps': 400}}."
        ) from None
    for number, rule in enumerate(rules, 1):
        _check(rule, kind, f"{where}, rule {number}")
    return rules


def _check(rule: Rule, kind: type[BaseModel], where: str) -> None:
    fields = kind.model_fields
    for name in [*rule.set, *(name.partition(".")[0] for name in rule.when)]:
        if name not in fields:
            raise BadInput(f"{where}: unknown setting {name!r}. {nearest(name, fields)}")
    for name, wanted in rule.when.items():
        if name in fields and get_origin(fields[name].annotation) is Literal:
            choices = get_args(fields[name].annotation)
            if not any(_holds(choice, wanted) for choice in choices):
                raise BadInput(f"{where}: {name} is never {wanted!r}. {nearest(wanted, choices)}")
    try:
        kind(**rule.set)
    except ValidationError as error:
        for fault in (fault for fault in error.errors() if fault["type"] != "missing"):
            raise BadInput(f"{where}: {fault['loc'][0]}: {fault['msg']}.") from None


def by_words(rules: Iterable[tuple[str, Mapping[str, Any]]], tags: list[str]) -> dict[str, Any]:
    """As release 1 wrote rules: each word has to match a tag, and a rule with more words wins."""
    values: dict[str, Any] = {}
    for condition, rule in sorted(rules, key=lambda rule: len(rule[0].split())):
        if all(any(fnmatchcase(tag, word) for tag in tags) for word in condition.split()):
            values |= rule
    return values
