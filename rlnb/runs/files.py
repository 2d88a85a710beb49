"""Reading the YAML that people write, and writing files so that a crash leaves them whole."""

import codecs
import hashlib
import json
import os
import re
import uuid
from pathlib import Path
from typing import Any

import yaml

from rlnb.runs.errors import BadInput

MAX_BYTES = 1_000_000
MAX_DEPTH = 16
MAX_VALUES = 50_000  # counted with aliases expanded, which is where a small file can blow up
TEMPORARY = re.compile(r"\..+\.[0-9a-f]{8}\.tmp")

_WHOLE = r"[-+]?[0-9][0-9_]*"
_DECIMAL = r"[-+]?([0-9][0-9_]*\.?[0-9_]*|\.[0-9]+)([eE][-+]?[0-9]+)?"
_SCALARS = [
    ("null", r"~|null|Null|NULL|None|"),
    ("bool", r"true|True|TRUE|false|False|FALSE"),
    ("int", _WHOLE),
    ("float", _DECIMAL),
    ("merge", r"<<"),
]


class _Loader(yaml.SafeLoader):
    """YAML as people mean it: `3e-4` is a number, `010` is ten, and no key appears twice."""

    yaml_implicit_resolvers: dict[Any, Any] = {}

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                problem = f"{key.value!r} is given twice; keep one"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


class _Dumper(yaml.SafeDumper):
    """Quotes whatever `_Loader` or a stock YAML reader would take for something but text."""


for _tag, _pattern in _SCALARS:
    for _kind in (_Loader, _Dumper):
        _kind.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(f"({_pattern})$"), None)
_Loader.add_constructor("tag:yaml.org,2002:int", lambda _, node: int(node.value.replace("_", "")))


def _check_size(text: str, source: str) -> None:
    """Refuse deep or exploding documents from their events, before any value is built."""
    sizes: dict[str | None, int] = {}
    opened: list[tuple[str | None, int]] = []
    values = 0
    for event in yaml.parse(text, _Loader):
        if isinstance(event, yaml.AliasEvent):
            # An alias inside its own anchor never ends.
            endless = any(anchor == event.anchor for anchor, _ in opened)
            values += MAX_VALUES if endless else sizes.get(event.anchor, 1)
        elif isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, values))
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = opened.pop()
            sizes[anchor] = values - before
        values += 1
        if len(opened) > MAX_DEPTH:
            raise BadInput(f"{source} nests deeper than the limit of {MAX_DEPTH} levels.")
        if values > MAX_VALUES:
            raise BadInput(f"{source} holds more than the limit of {MAX_VALUES:,} values.")


def parse_yaml(text: str, source: str) -> Any:
    """The value that `text` spells. `source` names it in messages."""
    try:
        _check_size(text, source)
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        hint = " Indent with spaces, not tabs." if "\\t" in str(error.problem) else ""
        raise BadInput(f"{source}{line}: {error.problem}.{hint}") from None
    except BadInput:
        raise
    except (yaml.YAMLError, ValueError) as error:
        raise BadInput(f"{source} is not YAML: {str(error).splitlines()[0]}.") from None


def read_text(path: Path, limit: int | None = MAX_BYTES) -> str:
    """A text file, whichever editor saved it."""
    try:
        with path.open("rb") as file:
            data = file.read(-1 if limit is None else limit + 1)
    except OSError as error:
        raise BadInput(f"Cannot read {path}: {error.strerror}.") from None
    if limit is not None and len(data) > limit:
        raise BadInput(f"{path} is larger than the limit of {limit:,} bytes.")
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        return data.decode("utf-16" if wide else "utf-8-sig")
    except UnicodeDecodeError:
        raise BadInput(f"{path} is not UTF-8 text. Save it again as UTF-8.") from None


def read_yaml(path: Path) -> dict[str, Any]:
    """The `name: value` pairs of a YAML or JSON file."""
    text = read_text(path)
    # What nobody can see: no-break spaces around a key pasted from a page, and a tab at the end.
    text = re.sub(r"(?m)^[ \xa0-]*\w+:\s", lambda key: key[0].replace("\xa0", " "), text)
    values = parse_yaml(re.sub(r"[ \t]+(?=[\r\n]|\Z)", "", text), str(path))
    if values is None:
        return {}
    if not isinstance(values, dict):
        raise BadInput(f"{path} must hold `name: value` lines, such as `seed: 1`.")
    return {str(name): value for name, value in values.items()}


def write_atomically(path: Path, data: bytes | str) -> None:
    """Replace `path` in one step: after a crash it holds the old content or the new."""
    temporary = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.tmp")
    try:
        with temporary.open("wb") as file:
            file.write(data.encode() if isinstance(data, str) else data)
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def write_json(path: Path, value: object) -> None:
    write_atomically(path, json.dumps(value, indent=2) + "\n")


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise BadInput(f"Cannot read {path} ({error}). Restore it from a copy.") from None


def write_yaml(path: Path, value: object) -> None:
    write_atomically(path, yaml.dump(value, Dumper=_Dumper, sort_keys=False, allow_unicode=True))


def digest(value: object) -> str:
    """A hash of a JSON-like value that does not depend on the order of its keys."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def slug(text: object, length: int = 40) -> str:
    """`text` cut down to characters that every file system and shell takes as they are."""
    return re.sub(r"[^A-Za-z0-9_.]+", "-", str(text))[:length].strip("-.") or "x"
