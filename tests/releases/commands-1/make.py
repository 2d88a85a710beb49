"""Run in this folder with commit 800fc9f, this made outputs/. Notebooks and reports were removed."""

import mine

import rlnb
from rlnb.cli import main

rlnb.train(rlnb.PPO, rlnb.configure(rlnb.PPO, preset="smoke"))
rlnb.train(rlnb.PPO, rlnb.configure(rlnb.PPO, preset="smoke", seed=1, minutes=1e-9))
rlnb.train(mine.Mine, rlnb.configure(mine.Mine, preset="smoke", seed=2))
for steps in (200, 400):
    rlnb.train(rlnb.PPO, rlnb.configure(rlnb.PPO, preset="smoke", seed=3, steps=steps))
main(["sweep", "study.yaml"])
