"""`rlnb export`: trace a policy, check the file against it, and only then keep it."""

import logging
import tempfile
import warnings
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch

from rlnb.methods.base import Method
from rlnb.runs.errors import BadInput, RunFailed, describe
from rlnb.runs.files import write_atomically
from rlnb.runs.randomness import Randomness
from rlnb.training.export.check import agreement
from rlnb.training.export.players import Player, player_of
from rlnb.training.export.script import script

LEAST_AGREEMENT = 0.99  # another library's rounding can tip a choice between equals


@dataclass(repr=False)
class Exported:
    path: Path
    script: str
    agreed: int
    decisions: int

    def __repr__(self) -> str:
        return (
            f"Wrote {self.path}. Over whole episodes, it took the policy's likeliest action in "
            f"{self.agreed:,} of {self.decisions:,} decisions. This plays it:\n\n{self.script}"
        )


def export(method: Method, make_env: Callable[[], Any], path: Path) -> Exported:
    if not all(map(find_spec, ("onnxscript", "onnxruntime"))):
        raise BadInput('Exporting needs ONNX. In the checkout, run `pip install ".[onnx]"`.')
    if path.suffix != ".onnx" or path.is_dir() or not path.parent.is_dir():
        raise BadInput(f"Cannot export to {path}. Name an .onnx file in a folder that exists.")
    with Randomness(0):
        policy = method.policy()
        player = player_of(method, policy)
        with closing(make_env()) as env, tempfile.TemporaryDirectory() as folder:
            data, trial = _trace(player), Path(folder, "policy.onnx")
            trial.write_bytes(data)
            agreed, decisions = agreement(script(player, str(trial), 1), policy, env)
    if agreed < LEAST_AGREEMENT * decisions:
        raise RunFailed(
            f"The exported file took the policy's action in only {agreed:,} of {decisions:,} "
            "decisions, so it was not kept. A policy of your own must not draw random numbers, "
            "keep a memory of its own, or change actions outside its networks."
        )
    write_atomically(path, data)
    return Exported(path, script(player, path.name, policy.action_repeat), agreed, decisions)


def _trace(player: Player) -> bytes:
    inputs, log = player.blank_inputs(), logging.getLogger("torch.onnx")
    level = log.level
    log.setLevel(logging.ERROR)  # it lists every operator of torchvision that it lacks
    try:
        with warnings.catch_warnings(action="ignore"), torch.no_grad():
            outputs = list(player.eval()(inputs))
            names: Any = {"input_names": list(inputs), "output_names": outputs}
            program: Any = torch.onnx.export(
                player, (), kwargs={"inputs": inputs}, verbose=False, **names
            )
    except torch.onnx.OnnxExporterError as error:
        cause = describe(error.__cause__ or error).splitlines()[0]
        raise RunFailed(f"torch cannot write this policy as ONNX. {cause}") from error
    finally:
        log.setLevel(level)
    model = program.model_proto
    for node in model.graph.node:  # stack traces, with the paths of this computer
        del node.metadata_props[:]
    return model.SerializeToString()
