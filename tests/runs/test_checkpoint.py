import json
from pathlib import Path

import numpy as np
import pytest
import torch

import rlnb
from rlnb.runs.checkpoint import Checkpoints, Part


def saved(*numbers):
    checkpoints = Checkpoints(Path())
    for number in numbers:
        checkpoints.save({"number": number, "weights": torch.full((9,), number)})
    return checkpoints


def test_values_come_back_with_their_types():
    plain = {"a": (1, [2.5, None, "x", True]), 7: {"dict": 2**100}, "inf": float("inf")}
    saved().save({"plain": plain, "array": np.eye(2, dtype=np.uint8), "tensor": torch.eye(3).T})
    state = Checkpoints(Path()).load()
    assert state["plain"] == plain
    assert state["array"].dtype == np.uint8 and (state["array"] == np.eye(2)).all()
    assert torch.equal(state["tensor"], torch.eye(3))


@pytest.mark.parametrize("suffix", ["json", "safetensors"])
@pytest.mark.parametrize("damage", ["cut", "flip", "empty"])
def test_a_damaged_checkpoint_falls_back_and_its_fallback_is_kept(suffix, damage):
    saved(1, 2, 3)
    path = Path(f"checkpoint/state-000002.{suffix}")
    data = path.read_bytes()
    flipped = data.replace(b'"number": 3', b'"number": 4') if suffix == "json" else data[:-1] + b"!"
    path.write_bytes({"cut": data[:-9], "flip": flipped, "empty": b""}[damage])
    checkpoints = Checkpoints(Path())
    with pytest.warns(UserWarning, match="Damaged checkpoint"):
        assert checkpoints.load()["number"] == 2
    checkpoints.save({"number": 5})
    kept = sorted(path.stem for path in Path("checkpoint").glob("*.json"))
    assert kept == ["state-000001", "state-000003"]


def test_a_newer_format_is_named_and_not_taken_for_damage():
    saved(1, 2)
    path = Path("checkpoint/state-000001.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format": 99}))
    with pytest.raises(rlnb.BadInput, match="format 99, from a newer rlnb"):
        Checkpoints(Path()).load()


def test_only_our_own_files_are_deleted():
    saved(1)
    theirs = [Path("checkpoint", name) for name in ("notes.txt", "state-mine.json", "a.tmp")]
    for path in theirs:
        path.touch()
    saved(2, 3, 4)
    assert all(path.exists() for path in theirs)
    assert len(list(Path("checkpoint").glob("state-0*"))) == 4


def test_a_part_is_written_once_and_goes_when_nothing_needs_it():
    checkpoints, part = saved(), Part({"x": np.arange(5)}.copy)
    checkpoints.save({"part": part})
    (path,) = Path("checkpoint").glob("part-*")
    before = path.stat().st_ino, path.stat().st_mtime_ns
    checkpoints = Checkpoints(Path())
    checkpoints.save(checkpoints.load())
    checkpoints.save({})
    assert (path.stat().st_ino, path.stat().st_mtime_ns) == before
    checkpoints.save({})
    assert not path.exists()
