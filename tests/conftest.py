import os
import shutil

import postgres
import pytest
from hypothesis import settings

os.environ["OMP_NUM_THREADS"] = "1"
os.environ["WANDB_MODE"] = "offline"
os.environ["WANDB_ERROR_REPORTING"] = "false"
# Kernels and workers import `toys` too.
os.environ["PYTHONPATH"] = os.path.dirname(__file__)

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")


def opengl():
    from rlnb.envs.adapters.opengl import backend

    return backend()


def cuda():
    import torch

    return torch.cuda.is_available()


FOUND = {
    "Chromium": lambda: shutil.which("chromium"),
    "PostgreSQL": postgres.programs,
    "OpenGL": opengl,
    "CUDA": cuda,
}


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail where a test would be skipped")


def pytest_configure(config):
    if config.getoption("markexpr") != "gpu":  # the others hold the CPU to its own bits
        os.environ["CUDA_VISIBLE_DEVICES"] = ""


def pytest_runtest_setup(item):
    opengl()  # which has to be chosen before any test imports MuJoCo
    for mark in item.iter_markers("needs"):
        if not FOUND[mark.args[0]]():
            pytest.skip(f"{mark.args[0]} is not installed")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--no-skips"):
        report.outcome, report.longrepr = "failed", report.longrepr[-1]
    return report


@pytest.fixture(autouse=True)
def own_working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
