"""`rlnb list` and `rlnb init`."""

from contextlib import suppress
from itertools import groupby
from pathlib import Path

from rlnb.catalogue import METHODS, cells_of, method_of, notebooks, title_of
from rlnb.runs.errors import BadInput, nearest


def all_settings() -> list[str]:
    return [name for m in METHODS for name in method_of(m).Settings.model_fields]


def overview() -> str:
    from rlnb.envs.adapters import dmc
    from rlnb.envs.names import SIMULATORS, doom_names
    from rlnb.runs.suites import suites

    lines = ["Notebooks (`rlnb list NAME` gives one's settings)"]
    lines += [f"  {name:14}{title_of(name)}" for name in notebooks()]
    lines += [
        "",
        "Suites (`suite: NAME` in a sweep file; NAME-tuning and NAME-untouched are parts)",
    ]
    for name, suite in suites().items():
        lines.append(f"  {name:14}{len(suite.tasks)} tasks at {suite.steps:,} steps")
        lines.append(f"{'':16}tuning: {', '.join(suite.tuning)}")
        lines.append(f"{'':16}untouched: {', '.join(suite.untouched)}")
    lines += [
        "",
        "Environments (`rlnb check NAME` says how one is read)",
        "  Pendulum-v1, gym:Pendulum-v1    any Gymnasium id",
        "  my_module:MyEnv-v0              an id that my_module registers",
        "  my_module:make_env              a class or function of that module",
        "  pz:mpe2.simple_tag_v4           a PettingZoo module, parallel or turn-based",
        "  ALE/Pong-v5                     Atari, with the extra atari",
        "  minatar:breakout                MinAtar, with the extra minatar",
        "  MiniGrid-DoorKey-5x5-v0         MiniGrid, with the extra minigrid",
        "  LunarLander-v3                  Box2D, with the extra box2d",
        "  smac:3m                         a map of SMAC, if you have StarCraft II",
        *(f"  {', '.join(names)}" for _, names in groupby(SIMULATORS, lambda n: n.split(":")[0])),
        f"  {', '.join(doom_names() or ['with ViZDoom installed'])}, doom:path/to/my.cfg",
    ]
    tasks: dict[str, list[str]] = {}
    with suppress(BadInput):
        for name in dmc.names():
            tasks.setdefault(name.split("-")[0], []).append(name)
    lines += [f"  {', '.join(names)}" for names in tasks.values()]
    return "\n".join(lines if tasks else [*lines, dmc.INSTALL_ADVICE])


def settings_of(notebook: str) -> str:
    if notebook not in notebooks():
        raise BadInput(f"Unknown notebook {notebook!r}. {nearest(notebook, notebooks())}")
    if notebook not in METHODS:
        (cell,) = (c for c in cells_of(notebook) if "parameters" in c["metadata"].get("tags", ()))
        return "".join(cell["source"])
    kind = method_of(notebook).Settings
    names = "laptop", "general", "smoke", "paper"
    presets = {preset: kind.resolve(preset=preset) for preset in names}
    lines = [f"Settings of {notebook}, with their values on {presets['laptop'].env}", ""]
    for name, field in kind.model_fields.items():
        values = {preset: getattr(settings, name) for preset, settings in presets.items()}
        others = [
            f"{k}: {v!r}"
            for k, v in values.items()
            if v != values["laptop"] != k and name != "preset"
        ]
        lines.append(
            f"{name} = {values['laptop']!r}" + (f"   ({', '.join(others)})" if others else "")
        )
        lines.append(f"    {field.description}. Takes {kind.allowed(name)}.")
    return "\n".join(lines)


def copy_notebooks(folder: Path) -> str:
    """A notebook that is already there is the user's, and stays as it is."""
    lines = []
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for source in notebooks().values():
            target = folder / source.name
            lines.append(f"{'kept' if target.exists() else 'copied':8}{target}")
            if not target.exists():
                target.write_bytes(source.read_bytes())
    except OSError as error:
        raise BadInput(
            f"Cannot write to {folder}: {error.strerror}. Give another folder."
        ) from None
    return "\n".join(lines)
