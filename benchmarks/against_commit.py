"""Each method's speed beside another checkout's, timed in turns: `against_commit.py FOLDER`."""

import os
import subprocess
import sys
from pathlib import Path

TURNS = 10
CASES = {
    "PPO": "",
    "MAPPO": "",
    "RPG": "method='pg'",
    "Curriculum": "",
    "A2C": "",
    "QD": "agent=0, archive=f'sqlite:///{folder.name}/a', updates=5, "
    "offer_episodes=1, offer_every=10**9",
    **dict.fromkeys(["Dreamer", "PlaNet", "ActorPool", "Plan2Explore"], "seed_steps=400"),
}
# Both sides compute the same numbers, so each turn is the same work.
SIDE = """
import sys, tempfile, time, rlnb
folder = tempfile.TemporaryDirectory()
method = rlnb.{name}(rlnb.configure(rlnb.{name}, steps=10**8, {more}))
for _ in sys.stdin:
    began = time.perf_counter()
    for _ in range({iterations}):
        method.iterate()
    print(time.perf_counter() - began, flush=True)
method.close()
"""


def start(checkout: Path, name: str) -> subprocess.Popen:
    code = SIDE.format(name=name, more=CASES[name], iterations=10 if name in ("PPO", "RPG") else 1)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    variables = os.environ | {"PYTHONPATH": str(checkout.absolute())}
    return subprocess.Popen([sys.executable, "-P", "-c", code], env=variables, **pipes)


def turn(side: subprocess.Popen) -> float:
    side.stdin.write("\n")
    return float(side.stdout.readline())


for name in sys.argv[2:] or CASES:
    with start(Path(__file__).parents[1], name) as ours, start(Path(sys.argv[1]), name) as theirs:
        turns = [(turn(ours), turn(theirs)) for _ in range(2 + TURNS)][2:]  # after warming up
    here, there = map(sum, zip(*turns, strict=True))
    print(f"{name}: {here / there:.2f} times as long here", flush=True)
