"""`rlnb doctor`: try each part for real, and say how to get those that are missing."""

import importlib.util
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np

from rlnb.runs.errors import describe


def _torch() -> str:
    import torch

    return f"torch {torch.__version__} on Python {sys.version.split()[0]}"


def _kernel() -> str:
    import nbformat

    from rlnb.notebook.kernel import Execution, private_channel
    from rlnb.notebook.launch import raise_fault

    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell("import rlnb")])
    with private_channel() as channel:
        execution = Execution(notebook, channel, Path())
        execution.watch(lambda: None, lambda: 0)
        raise_fault(execution)
    return "a notebook runs in this interpreter"


def _control() -> str:
    from rlnb.envs.adapters import dmc

    dmc.ControlEnv("dmc:cartpole-swingup").reset()
    return f"{len(dmc.names())} tasks"


def _rendering() -> str:
    from rlnb.envs.adapters import opengl

    if not opengl.backend():
        raise RuntimeError(f"{opengl.ADVICE} Training from state works without it.")
    return f"MuJoCo draws with {opengl.backend()}"


def _doom() -> str:
    from rlnb.envs.doom import engine
    from rlnb.envs.doom import game as doom

    with doom.Doom("doom:basic") as env:
        env.reset()
    return f"the engine runs, with {len(engine.names())} scenarios"


def _video() -> str:
    from rlnb.views.common.movies import encode

    encode([np.zeros((16, 16, 3), np.uint8)], 1)
    return "ffmpeg writes H.264"


def _gpu() -> str:
    import torch

    from rlnb.nn import devices

    if not devices.sees_gpu():
        raise RuntimeError("There is no CUDA device. Only the paper preset wants one.")
    names = [f"cuda:{index}" for index in range(max(1, torch.cuda.device_count()))]
    for name in names:
        if fault := devices.fault_of(name):
            raise RuntimeError(f"{name} fails ({fault}). Install a torch that is built for it.")
    return f"computed a gradient on {', '.join(map(torch.cuda.get_device_name, names))}"


def _extra(module: str, extra: str) -> Callable[[], str]:
    def check() -> str:
        if not importlib.util.find_spec(module):
            raise RuntimeError(f'Optional. In the checkout, run `pip install ".[{extra}]"`.')
        return "installed"

    return check


_NEEDED = {"torch": _torch, "kernel": _kernel}
_WANTED = {
    "dm_control": _control,
    "rendering": _rendering,
    "ViZDoom": _doom,
    "video": _video,
    "GPU": _gpu,
    "Atari": _extra("ale_py", "atari"),
    "MinAtar": _extra("minatar", "minatar"),
    "MiniGrid": _extra("minigrid", "minigrid"),
    "Box2D": _extra("Box2D", "box2d"),
    "Dask": _extra("distributed", "cluster"),
    "Optuna": _extra("optuna", "search"),
    "ONNX": _extra("onnxscript", "onnx"),
    "PostgreSQL": _extra("psycopg", "postgres"),
    "TensorBoard": _extra("tensorboard", "tensorboard"),
    "W&B": _extra("wandb", "wandb"),
}


def examine() -> bool:
    """Whether a notebook can train here at all."""
    usable = True
    for name, check in (_NEEDED | _WANTED).items():
        try:
            print(f"yes  {name:13}{check()}", flush=True)
        except Exception as error:
            usable &= name not in _NEEDED
            print(f"no   {name:13}{describe(error).removeprefix('RuntimeError: ')}", flush=True)
    return usable
