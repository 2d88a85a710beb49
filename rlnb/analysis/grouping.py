"""Which runs are seeds of one experiment? All else about them has to be the same.

What changes the meaning of a score makes another *task*. Any other difference makes another
*variant*. `vary` moves a difference from the first kind to the second.
"""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable
from typing import Any

from rlnb.analysis.record import Record
from rlnb.catalogue import METHODS, method_of
from rlnb.runs.errors import BadInput, nearest
from rlnb.runs.files import digest, parse_yaml
from rlnb.runs.settings import NOT_IDENTITY

Facts = dict[str, Any]
_OF_THE_TASK = ("env", "env_args", "wrappers", "time_limit", "env_code")
_IRRELEVANT = (*NOT_IDENTITY, "seed", "log_to", "checkpoint_seconds", "workers", "compile")


def check_vary(vary: Any, env_args: Iterable[Collection[str]]) -> list[str]:
    """`vary` as a list of names, each of which a run has."""
    names = re.findall(r"[^\s,\[\]'\"]+", vary) if isinstance(vary, str) else vary or []
    known = [*_OF_THE_TASK, *(f"env_args.{key}" for keys in env_args for key in keys)]
    for name in names if isinstance(names, list | tuple) else [names]:
        if name not in known:
            raise BadInput(
                f"vary has {name!r}. It names what would otherwise make another task: env, "
                "env_code, wrappers, time_limit, env_args, or one of those as env_args.NAME. "
                f"{nearest(name, known)}"
            )
    return list(names)


def group(records: list[Record], vary: Collection[str], by_sweep: bool) -> None:
    """Name each record's task and variant. A sweep's own names stay, as far as they are true."""
    of_task = {id(record): _task_facts(record) for record in records}
    for same_env in _by(records, lambda record: record.env):
        for record, mark in _code_marks(same_env, ("environment",)):
            of_task[id(record)]["env_code"] = mark

    def is_studied(name: str) -> bool:
        return name.split(".")[0] in vary or name in vary or (name == "env_code" and "env" in vary)

    facts = {id(record): _settings(record, records) for record in records}
    for record in records:
        for name in filter(is_studied, list(of_task[id(record)])):
            facts[id(record)][name] = of_task[id(record)].pop(name)
    if "env" in vary:
        for record in records:
            record.task = " or ".join(dict.fromkeys(other.env for other in records))
    _name_tasks(records, of_task)
    if not by_sweep:
        _name_methods(records)
        _name_variants(records, facts)
        return
    for record in records:
        record.variant = _without_task(record.variant) or record.summary["method"]
    for seeds in _by(records, lambda record: record.variant):
        name = seeds[0].variant
        if found := [fact for fact in _name_variants(seeds, facts) if not is_studied(fact)]:
            seeds[0].cautions.append(
                f"The runs of {name} differ in {', '.join(found)}, so they are not pooled."
            )


def rename(records: list[Record], names: Any) -> None:
    """Give variants the names that the user chose. Two never become one."""
    names = (parse_yaml(names, "names") if isinstance(names, str) else names) or {}
    if not isinstance(names, dict):
        raise BadInput("names takes each variant's present and new name, as in {PPO: Ours}.")
    new = {record.variant: record.variant for record in records}
    for old, name in names.items():
        if old not in new:
            raise BadInput(f"names has {old!r}, but no variant is called so. {nearest(old, new)}")
        new[old] = str(name)
    for name, count in Counter(new.values()).items():
        if count > 1:
            raise BadInput(f"With names, {count} variants are called {name!r}. Give each its own.")
    for record in records:
        record.variant = new[record.variant]


def _by(records: Iterable[Record], key: Callable[[Record], Any]) -> list[list[Record]]:
    groups = defaultdict(list)
    for record in records:
        groups[key(record)].append(record)
    return list(groups.values())


def _task_facts(record: Record) -> Facts:
    arguments = {f"env_args.{key}": value for key, value in record.config["env_args"].items()}
    around = {name: record.config.get(name) or None for name in ("wrappers", "time_limit")}
    return {"env": record.env, **arguments, **around}


def _settings(record: Record, records: list[Record]) -> Facts:
    values, notebook = record.config, record.summary.get("notebook")
    if notebook in METHODS and any(r.summary["format"] > record.summary["format"] for r in records):
        kind = method_of(notebook).Settings  # settings that are newer than it have their defaults
        values = {
            name: float(value) if kind.model_fields[name].annotation is float else value
            for name, value in kind.defaults().items()
        } | values
    names = sorted(values, key=lambda name: name not in ("preset", "obs"))
    facts = {name: values[name] for name in names if name not in (*_IRRELEVANT, *_OF_THE_TASK)}
    return facts | {"planned_steps": record.planned_steps, "reading_rules": _rules(record, records)}


