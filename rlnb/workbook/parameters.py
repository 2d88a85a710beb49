"""From a notebook's variables to a method's checked settings."""

import json
from collections.abc import Mapping
from typing import Any

from rlnb.method import Method
from rlnb.runs.errors import BadInput
from rlnb.runs.settings import OBJECT_PREFIX, Settings, env_name
from rlnb.training.identity import identity_of
from rlnb.workbook.cells import assignments, injected_names, shell, sort_out
from rlnb.workbook.channel import Channel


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
    if shell() is None:
        return method.Settings.resolve(**values)
    variables, names = shell().user_ns, method.Settings.model_fields
    injected, declared = injected_names(variables["In"], names)
    given, own = sort_out({name: variables[name] for name in injected}, declared, names)
    variables |= own
    if folder := variables.get("compare_with"):  # drawn after training, so checked before
        from rlnb.views.tables import read_runs

        read_runs(folder)
    base = {name: variables[name] for name in names if name in variables} | values
    if (channel := Channel.of_this_kernel()) and (entries := channel.read("entries")):
        _check_entries(method, base, entries, variables, channel)
    return _resolve(method, base, given, variables)


def _check_entries(
    method: type[Method],
    base: dict[str, Any],
    entries: dict[str, Any],
    variables: dict[str, Any],
    channel: Channel,
) -> None:
    """Check every run of a sweep in this one kernel, and say which run each of them is."""
    declared, results, tasks = assignments(entries["cell"]), [], set()
    for place, parameters in entries["runs"]:
        try:
            given, own = sort_out(parameters, declared, method.Settings.model_fields)
            settings = _resolve(method, base, given, variables)
            task = json.dumps(
                [settings.stored().get(k) for k in ("env", "env_args", "obs", "device")]
            )
            if task not in tasks:
                tasks.add(task)
                method(settings).close()
            results.append(
                {"identity": identity_of(method, settings) | own, "config": settings.stored() | own}
            )
        except BadInput as error:
            raise BadInput(f"{place}: {error}") from None
    channel.send("checked", results)
    raise Checked
