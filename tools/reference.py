"""Write what is made from the code: docs/settings.md, and the list of all that is public."""

import inspect
import json
import re
from pathlib import Path

import rlnb
from rlnb import cli, views
from rlnb.analysis.tables import as_markdown
from rlnb.catalogue import METHODS, cells_of, method_of, notebooks
from rlnb.methods.offpolicy.settings import OffPolicySettings
from rlnb.methods.onpolicy.settings import OnPolicySettings
from rlnb.methods.worldmodel.settings import (
    DreamingSettings,
    LatentSettings,
    PlanSettings,
    RecurrentSettings,
    WorldModelSettings,
)
from rlnb.notebook.cells import assignments
from rlnb.rl.policies import Policy
from rlnb.rl.rollouts import Rollout
from rlnb.runs.settings import Settings
from rlnb.training.elites import Elite
from rlnb.training.run import Run
from rlnb.views.common.comparison import Comparison

ROOT = Path(__file__).parents[1]
SETTINGS, PUBLIC = ROOT / "docs" / "settings.md", ROOT / "tests" / "public.txt"
INTRODUCTION = """# Settings

`make reference` writes this page from the settings classes. A default is the class's own, which a
[preset](running.md#settings) may replace: `rlnb list NOTEBOOK` gives the values in effect.
"""
# Private, though docs/api.md has the word for something else.
NAMESAKES = "|".join(
    [
        r"Run.method|rlnb.(?!Teacher)\w+\.(learn|members)|rlnb.(Spec|Team|Settings)\(",
        r"rlnb.(?!Collector)\w+\.(collect|diagnostics)|[\w.]+\.act\(|rlnb.(Spec|Team).observe",
        r"rlnb.QD.name|rlnb.Settings.memory_needs|rlnb.DQN.values|rlnb.SAC.sample",
        r"rlnb.TDMPC2.(decide|propose|sample|search)",
        r"rlnb.(Actor|Encoder|LastingNoise)\.(?!sample|next|uniform)",  # torch's
    ]
)
SHARED = {
    Settings: "Every method",
    LatentSettings: "World models",
    RecurrentSettings: "Recurrent models",
    WorldModelSettings: "The variational bound",
    DreamingSettings: "Learning in dreams",
    PlanSettings: "Planning",
    OffPolicySettings: "Off-policy methods",
    OnPolicySettings: "On-policy methods",
}


def settings_page() -> str:
    kinds = {name: method_of(name).Settings for name in METHODS}
    owners = {kind: f"`{name}`" for name, kind in kinds.items()} | SHARED
    parts = [INTRODUCTION]
    for owner in dict.fromkeys(
        c for kind in kinds.values() for c in kind.mro()[::-1] if c in owners
    ):
        rows = [["Setting", "Default", "Takes", "Meaning"]]
        for name in inspect.get_annotations(owner):
            if field := owner.model_fields.get(name):
                default = json.dumps(field.default)
                rows.append([name, default, owner.allowed(name), field.description])
        users = ", ".join(f"`{name}`" for name, kind in kinds.items() if issubclass(kind, owner))
        if rows[1:]:
            parts.append(f"## {owners[owner]}\n\nFor {users}.\n\n{as_markdown(rows)}")
    return "\n".join(parts)


def _call(name: str, thing: object) -> str:
    """Without annotations, which may be reworded."""
    if not callable(thing) or (isinstance(thing, type) and issubclass(thing, Exception)):
        return name
    plain = [
        parameter.replace(annotation=inspect.Parameter.empty)
        for parameter in inspect.signature(thing).parameters.values()
        if parameter.name != "self"
    ]
    return f"{name}{inspect.Signature(plain)}"


def public_lines() -> list[str]:
    """Exports, and each member that docs/api.md names; commands; settings and parameters."""
    named = set(re.findall(r"\w+", " ".join(re.findall("`(.*?)`", _api())))) | {"__call__"}
    lines = [_call(f"views.{name}", getattr(views, name)) for name in views.__all__]
    classes = {kind.__name__: kind for kind in (Run, Policy, Comparison, Elite, Rollout)}
    for name in rlnb.__all__:
        lines.append(_call(f"rlnb.{name}", thing := getattr(rlnb, name)))
        classes |= {f"rlnb.{name}": thing} if isinstance(thing, type) else {}
    for owner, kind in classes.items():
        for name in named & {*dir(kind), *getattr(kind, "__dataclass_fields__", ())}:
            member = getattr(kind, name, None)
            lines.append(_call(f"{owner}.{name}", member if inspect.isroutine(member) else None))
    for name, command in cli._parser()[1].items():
        words = (word for a in command._actions for word in a.option_strings or [a.dest.upper()])
        lines += [f"rlnb {name} {word}" for word in words if word not in ("-h", "--help")]
        lines.append(f"rlnb {name}")
    for name in notebooks():
        (cell,) = (c for c in cells_of(name) if "parameters" in c["metadata"].get("tags", ()))
        known = method_of(name).Settings.model_fields if name in METHODS else {}
        lines += [f"{name} -p {key}" for key in {*known, *assignments("".join(cell["source"]))}]
    return sorted(line for line in lines if not re.match(NAMESAKES, line))


def _api() -> str:
    return (ROOT / "docs" / "api.md").read_text(encoding="utf-8")


if __name__ == "__main__":
    SETTINGS.write_text(settings_page(), encoding="utf-8")
    # Lines are only ever added: one that has gone from the package is a broken promise.
    kept = PUBLIC.read_text().splitlines() if PUBLIC.exists() else []
    PUBLIC.write_text("\n".join(sorted({*kept, *public_lines()})) + "\n")
