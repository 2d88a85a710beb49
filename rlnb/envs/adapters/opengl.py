"""Finding an OpenGL back end that MuJoCo can really draw with."""

import functools
import os
import subprocess
import sys

ADVICE = (
    "No OpenGL back end works here. On Debian or Ubuntu, `sudo apt-get install libosmesa6` "
    "adds one that needs no GPU or screen; leave MUJOCO_GL unset to have it found."
)
_PROBE = """
import mujoco
model = mujoco.MjModel.from_xml_string("<mujoco/>")
with mujoco.Renderer(model, 8, 8) as renderer:
    renderer.render()
"""
_OFF = "off"
_CHECKED = "RLNB_CHECKED_GL"  # spares child processes the search


def _works(name: str) -> bool:
    # In a process of its own, because a broken driver crashes more often than it raises.
    try:
        environment = os.environ | {"MUJOCO_GL": name}
        command = [sys.executable, "-c", _PROBE]
        return not subprocess.run(
            command, env=environment, capture_output=True, timeout=60
        ).returncode
    except subprocess.TimeoutExpired:
        return False


@functools.cache
def backend() -> str | None:
    """Choose a back end, which must happen before MuJoCo is imported. None if none works."""
    wanted = os.environ.get("MUJOCO_GL")
    if not wanted or wanted != os.environ.get(_CHECKED):
        usual = ["egl", "osmesa", "glfw"] if sys.platform == "linux" else ["glfw"]
        wanted = next(filter(_works, [wanted] if wanted else usual), _OFF)
        os.environ["MUJOCO_GL"] = os.environ[_CHECKED] = wanted
    return None if wanted == _OFF else wanted
