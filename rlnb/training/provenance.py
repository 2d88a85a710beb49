"""What a run was made with, for its summary."""

import functools
import hashlib
import os
import platform
import subprocess
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import Any

import psutil
import torch

from rlnb.runs.settings import Settings

_PACKAGES = ("rlnb", "torch", "numpy", "gymnasium", "dm_control", "mujoco", "vizdoom")
LEARNING_CODE = ("envs", "methods", "nn", "rl")  # folders of rlnb


@functools.cache
def package_mark() -> str:
    """A hash of the files that decide what a run computes, as this process first found them."""
    root, found = Path(__file__).parents[1], hashlib.sha256()
    for path in sorted(root.rglob("*.py")):
        if path.relative_to(root).parts[0] in LEARNING_CODE:
            found.update(path.read_bytes())
    return found.hexdigest()[:12]


@functools.cache
def commit() -> str | None:
    """The package's own commit, when it runs from a checkout."""
    root = Path(__file__).parents[2]
    if not (root / ".git").exists():
        return None

    def git(*arguments: str) -> str:
        return subprocess.check_output(
            ["git", *arguments], cwd=root, text=True, stderr=subprocess.DEVNULL
        ).strip()

    try:
        changed = git("--no-optional-locks", "status", "--porcelain", "rlnb")
        return git("rev-parse", "--short=10", "HEAD") + ("+changes" if changed else "")
    except (OSError, subprocess.CalledProcessError):
        return None


@functools.cache
def processor() -> str:
    with suppress(OSError, IndexError):
        return (
            Path("/proc/cpuinfo").read_text().split("model name")[1].splitlines()[0].strip("\t: ")
        )
    return platform.processor() or platform.machine()


@functools.cache
def versions() -> dict[str, str]:
    found = {"python": platform.python_version()}
    for package in _PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            found[package] = metadata.version(package)
    return found


def conditions(settings: Settings) -> dict[str, str]:
    """Under other conditions than these, unchanged code may compute other numbers.

    Uncommitted changes to a checkout are not among them: they are edits, like any other.
    """
    release = (commit() or package_mark()).removesuffix("+changes")
    found = versions() | {"rlnb": release, "system": platform.system(), "processor": processor()}
    if getattr(settings, "obs", None) == "pixels":
        found["OpenGL"] = os.environ.get("MUJOCO_GL", "unused")
    return found


def provenance(device: torch.device) -> dict[str, Any]:
    hardware = {
        "system": f"{platform.system()} {platform.machine()}",
        "processor": processor(),
        "cores": psutil.cpu_count(),
        "threads": torch.get_num_threads(),
        "device": torch.cuda.get_device_name(device) if device.type == "cuda" else device.type,
    }
    return {"versions": versions(), "commit": commit(), "hardware": hardware}