def _rules(record: Record, records: list[Record]) -> int:
    """Older rules make no difference where newer ones read the task alike."""
    own = record.config["reading_rules"]
    newer = (r for r in records if r.env == record.env and r.config["reading_rules"] > own)
    return next((r.config["reading_rules"] for r in newer if r.sees and r.sees == record.sees), own)


def _same_code(a: Record, b: Record, groups: tuple[str, ...]) -> bool:
    if a.fingerprint and b.fingerprint and a.fingerprint.same_python(b.fingerprint):
        return not a.fingerprint.edits(b.fingerprint, groups)
    return all(a.summary["code"].get(name) == b.summary["code"].get(name) for name in groups)


def _marks(
    records: list[Record], same: Callable[[Record, Record], bool], mark: Callable[[Record], str]
) -> list[tuple[Record, str]]:
    """Each record with the mark of the first that is the `same` as it."""
    firsts: list[Record] = []
    found = []
    for record in records:
        first = next((first for first in firsts if same(first, record)), record)
        if first is record:
            firsts.append(record)
        found.append((record, mark(first)))
    return found


def _code_marks(records: list[Record], groups: tuple[str, ...]) -> list[tuple[Record, str]]:
    def mark(record: Record) -> str:
        labels = [record.summary["code"][name] for name in groups if name in record.summary["code"]]
        parts = record.fingerprint.parts if record.fingerprint else {}
        unlabelled = [parts[name] for name in groups if name in parts]  # a registration, say
        return (labels[0] if len(labels) == 1 else digest(labels or unlabelled))[:6]

    return _marks(records, lambda a, b: _same_code(a, b, groups), mark)


def _tell_apart(
    records: list[Record], facts: dict[int, Facts], key: Callable[[Record], Any]
) -> list[str]:
    """As few facts as tell apart the records that share a `key`.

    A preset changes many settings at once, and only the first of those is named.
    """
    keys, needed = list(map(key, records)), list[str]()
    for name in dict.fromkeys(name for record in records for name in facts[id(record)]):
        values = [json.dumps(facts[id(r)].get(name), sort_keys=True, default=str) for r in records]
        finer = list(zip(keys, values, strict=True))
        if len(set(finer)) > len(set(keys)):
            keys, needed = finer, [*needed, name]
    return needed


def _spell(facts: Facts, names: list[str]) -> list[str]:
    known = (name for name in names if facts.get(name) is not None)
    return [f"{name.removeprefix('env_args.')}={facts[name]}" for name in known]


def _name_tasks(records: list[Record], facts: dict[int, Facts]) -> None:
    for namesakes in _by(records, lambda record: record.task):
        if names := _tell_apart(namesakes, facts, lambda record: ""):
            namesakes[0].cautions.append(
                f"The runs on {namesakes[0].task} differ in {', '.join(names)}, so they count as "
                f"several tasks. If that is what you study, give vary = {json.dumps(names)}."
            )
            for record in namesakes:
                if words := _spell(facts[id(record)], names):
                    record.task += f" ({', '.join(words)})"


def _name_methods(records: list[Record]) -> None:
    for record, mark in _code_marks(records, ("method", "patches")):
        is_own = {"method", "patches"} & record.summary["code"].keys()
        record.variant = record.summary["method"] + (f" (code {mark})" if is_own else "")


def _name_variants(records: list[Record], facts: dict[int, Facts]) -> list[str]:
    """Returns the names of the facts that it took."""

    def split() -> list[str]:
        names = _tell_apart(records, facts, lambda record: (record.variant, record.task))
        for record in records:
            record.variant = ", ".join([record.variant, *_spell(facts[id(record)], names)])
        return names

    taken = split()
    # What follows can be compared only between runs with the same settings.
    for seeds in _by(records, lambda record: (record.variant, record.task)):
        for record, mark in _code_marks(seeds, ("method", "patches")):
            facts[id(record)]["code"] = mark
        for record, mark in _marks(seeds, _behave_alike, _behaviour_mark):
            facts[id(record)]["behaviour"] = mark
        for record in seeds:
            facts[id(record)]["source"] = digest(record.summary.get("borrowed") or {})[:6]
    return taken + split()


def _behave_alike(a: Record, b: Record) -> bool:
    return not (a.fingerprint and b.fingerprint and a.fingerprint.behaves_otherwise(b.fingerprint))


def _behaviour_mark(record: Record) -> str:
    return digest(record.fingerprint.behaviour if record.fingerprint else [])[:6]


def _without_task(label: str) -> str:
    """A sweep's name for a run, less the grid's values that belong to its task."""
    while found := re.search(r"(^|, )(env_args|wrappers)=(?=[{[])", label):
        end = json.JSONDecoder().raw_decode(label, found.end())[1]
        label = label[: found.start()] + label[end:]
    return re.sub(r"(^|, )time_limit=\d+", "", label).removeprefix(", ")
