"""What release 1 would have made of a command, so that the command still finds its run.

That release stored resolved settings, and a hash of source text. Nothing here may ever change
what it computes.
"""

import ast
import dataclasses
import dis
import functools
import inspect
import sys
import textwrap
from collections.abc import Mapping
from pathlib import Path
from types import CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

from gymnasium.envs.registration import EnvSpec, load_env_creator
from pydantic import BaseModel

from rlnb.envs.names import locate
from rlnb.methods.base import Method
from rlnb.runs.bytecode import nested
from rlnb.runs.files import digest, read_yaml
from rlnb.runs.ownership import is_users
from rlnb.runs.presets import by_words
from rlnb.runs.settings import Settings, is_team

_BOOKKEEPING = ("__", "_abc_", "model_config")


@functools.cache
def _frozen() -> dict[str, Any]:
    return read_yaml(Path(__file__).with_suffix(".yaml"))


def config_of(method: type[Method], given: Mapping[str, Any]) -> dict[str, Any] | None:
    """`given` over that release's presets. None if it did not have the method."""
    methods = _frozen()["methods"]
    notebooks = (vars(base).get("notebook") for base in method.mro())
    if not (notebook := next((name for name in notebooks if name in methods), None)):
        return None
    layers = [_frozen()["layers"][name] for name in methods[notebook]]
    defaults = {name: value for layer in layers for name, value in layer["defaults"].items()}
    rules = [rule for layer in layers for rule in layer["presets"].items()]
    values = defaults | dict(given)
    tags = [values["preset"], values["env"].removeprefix("gym:")]
    tags += [values[name] for name in ("obs", "method", "algo", "reward") if name in defaults]
    if "algo" in defaults:
        tags.append(values["net"])
    if "hide" in defaults:
        tags.append(f"agents={values['env_args'].get('agents')}")
        tags += ["hide"] if values["hide"] else []
    return defaults | by_words(rules, tags) | dict(given)


def _is_users(thing: object) -> bool:
    name = thing.__name__ if isinstance(thing, ModuleType) else getattr(thing, "__module__", "")
    module = sys.modules.get(name)
    return (
        name == "__main__"
        or module is None
        or bool(getattr(module, "__file__", None) and is_users(module))
    )


def _source(thing: FunctionType | ModuleType) -> str:
    """The code without comments, docstrings or layout, which change no result."""
    try:
        text = inspect.getsource(thing)
    except (OSError, TypeError):  # typed at a prompt
        codes = nested(thing.__code__) if isinstance(thing, FunctionType) else ()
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
    if not _is_users(thing):
        nested_settings = thing.__name__ == "Settings" and issubclass(thing, Settings)  # type: ignore[arg-type]
        return thing.__qualname__.replace(".", "") if nested_settings else thing.__name__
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
            if len(thing.__private_attributes__) == 1:  # ours, for which pydantic adds a hook
                hook = inspect.unwrap(body.pop("model_post_init", thing))
                body |= {"model_post_init": hook} if _is_users(hook) and hook is not thing else {}
        return [thing.__name__, inner(thing.__bases__), inner(body)]
    steps = (step for code in nested(thing.__code__) for step in dis.get_instructions(code))
    names = sorted({step.argval for step in steps if step.opname == "LOAD_GLOBAL"})
    used = {name: thing.__globals__[name] for name in names if name in thing.__globals__}
    closed = inspect.getclosurevars(thing).nonlocals
    return [_source(thing), inner([used, dict(closed), thing.__defaults__])]


def fingerprint(thing: Any) -> str | None:
    """A short hash of the user's code in `thing`, or None if there is none."""
    parts = thing if isinstance(thing, list) else [thing]
    own = callable(parts[0]) and (_is_users(parts[0]) or isinstance(parts[0], functools.partial))
    return digest(_describe(thing, []))[:12] if own else None


def _definition(env: Any) -> Any:
    found = locate(env, atari_side=None)
    if not isinstance(found, EnvSpec):
        return found
    entry = found.entry_point
    if isinstance(entry, str) and not entry.startswith("gymnasium."):
        return [load_env_creator(entry), found.kwargs, found.max_episode_steps]
    return [entry, found.kwargs, found.max_episode_steps] if callable(entry) else None


def _environment_code(env: Any) -> str | None:
    if isinstance(env, str) and env.startswith("doom:"):
        from rlnb.envs.doom import engine

        return engine.fingerprint(env)
    found = _definition(env)
    if not isinstance(env, str) and getattr(env, "__closure__", None) and not _is_users(env):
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
