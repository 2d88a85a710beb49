"""From a notebook's variables to a method's checked settings."""

import inspect
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rlnb.methods.base import Method
from rlnb.notebook import history, slips
from rlnb.notebook.cells import assignments, injected_names, sort_out
from rlnb.notebook.channel import Channel, plain_warnings
from rlnb.notebook.claims import Claims
from rlnb.notebook.history import shell
from rlnb.runs.errors import BadInput
from rlnb.runs.fingerprint import Fingerprint
from rlnb.runs.settings import OBJECT_PREFIX, Settings, env_name
from rlnb.training.identity import Request

_OPEN_A_TASK = ("env", "env_args", "wrappers", "train_wrappers", "read_as", "obs", "device")
_latest: slips.Configured | None = None


class Checked(Exception):
    """Ends a kernel that was started only to check a sweep's entries."""


def _resolve(
    method: type[Method], base: dict[str, Any], given: dict[str, Any], variables: Mapping[str, Any]
) -> Settings:
    values = base | given
    env = values.get("env")
    if isinstance(env, str) and env.startswith(OBJECT_PREFIX):  # how config.yaml names a class
        known = env == env_name(base.get("env", ""))
        values["env"] = variables.get(
            env.removeprefix(OBJECT_PREFIX), base["env"] if known else env
        )
    return method.Settings.resolve(**values)


def configure(method: type[Method], /, **values: Any) -> Any:
    """The settings for `method`. Later wins: its preset, the notebook's variables that are named
    like settings, `values`, and the parameters given to `rlnb run` or papermill."""
    global _latest
    if shell() is None:
        return method.Settings.resolve(**values)
    variables, names = shell().user_ns, method.Settings.model_fields
    injected, declared = injected_names(variables["In"], names)
    given, own = sort_out({name: variables[name] for name in injected}, declared, names)
    variables |= own
    if folder := variables.get("compare_with"):  # drawn after training, so checked before
        from rlnb.analysis.reading import read_runs

        read_runs(folder)
    with plain_warnings():
        slips.check_names(names, injected)
    _latest = slips.Configured(len(history.sources()), _named_like_settings(method), set(values))
    base = _latest.variables | values
    if (channel := Channel.of_this_kernel()) and (entries := channel.read("entries")):
        _check_entries(method, base, entries, variables, channel)
    return _resolve(method, base, given, variables)


def _named_like_settings(method: type[Method]) -> dict[str, Any]:
    """A module is no setting, though `from gymnasium import wrappers` names one so."""
    variables = shell().user_ns
    names = (method.Settings.model_fields.keys() & variables.keys()) - history.deleted_names()
    return {name: variables[name] for name in names if not inspect.ismodule(variables[name])}


def check_notebook(method: type[Method], settings: Settings) -> None:
    """Before training: is this still what the notebook's cells say?"""
    if shell() and _latest and history.parameter_cells()[-1:] >= [_latest.cells]:
        slips.check_names(method.Settings.model_fields, ())
        _latest.check_still_true(_named_like_settings(method))
    if shell():
        slips.check_definitions(method, settings.env)


def _check_entries(
    method: type[Method],
    base: dict[str, Any],
    entries: dict[str, Any],
    variables: dict[str, Any],
    channel: Channel,
) -> None:
    """Check every run of a sweep in this one kernel, and say which run each of them is."""
    declared, results, tasks = assignments(entries["cell"]), [], set()
    claims, probed = Claims(Path(entries["folder"])), dict[str, Fingerprint]()
    for place, parameters in entries["runs"]:
        try:
            given, own = sort_out(parameters, declared, method.Settings.model_fields)
            settings = _resolve(method, base, given, variables)
            task = json.dumps([settings.stored().get(name) for name in _OPEN_A_TASK])
            if task not in tasks:
                method(settings).close()
                tasks.add(task)
            checked = claims.check(Request(method, settings, probed=probed), own)
            results.append(checked | {"notebook": method.notebook})
        except BadInput as error:
            if not entries["lenient"]:
                raise BadInput(f"{place}: {error}") from None
            results.append({"refused": str(error)})
    channel.send("checked", results)
    raise Checked
