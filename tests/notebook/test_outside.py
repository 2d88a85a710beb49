"""The product as it meets the outside: installed elsewhere, and read in a browser."""

import json
import os
import re
import shutil
import site
import subprocess
import sys
import tomllib
import venv
from pathlib import Path

import gallery
import pytest
from helpers import ROOT, chromium, command

from rlnb.catalogue import notebooks

pytestmark = pytest.mark.slow
AT_THEIR_OLDEST = """
ipykernel ipython ipywidgets jupyter_client nbconvert nbformat papermill pygments
matplotlib numba numpy safetensors
"""


def oldest():
    needed = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    floors = dict(re.findall(r"^(\w+)>=([\d.]+)", "\n".join(needed), re.M))
    return [f"{name}=={floors[name]}" for name in AT_THEIR_OLDEST.split()]


def install(source, *others):
    """Into a new environment, from a copy that is then gone. Returns how to run its programs."""
    listed = subprocess.check_output(
        ["git", "ls-files", "-co", "--exclude-standard", "-z"], cwd=ROOT, text=True
    )
    for name in filter(lambda name: (ROOT / name).is_file(), listed.split("\0")):
        Path("copy", name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, Path("copy", name))
    if source == "wheel":
        subprocess.run([sys.executable, "-m", "build", "--outdir", "dist", "copy"], check=True)
        (package,) = Path("dist").glob("*.whl")
    else:
        for words in ("init -q", "add .", "-c user.name=test -c user.email= commit -qm copy"):
            subprocess.run(["git", *words.split()], cwd="copy", check=True)
        package = f"git+{Path('copy').absolute().as_uri()}"
    venv.create("env")
    pip = [sys.executable, "-m", "pip", "--python", "env/bin/python", "install", "-q"]
    if others:
        subprocess.run([*pip, *others], check=True)
    subprocess.run([*pip, "--no-deps", package], check=True)
    shutil.rmtree("copy")
    # All else is borrowed. A path listed like this does not bring the checkout along.
    (packages,) = Path("env/lib").glob("*/site-packages")
    (packages / "borrowed.pth").write_text("\n".join(site.getsitepackages()))
    environment = {k: v for k, v in os.environ.items() if k != "PYTHONPATH"}

    def run(program, *words):
        return subprocess.check_output([f"env/bin/{program}", *words], env=environment, text=True)

    names = ["rlnb", *(other.split("==")[0].replace("ipython", "IPython") for other in others)]
    for name in names:
        where = run("python", "-c", f"import {name}; print({name}.__file__)")
        assert Path(where).is_relative_to(packages.absolute())
    return run


@pytest.mark.needs("OpenGL")
@pytest.mark.parametrize("stack", ["pinned", "oldest"])
def test_from_a_wheel_every_notebook_runs(stack):
    run = install("wheel", *(oldest() if stack == "oldest" else []))
    for name in notebooks():
        out = run("rlnb", "run", name, *([] if name == "compare" else ["--preset", "smoke"]))
        page = Path(out.splitlines()[-1].removeprefix("Report: ")).read_text().split("<body>")[1]
        assert "Warning" not in page and 'class="fault"' not in page, name
        assert name == "compare" or "<video" in page, name
        assert name in ("compare", "reinforce") or "A still of the widget" in page, name


@pytest.mark.needs("OpenGL")
def test_someone_who_only_installed_it_watches_a_run_that_was_sent_and_trains_it_on():
    run = install("git")
    shutil.copytree(ROOT / "tests/releases/format-1/dreamer", "sent")
    assert json.loads(run("rlnb", "eval", "sent", "--json"))["episodes"] == 2
    assert "Finished after 400 steps" in run("rlnb", "resume", "sent")
    assert "<video" in Path("sent/report.html").read_text()
    assert "Finished after 600 steps" in run("rlnb", "resume", "sent", "-p", "steps", "600")


@pytest.mark.needs("OpenGL")
@pytest.mark.needs("Chromium")
def test_in_chromium_the_gallery_leads_to_a_report_that_shows_all_with_no_request_or_error():
    command("run", "dreamer", "--preset", "smoke", "-p", "obs", "pixels")
    index, requests, errors = gallery.build(Path("outputs")).absolute(), [], []
    with chromium() as page:
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: errors.append(message.text))
        page.on("pageerror", errors.append)
        page.goto(index.as_uri())
        page.wait_for_function("document.querySelector('video').currentTime > 0")
        assert page.get_by_text("No run yet").count() == len(notebooks()) - 1
        score = page.locator("a.card p").first.inner_text()
        page.locator("a.card").click()
        page.wait_for_url("**/dreamer.html")
        for video in (videos := page.locator("video").all()):
            video.evaluate("video => video.play()")
            assert video.evaluate("video => video.videoWidth > 0 && video.duration > 0")
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 100)")
        assert page.locator("mfrac").first.bounding_box()["height"] > 10
        assert page.locator(".outcome").first.bounding_box()["y"] < 50
        assert page.locator(".outcome b").first.inner_text() == score
    assert len(videos) == 2 and not errors
    pages = [index.as_uri(), index.with_name("dreamer.html").as_uri()]
    assert [url for url in requests if not url.startswith("data:")] == pages


def test_the_gallerys_chapters_link_each_other_and_the_tour_is_not_taken_for_ppo():
    command("run", "start_here", "--preset", "smoke"), command("run", "compare")
    site = gallery.build(Path("outputs")).parent
    assert {page.stem for page in site.iterdir()} == {"index", "start_here", "compare"}
    links = re.findall(r'href="(\w+)\.html"', (site / "start_here.html").read_text())
    assert links == ["compare", "index"]


def test_a_tile_of_the_readmes_picture_is_trained_once_and_on_its_own_task(monkeypatch):
    monkeypatch.setitem(gallery.TILES, "ppo", "Acrobot-v1 --preset smoke")
    command("run", "ppo", "--preset", "smoke")
    first = gallery.tile("ppo", Path("outputs"))
    monkeypatch.setattr(gallery, "train", None)
    assert "Acrobot-v1, trained for" in first and gallery.tile("ppo", Path("outputs")) == first
