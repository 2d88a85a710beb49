"""Build a static site of the runs in a folder: a card for each method, which links its report."""

import argparse
import shutil
import sys
from html import escape
from pathlib import Path

from bs4 import BeautifulSoup

from rlnb.analysis.reading import read_runs
from rlnb.analysis.record import Record
from rlnb.catalogue import METHODS, method_of, title_of
from rlnb.cli import main
from rlnb.runs.errors import BadInput
from rlnb.runs.outcome import score_text
from rlnb.runs.progress import duration, number
from rlnb.runs.settings import NOT_IDENTITY

STYLE = """
body { font: 15px/1.4 system-ui, sans-serif; margin: 2rem auto; max-width: 80rem; padding: 0 1rem; }
main { display: grid; gap: 1rem; grid-template-columns: repeat(auto-fill, minmax(14rem, 1fr)); }
.card { border: 1px solid #ccc; border-radius: 6px; color: inherit; overflow: hidden;
        text-decoration: none; }
a.card:hover { border-color: #0072b2; }
.clip { aspect-ratio: 1; overflow: hidden; background: #eee; }
/* A report's video has random actions on its left, and the agent on its right. */
video { width: 200%; height: 100%; margin-left: -100%; object-fit: cover; }
h2, .card p { font-size: 1em; margin: .5em .7em; }
small { color: #555; }
"""


def best_run(notebook: str, records: list[Record]) -> Record | None:
    """The finished run that is nearest to the notebook's default, whatever it scored."""
    default = method_of(notebook).Settings.resolve().stored()

    def distance(run: Record) -> tuple[bool, int]:
        names = default.keys() - set(NOT_IDENTITY[1:])
        changes = sum(run.config.get(name) != default[name] for name in names)
        return run.config["preset"] == "smoke", changes

    done = (r for r in records if r.status == "finished" and (r.path / "report.html").exists())
    return min((r for r in done if r.summary["notebook"] == notebook), key=distance, default=None)


def card(notebook: str, run: Record | None, site: Path) -> str:
    title = f"<h2>{escape(title_of(notebook))}</h2>"
    if run is None:
        hint = f"<p>No run yet: <code>rlnb run {notebook}</code></p>"
        return f'<div class="card"><div class="clip"></div>{title}{hint}</div>'
    report = Path(shutil.copy(run.path / "report.html", site / f"{notebook}.html"))
    video = BeautifulSoup(report.read_bytes(), "html.parser").find("video")
    sources = " ".join(f'{k}="{escape(video[k])}"' for k in ("src", "poster")) if video else ""
    clip = f"<video autoplay loop muted playsinline {sources}></video>" if video else ""
    chance, spent = run.summary["random_return"], duration(run.summary["seconds"])
    about = f"{run.task}, trained for {spent}. Random actions score {number(chance)}."
    words = f"<p>{escape(score_text(run.summary['eval']))}</p><p><small>{escape(about)}</small></p>"
    return f'<a class="card" href="{report.name}"><div class="clip">{clip}</div>{title}{words}</a>'


def runs_in(folder: Path) -> list[Record]:
    try:
        return read_runs(folder)
    except BadInput:
        return []


def build(folder: Path) -> Path:
    site, records = folder / "gallery", runs_in(folder)
    site.mkdir(parents=True, exist_ok=True)
    cards = "".join(card(name, best_run(name, records), site) for name in METHODS)
    head = f'<meta charset="utf-8"><title>rlnb gallery</title><style>{STYLE}</style>'
    head += '<meta name="viewport" content="width=device-width, initial-scale=1">'
    page = f'<!DOCTYPE html><html lang="en">{head}<h1>rlnb gallery</h1><main>{cards}</main></html>'
    (site / "index.html").write_text(page, encoding="utf-8")
    return site / "index.html"


def photograph(index: Path, picture: Path) -> None:
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1300, "height": 900}, device_scale_factor=0.75)
        page.goto(index.absolute().as_uri())
        page.wait_for_timeout(6000)  # into the clips
        page.locator("main").screenshot(path=picture)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=Path("outputs"))
    parser.add_argument("--train", action="store_true", help="first run each missing default")
    parser.add_argument("--picture", type=Path, help="also save a screenshot; needs chromium")
    args = parser.parse_args()
    for name in METHODS if args.train else ():
        if not best_run(name, runs_in(args.folder)) and (code := main(["run", name])):
            sys.exit(code)
    print(f"Gallery: {(index := build(args.folder))}")
    if args.picture:
        photograph(index, args.picture)
