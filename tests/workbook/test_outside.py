"""The product as it meets the outside: installed elsewhere, and read in a browser."""

import os
import shutil
import site
import subprocess
import sys
import venv
from pathlib import Path

import pytest
from helpers import ROOT, command
from playwright.sync_api import sync_playwright

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_installed_outside_the_checkout(source):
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
    python = str(Path("env/bin/python").absolute())
    subprocess.run(
        [sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", package],
        check=True,
    )
    shutil.rmtree("copy")
    # The dependencies are borrowed. A path listed like this does not bring the checkout along.
    (packages,) = Path("env/lib").glob("*/site-packages")
    (packages / "borrowed.pth").write_text("\n".join(site.getsitepackages()))
    environment = {k: v for k, v in os.environ.items() if k != "PYTHONPATH"}
    where = subprocess.check_output(
        [python, "-c", "import rlnb; print(rlnb.__file__)"], env=environment, text=True
    )
    assert Path(where).is_relative_to(packages.absolute())
    words = ["env/bin/rlnb", "run", "dreamer", "--preset", "smoke"]
    out = subprocess.check_output(words, env=environment, text=True)
    assert "<video" in Path(out.splitlines()[-1].removeprefix("Report: ")).read_text()


def test_in_chromium_a_report_shows_everything_with_no_request_and_no_error():
    command("run", "dreamer", "--preset", "smoke", "-p", "obs", "pixels", "--out", "run")
    report, requests, errors = Path("run/report.html").absolute().as_uri(), [], []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page()
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: errors.append(message.text))
        page.on("pageerror", errors.append)
        page.goto(report)
        for video in (videos := page.locator("video").all()):
            video.evaluate("video => video.play()")
            assert video.evaluate("video => video.videoWidth > 0 && video.duration > 0")
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 100)")
        assert page.locator("mfrac").first.bounding_box()["height"] > 10
        assert page.locator(".outcome").first.bounding_box()["y"] < 50
        browser.close()
    assert len(videos) == 2 and not errors
    assert [url for url in requests if not url.startswith("data:")] == [report]
