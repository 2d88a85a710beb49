"""Time rlnb and its peers in turn, and rewrite their rows in docs/benchmarks.md."""

import argparse
import os
import re
import subprocess
from functools import partial
from statistics import geometric_mean, mean, median
from typing import NamedTuple

from races import MEANS, RACES, swing_up, to_score
from results import DOCS, rewrite
from sides import BEST, NAMES, PEERS, PEERS_PYTHON, Measured, Side, cells, rounded

from rlnb.training.provenance import commit, processor

PAGE = DOCS / "benchmarks.md"
SLICES = 16  # of each side in one turn


class Row(NamedTuple):
    work: str
    words: str  # for peers/with_*.py
    peer: str
    peer_words: str = ""
    cores: int = 1  # of our side


ROWS = {
    "state": Row("Dreamer updates, state", "dreamer state float32", "sheeprl"),
    "pixels": Row(f"Dreamer updates, pixels, {BEST}", f"dreamer pixels {BEST}", "sheeprl"),
    "dreamer-v3": Row("DreamerV3 updates, state", "dreamer_v3", "sheeprl"),
    "cartpole": Row("PPO steps, CartPole", "ppo CartPole-v1", "sb3"),
    "cheetah": Row("PPO steps, HalfCheetah", "ppo HalfCheetah-v5", "sb3"),
    "cartpole-sbx": Row("PPO steps, CartPole", "ppo CartPole-v1", "sbx"),
    "mappo": Row("MAPPO steps, simple_spread", "mappo", "torchrl"),
    "spread": Row("Simulator steps, simple_spread", "simulator mpe:simple_spread", "jaxmarl"),
    "battle": Row("Simulator steps, 2s3z", "simulator battle:2s3z", "jaxmarl"),
    "doom": Row("A2C steps, Doom's basic", "a2c", "sb3"),
    "arithmetic": Row(
        f"GFLOP of a pixel update, {BEST}", f"arithmetic {BEST}", "rlnb", f"matrices {BEST}"
    ),
    "doom-cores": Row("A2C steps, Doom's basic, two cores", "a2c", "rlnb", cores=2),
    "pixels-cores": Row("Dreamer steps, pixels, two cores", "from_pixels 1", "rlnb", cores=2),
    "pixels-threads": Row(
        "The same with `threads = 2`", "from_pixels 2", "rlnb", "from_pixels 1", 2
    ),
    "paper-threads": Row(
        "Dreamer updates, pixels, `paper` networks, `threads = 2`",
        f"dreamer pixels {BEST} 2",
        "rlnb",
        f"dreamer pixels {BEST}",
        2,
    ),
}


def side_by_side(row: Row) -> list[Measured]:
    """In short slices, so that a machine whose speed drifts treats both alike."""
    ours, theirs = Side("rlnb", row.words, row.cores), Side(row.peer, row.peer_words or row.words)
    with ours, theirs:
        ours.figure(), theirs.figure()  # both have warmed up
        slices = [(ours.slice(), theirs.slice()) for _ in range(SLICES)]
    rates = [mean(own) for own in zip(*slices, strict=True)]
    print(f"{row.work}: {rates[0]:,.2f} and {rates[1]:,.2f}", flush=True)
    return [(rates[0], ours.peak), (rates[1], theirs.peak)]


def throughput(row: Row, turns: int) -> list[str]:
    pairs = [side_by_side(row) for _ in range(turns)]
    sides = [list(side) for side in zip(*pairs, strict=True)]
    ours, theirs = (rounded(median(figure for figure, _ in side)) for side in sides)
    ratios = [a / b for (a, _), (b, _) in pairs]
    peer = NAMES.get(row.peer, "one core" if row.cores > 1 else "a large product")
    return [row.work, ours, f"{theirs} ({peer})", *cells(ratios, *sides)]


def publish(name: str, row: list[str]) -> None:
    """Each row of the page ends in its name."""
    line, page = f"| {' | '.join(row)} | `{name}` |", PAGE.read_text(encoding="utf-8")
    page, found = re.subn(rf"^\|.* `{name}` \|$", lambda _: line, page, flags=re.M)
    assert found == 1, f"{PAGE} has no row for {name}"
    PAGE.write_text(page, encoding="utf-8")


def sum_up_the_races(block: str, peer: str, methods: set[str]) -> None:
    """From the page's own rows, so that one race may be run again without the others."""
    page = PAGE.read_text(encoding="utf-8")
    names = [name for name, race in RACES.items() if race.peer == peer and race.method in methods]
    found = [re.search(rf"\| ([\d.]+)× \(.* `{name}` \|", page) for name in names]
    if all(found):
        ratios = [float(row[1]) for row in found]
        ratio = geometric_mean(ratios) if all(ratios) else 0
        text = f"The geometric mean of the {len(ratios)} ratios to {NAMES[peer]}"
        rewrite(PAGE, block, f"{text} is **{ratio:.2f}×**.")


if __name__ == "__main__":
    works = {name: partial(throughput, row) for name, row in ROWS.items()}
    works |= {name: partial(to_score, race) for name, race in RACES.items()} | {"race": swing_up}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"by default all: {', '.join(works)}")
    parser.add_argument("--turns", type=int, default=3)
    args = parser.parse_args()
    if unknown := set(args.names) - set(works):
        parser.error(f"unknown rows {sorted(unknown)}; choose from {', '.join(works)}")
    os.environ["OMP_NUM_THREADS"] = "1"
    if not os.environ.get("DISPLAY"):
        os.environ.setdefault("MUJOCO_GL", "osmesa")
    measured = commit()  # before the page changes
    for name in args.names or works:
        publish(name, works[name](args.turns))
    for block, (peer, methods) in MEANS.items():
        sum_up_the_races(block, peer, methods)
    pins = re.findall(r"^([\w-]+).*==(.*)$", (PEERS / "requirements.txt").read_text(), re.M)
    python = subprocess.check_output([PEERS_PYTHON, "-V"], text=True).strip()
    versions = ", ".join([python, *map(" ".join, pins)])
    rewrite(PAGE, "setting", f"At commit `{measured}`, on {processor()}: {versions}.")
