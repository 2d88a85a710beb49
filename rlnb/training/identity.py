"""Which run is this? Its settings, and the code that the user wrote for it."""

import ast
import dataclasses
import dis
import functools
import inspect
import sys
import sysconfig
import textwrap
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

from pydantic import BaseModel

from rlnb.envs.make import definition
from rlnb.method import Method
from rlnb.runs.files import digest, slug
from rlnb.runs.settings import NOT_IDENTITY, Settings, env_name, is_team

_INSTALLED = [
    Path(__file__).parents[1],
    *map(Path, map(sysconfig.get_path, ("stdlib", "platstdlib"))),
]
_BOOKKEEPING = ("__", "_abc_", "model_config")


def is_users(thing: object) -> bool:
    """Whether a class, function or module comes from a notebook or from the user's own files."""
    name = thing.__name__ if isinstance(thing, ModuleType) else getattr(thing, "__module__", "")
    module = sys.modules.get(name)
    if name == "__main__" or module is None:
        return True
    path = Path(getattr(module, "__file__", None) or _INSTALLED[0])
    packaged = {"site-packages", "dist-packages"} & set(path.parts)
    return not packaged and not any(path.is_relative_to(folder) for folder in _INSTALLED)


def _source(thing: FunctionType | ModuleType) -> str:
    """The code without comments, docstrings or layout, which change no result."""
    try:
        text = inspect.getsource(thing)
    except (OSError, TypeError):  # typed at a prompt
        codes = _codes(thing.__code__) if isinstance(thing, FunctionType) else ()
        steps = (step for code in codes for step in dis.get_instructions(code))
        return str([(s.opname, s.argval) for s in steps if not isinstance(s.argval, CodeType)])
    try:
        tree = ast.parse(textwrap.dedent(text))
    except SyntaxError:  # a lambda in the middle of a statement
        return text
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef | ast.ClassDef | ast.Module) and ast.get_docstring(
            node
        ):
            node.body[0] = ast.Pass()
            del node.body[: len(node.body) > 1]
    return ast.unparse(tree)


def _codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes(constant)


def _describe(thing: Any, seen: list[object]) -> Any:
    """`thing` as JSON, followed through whatever user code and constants it refers to."""
    if thing is None or isinstance(thing, bool | int | float | str):
        return thing
    if any(thing is other for other in seen):
        return "…"
    inner = functools.partial(_describe, seen=[*seen, thing])
    if isinstance(thing, list | tuple):
        return list(map(inner, thing))
    if isinstance(thing, dict):
        return {str(key): inner(value) for key, value in thing.items()}
    if isinstance(thing, functools.partial):
        return inner([thing.func, thing.args, thing.keywords])
    if isinstance(thing, property | staticmethod | classmethod):
        return inner(thing.fget if isinstance(thing, property) else thing.__func__)
    if not isinstance(thing, type | FunctionType | ModuleType):
        if isinstance(thing, set | frozenset):
            return sorted(map(inner, thing), key=str)
        if dataclasses.is_dataclass(thing):  # its fields alone: a cached property comes with use
            fields = {f.name: getattr(thing, f.name, None) for f in dataclasses.fields(thing)}
            return inner([type(thing), fields])
        if isinstance(thing, SimpleNamespace):
            return inner(vars(thing))
        if hasattr(thing, "tolist"):
            return thing.tolist()
        return inner(getattr(thing, "__wrapped__", type(thing)))
    if hasattr(thing, "__wrapped__"):
        return inner(thing.__wrapped__)
    if not is_users(thing):
        return thing.__name__
    seen.append(thing)
    if isinstance(thing, ModuleType):
        return _source(thing)
    if isinstance(thing, type):
        body = {
            k: v
            for k, v in vars(thing).items()
            if isinstance(v, FunctionType) or not k.startswith(_BOOKKEEPING)
        }
        if issubclass(thing, BaseModel):  # its values are compared one by one
            body.pop("presets", None)
        return [thing.__name__, inner(thing.__bases__), inner(body)]
    steps = (step for code in _codes(thing.__code__) for step in dis.get_instructions(code))
    names = sorted({step.argval for step in steps if step.opname == "LOAD_GLOBAL"})
    used = {name: thing.__globals__[name] for name in names if name in thing.__globals__}
    closed = inspect.getclosurevars(thing).nonlocals
    return [_source(thing), inner([used, dict(closed), thing.__defaults__])]


def fingerprint(thing: Any) -> str | None:
    """A short hash of the user's code in `thing`, or None if there is none."""
    parts = thing if isinstance(thing, list) else [thing]
    own = callable(parts[0]) and (is_users(parts[0]) or isinstance(parts[0], functools.partial))
    return digest(_describe(thing, []))[:12] if own else None


def _environment_code(env: Any) -> str | None:
    if isinstance(env, str) and env.startswith("doom:"):
        from rlnb.envs import engine

        return engine.fingerprint(env)
    found = definition(env)
    if not isinstance(env, str) and getattr(env, "__closure__", None) and not is_users(env):
        found = env()  # every PettingZoo module's `parallel_env` has the same name and code
    if not is_team(found):
        return fingerprint(found)
    bare = getattr(found, "unwrapped", found)
    made_with = {k: v for k, v in vars(bare).items() if k.startswith("_ezpickle")}
    traits = made_with or {k: v for k, v in vars(bare).items() if not callable(v)}
    return digest(_describe([type(found), type(bare).__module__, type(bare), traits], []))[:12]


def code_of(method: type[Method], settings: Settings) -> dict[str, str]:
    """The `code` entry of a summary."""
    found = {"method": fingerprint(method), "environment": _environment_code(settings.env)}
    return {part: value for part, value in found.items() if value}


def identity(method: str, config: Mapping[str, Any], code: Mapping[str, str]) -> dict[str, Any]:
    values = {name: value for name, value in config.items() if name not in NOT_IDENTITY}
    return {"the method": method, **values, **{f"the {k}'s code": v for k, v in code.items()}}


def identity_of(method: type[Method], settings: Settings) -> dict[str, Any]:
    return identity(method.__name__, settings.stored(), code_of(method, settings))


def default_folder(method: type[Method], settings: Settings) -> Path:
    task, mark = slug(env_name(settings.env).split(":")[-1]), digest(identity_of(method, settings))
    return Path("outputs") / f"{slug(method.notebook)}-{task}-s{settings.seed}-{mark[:8]}"
