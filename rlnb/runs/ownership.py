"""Telling the user's code from that of rlnb, Python and installed packages."""

import functools
import importlib.metadata
import importlib.util
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import FunctionType, MethodType, ModuleType
from typing import Any

_INSTALLED = [
    Path(__file__).parents[1],
    *map(Path, map(sysconfig.get_path, ("stdlib", "platstdlib"))),
]


@functools.cache
def _installed_in(folder: Path) -> list[Path]:
    """What pip has put into a folder of any name, as with `--target` on a cluster."""
    records = map(importlib.metadata.Distribution.at, folder.glob("*.dist-info"))
    return list({folder / file.parts[0] for record in records for file in record.files or ()})


@functools.cache
def _is_users_file(file: str) -> bool:
    path = Path(file)
    packaged = {"site-packages", "dist-packages"} & set(path.parts)
    if packaged or any(map(path.is_relative_to, _INSTALLED)):
        return False
    homes = set(path.parents) & set(map(Path, sys.path))
    return not any(path.is_relative_to(top) for home in homes for top in _installed_in(home))


def is_users(thing: object) -> bool:
    """Whether a class, function or module comes from a notebook or from the user's own files."""
    if isinstance(thing, FunctionType):  # functools.wraps may have given it another's __module__
        name = thing.__globals__.get("__name__", "__main__")
        if name.startswith("namedtuple_"):  # Python writes these itself
            return False
    else:
        name = thing.__name__ if isinstance(thing, ModuleType) else getattr(thing, "__module__", "")
    module = sys.modules.get(name)
    if name == "__main__" or module is None:
        return True
    places = [vars(module).get("__file__"), *vars(module).get("__path__", ())]
    return any(_is_users_file(place) for place in places[:2] if place)


def is_users_import(name: str) -> bool:
    """Whether `import name` would load the user's files. This loads nothing."""
    package = name.partition(".")[0]
    if package in sys.modules:
        return sys.modules[package] is not None and is_users(sys.modules[package])
    spec = importlib.util.find_spec(package)
    if spec is None:
        return False
    places = [spec.origin] if spec.has_location else spec.submodule_search_locations or []
    return any(_is_users_file(str(place)) for place in places)


def edited_modules(since: float) -> list[str]:
    """The user's loaded files that were saved after this time."""
    modules = (module for module in list(sys.modules.values()) if isinstance(module, ModuleType))
    files = (vars(module).get("__file__") for module in modules)
    paths = (Path(file) for file in files if isinstance(file, str) and _is_users_file(file))
    return [path.name for path in paths if path.is_file() and path.stat().st_mtime > since]


def _runs_users_code(value: Any) -> bool:
    if isinstance(value, staticmethod | classmethod | MethodType):
        return _runs_users_code(value.__func__)
    if isinstance(value, property):
        return _runs_users_code(value.fget)
    if isinstance(value, functools.partial | functools.partialmethod):
        return True  # its arguments are the user's, even where the function is not
    if isinstance(value, FunctionType):
        wrapped = vars(value).get("__wrapped__")
        return is_users(value) or (wrapped is not None and _runs_users_code(wrapped))
    return callable(value) and is_users(value if isinstance(value, type) else type(value))


def patches(holders: Iterable[type | ModuleType]) -> Iterator[tuple[str, Any]]:
    """The user's code that has been put into these installed classes and modules, by name."""
    for holder in holders:
        for name, value in list(vars(holder).items()):
            if _runs_users_code(value):
                yield f"{holder.__name__}.{name}", value
