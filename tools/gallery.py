"""Build the book as a static site from the runs in a folder: a card and a page for each chapter."""

import argparse
import re
import shutil
import sys
from collections.abc import Collection
from html import escape
from pathlib import Path

from bs4 import BeautifulSoup

from rlnb.analysis.reading import read_runs
from rlnb.analysis.record import Record
from rlnb.catalogue import METHODS, cells_of, method_of, notebooks, title_of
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
.clip img { width: 100%; height: 100%; object-fit: contain; background: #fff; }
h2, .card p { font-size: 1em; margin: .5em .7em; }
small { color: #555; }
"""
# The README's picture. Most chapters open on a cart-pole, so here some take another task.
TILES = {
    "dreamer": "dmc:cartpole-swingup",
    "sac": "dmc:cheetah-run",
    "tdmpc2": "dmc:walker-walk -p steps 30000",
    "start_here": "Pendulum-v1",
    "dqn": "minatar:breakout -p steps 200000",
    "mappo": "battle:3m",
    "self_play": "pz:pettingzoo.classic.tictactoe_v3",
    "stag_hunt": "game:stag_hunt",
    "doom_a2c": "doom:basic",
    "doom_qd": "doom:deadly_corridor",
}


def reading_order() -> list[str]:
    text = "".join("".join(cell["source"]) for cell in cells_of("start_here"))
    return list(dict.fromkeys(["start_here", *re.findall(r"\]\((\w+)\.ipynb\)", text)]))


def tells(chapter: str, folder: Path) -> bool:
    """Whether the folder's report is this chapter. Two chapters may train one method."""
    report = folder / "report.html"
    return report.exists() and f">{escape(title_of(chapter), False)}<" in report.read_text("utf-8")


def best_run(chapter: str, records: list[Record]) -> Record | None:
    """The finished run that is nearest to the notebook's default, whatever it scored."""
    default = method_of(chapter).Settings.resolve().stored() if chapter in METHODS else {}

    def distance(run: Record) -> tuple[bool, int]:
        names = default.keys() - set(NOT_IDENTITY[1:])
        changes = sum(run.config.get(name) != default[name] for name in names)
        return run.config["preset"] == "smoke", changes

    done = (r for r in records if r.status == "finished" and tells(chapter, r.path))
    return min(done, key=distance, default=None)


def linked(report: Path, chapters: Collection[str]) -> BeautifulSoup:
    """A report with its links to the other `chapters` restored, and one to the contents."""
    page = BeautifulSoup(report.read_bytes(), "html.parser")
    for link in page.select("[data-chapter]"):
        if link["data-chapter"] in chapters:
            link.name, link.attrs = "a", {"href": f"{link['data-chapter']}.html"}
    page.body.append(BeautifulSoup('<p><a href="index.html">All chapters</a></p>', "html.parser"))
    return page


def card(chapter: str, page: BeautifulSoup | None, run: Record | None) -> str:
    title = f"<h2>{escape(title_of(chapter))}</h2>"
    if page is None:
        hint = f"<p>No run yet: <code>rlnb run {chapter}</code></p>"
        return f'<div class="card"><div class="clip"></div>{title}{hint}</div>'
    clip, words = "".join(map(str, page.select('img[alt*="against"]', limit=1))), ""
    if video := page.find("video"):
        sources = " ".join(f'{k}="{escape(video[k])}"' for k in ("src", "poster"))
        clip = f"<video autoplay loop muted playsinline {sources}></video>"
    if run:
        chance, spent = run.summary["random_return"], duration(run.summary["seconds"])
        about = f"{run.task}, trained for {spent}. Random actions score {number(chance)}."
        score = score_text(run.summary["eval"])
        words = f"<p>{escape(score)}</p><p><small>{escape(about)}</small></p>"
    return f'<a class="card" href="{chapter}.html"><div class="clip">{clip}</div>{title}{words}</a>'


def runs_in(folder: Path) -> list[Record]:
    try:
        return read_runs(folder)
    except BadInput:
        return []


def build(folder: Path) -> Path:
    site, records = folder / "gallery", runs_in(folder)
    site.mkdir(parents=True, exist_ok=True)
    runs = {name: best_run(name, records) for name in reading_order()}
    folders = {name: run.path for name, run in runs.items() if run}
    folders |= {"compare": folder} if tells("compare", folder) else {}
    pages = {name: linked(path / "report.html", folders) for name, path in folders.items()}
    for name, chapter in pages.items():
        (site / f"{name}.html").write_text(str(chapter), encoding="utf-8")
    cards = "".join(card(name, pages.get(name), run) for name, run in runs.items())
    return write_cards(cards, site / "index.html")


def write_cards(cards: str, path: Path) -> Path:
    head = f'<meta charset="utf-8"><title>rlnb gallery</title><style>{STYLE}</style>'
    head += '<meta name="viewport" content="width=device-width, initial-scale=1">'
    page = f'<!DOCTYPE html><html lang="en">{head}<h1>rlnb gallery</h1><main>{cards}</main></html>'
    path.write_text(page, encoding="utf-8")
    return path


def train(*words: str) -> None:
    if code := main(["run", *words]):
        sys.exit(code)


def tile(chapter: str, folder: Path) -> str:
    """The card of the chapter's run on its task in `TILES`, which is trained if there is none."""
    task, *changes = TILES[chapter].split()

    def found() -> Record | None:
        return best_run(chapter, [run for run in runs_in(folder) if run.config["env"] == task])

    if not found():
        train(chapter, "-p", "env", task, *changes)
    run = found()
    return card(chapter, run and linked(run.path / "report.html", ()), run)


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
    parser.add_argument("--picture", type=Path, help="also make the README's; needs chromium")
    args = parser.parse_args()
    for name in notebooks() if args.train else ():  # compare is last, and has all their runs
        if not best_run(name, runs_in(args.folder)):
            train(name)
    print(f"Gallery: {(index := build(args.folder))}")
    if args.picture:
        tiles = "".join(tile(chapter, args.folder) for chapter in TILES)
        photograph(write_cards(tiles, index.with_name("tiles.html")), args.picture)
