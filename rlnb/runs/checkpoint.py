"""The checkpoint format: a JSON tree whose arrays lie in safetensors files, all checksummed.

A checkpoint exists from the moment its JSON file is renamed into place, and that happens last.
"""

import hashlib
import json
import re
import warnings
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch

from rlnb.runs.errors import BadInput
from rlnb.runs.files import TEMPORARY, digest, write_atomically
from rlnb.runs.folder import FORMAT, check_format

_OURS = re.compile(r"(state-\d{6,}|best-\d{6,}|part-[0-9a-f]{20})\.(json|safetensors)")


class Part:
    """Arrays that never change. They are written once, and later checkpoints refer to them."""

    def __init__(self, read: Callable[[], dict[str, np.ndarray]], checksum: str | None = None):
        self.read, self.checksum = read, checksum

    def detach(self) -> None:
        """Keep a copy of the arrays, since the place that they are read from will be used again."""
        self.read = self.read().copy


def _tensor(array: np.ndarray | torch.Tensor) -> torch.Tensor:
    if isinstance(array, np.ndarray):
        return torch.from_numpy(array.copy())
    return array.detach().cpu().clone(memory_format=torch.contiguous_format)


def _sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


class Checkpoints:
    """The `checkpoint/` folder of one run: the last two states, and the best weights."""

    def __init__(self, run_folder: Path):
        self.folder = run_folder / "checkpoint"
        self._damaged: set[Path] = set()
        self._sound_parts: set[str] = set()

    def exists(self, kind: str = "state") -> bool:
        return bool(self._manifests(kind))

    def save(self, state: dict[str, Any], kind: str = "state") -> None:
        self.folder.mkdir(exist_ok=True)
        earlier = self._manifests(kind)
        name = f"{kind}-{int(earlier[0].stem.split('-')[1]) + 1 if earlier else 0:06d}"
        tensors: dict[str, torch.Tensor] = {}
        parts: list[str] = []
        tree = {key: self._flatten(value, key, tensors, parts) for key, value in state.items()}
        data = safetensors.torch.save(tensors)
        write_atomically(self.folder / f"{name}.safetensors", data)
        body = {"tensors": _sha256(data), "parts": parts, "tree": tree}
        manifest = {"format": FORMAT, "checksum": digest(body), **body}
        write_atomically(self.folder / f"{name}.json", json.dumps(manifest))
        self._prune()

    def load(self, kind: str = "state", only: Collection[str] | None = None) -> dict[str, Any]:
        """The newest whole checkpoint, or just its top-level entries named in `only`."""
        faults = []
        for path in self._manifests(kind):
            try:
                manifest = self._manifest(path)
                tensors = self._read(path.with_suffix(".safetensors"), manifest["tensors"])
                wanted = {k: v for k, v in manifest["tree"].items() if only is None or k in only}
                state = {key: self._restore(value, tensors) for key, value in wanted.items()}
            except BadInput:
                raise
            except (OSError, ValueError) as error:
                self._damaged.add(path)
                faults.append(f"{path.stem}: {error}")
                continue
            if faults:
                message = f"Damaged checkpoint ({faults[0]}). Using the one before, {path.stem}."
                warnings.warn(message, stacklevel=2)
            return state
        found = f"Every checkpoint is damaged ({'; '.join(faults)})" if faults else "No checkpoint"
        raise BadInput(f"{found} in {self.folder}. Restore a copy, or train into a new folder.")

    def mark(self) -> str | None:
        """A hash of the newest state's arrays: it changes when the run is trained on."""
        for path in self._manifests("state"):
            with suppress(OSError, ValueError):
                return self._manifest(path)["tensors"][:12]
        return None

    def _manifests(self, kind: str) -> list[Path]:
        """Newest first."""
        found = (path for path in self.folder.glob(f"{kind}-*.json") if _OURS.fullmatch(path.name))
        return sorted(found, key=lambda path: (len(path.name), path.name), reverse=True)

    def _manifest(self, path: Path) -> dict[str, Any]:
        manifest = json.loads(path.read_bytes())
        if not isinstance(manifest, dict):
            raise ValueError(f"{path.name} is not a checkpoint")
        check_format(manifest.pop("format", FORMAT), path)
        if manifest.pop("checksum", None) != digest(manifest):
            raise ValueError(f"{path.name} does not match its checksum")
        return manifest

    def _read(self, path: Path, checksum: str) -> dict[str, torch.Tensor]:
        data = path.read_bytes()
        if _sha256(data) != checksum:
            raise ValueError(f"{path.name} does not match its checksum")
        return safetensors.torch.load(data)

    def _part_path(self, checksum: str) -> Path:
        return self.folder / f"part-{checksum[:20]}.safetensors"

    def _flatten(self, value: Any, where: str, tensors: dict[str, Any], parts: list[str]) -> Any:
        """`value` as JSON. Every container becomes a one-entry dict that names its type."""
        if isinstance(value, Part):
            if value.checksum not in self._sound_parts:
                data = safetensors.torch.save({k: _tensor(v) for k, v in value.read().items()})
                value.checksum = _sha256(data)
                write_atomically(self._part_path(value.checksum), data)
                self._sound_parts.add(value.checksum)
            parts.append(str(value.checksum))
            return {"part": value.checksum}
        if isinstance(value, np.ndarray | torch.Tensor):
            name = where if where not in tensors else f"{where}#{len(tensors)}"
            tensors[name] = _tensor(value)
            return {"array" if isinstance(value, np.ndarray) else "tensor": name}
        if isinstance(value, dict):
            pairs = [
                (k, self._flatten(v, f"{where}/{k}", tensors, parts)) for k, v in value.items()
            ]
            return {"dict": pairs}
        if isinstance(value, list | tuple):
            items = [self._flatten(v, f"{where}/{i}", tensors, parts) for i, v in enumerate(value)]
            return {"list" if isinstance(value, list) else "tuple": items}
        if isinstance(value, np.generic):
            return value.item()
        if value is None or isinstance(value, bool | int | float | str):
            return value
        raise TypeError(f"{where} is a {type(value).__name__}, which a checkpoint cannot hold")

    def _restore(self, node: Any, tensors: dict[str, torch.Tensor]) -> Any:
        if not isinstance(node, dict):
            return node
        ((kind, content),) = node.items()
        if kind == "part":
            arrays = self._read(self._part_path(content), content)
            self._sound_parts.add(content)
            return Part({name: tensor.numpy() for name, tensor in arrays.items()}.copy, content)
        if kind in ("tensor", "array"):
            return tensors[content] if kind == "tensor" else tensors[content].numpy()
        if kind == "dict":
            return {key: self._restore(value, tensors) for key, value in content}
        items = [self._restore(item, tensors) for item in content]
        return items if kind == "list" else tuple(items)

    def _prune(self) -> None:
        """Delete our own files that no kept checkpoint needs."""
        keep: set[Path] = set()
        parts: set[str] = set()
        for kind, count in (("state", 2), ("best", 1)):
            for path in [p for p in self._manifests(kind) if p not in self._damaged][:count]:
                keep |= {path, path.with_suffix(".safetensors")}
                with suppress(ValueError):  # a damaged file needs no parts
                    parts |= set(self._manifest(path)["parts"])
        keep |= set(map(self._part_path, parts))
        self._sound_parts &= parts
        # JSON first, so that a crash here leaves no checkpoint without its arrays.
        for path in sorted(set(self.folder.iterdir()) - keep, key=lambda path: path.suffix):
            if _OURS.fullmatch(path.name) or TEMPORARY.fullmatch(path.name):
                path.unlink()
