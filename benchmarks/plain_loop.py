"""Drive a stored dm_control policy with nothing but dm_control: `plain_loop.py RUN_FOLDER`."""

import os
import sys

os.environ.setdefault("MUJOCO_GL", "off")

from dm_control import suite

import rlnb

run = rlnb.load(sys.argv[1])
policy, scores = run.policy(), []
for seed in range(1000, 1010):
    env = suite.load(*run.config.env.removeprefix("dmc:").split("-"), task_kwargs={"random": seed})
    step, score = env.reset(), 0.0
    policy.reset()
    while not step.last():
        action = policy(step.observation)
        for _ in range(policy.action_repeat):
            if not step.last():
                step = env.step(action)
                score += step.reward
    scores.append(score)
print(f"plain loop {sum(scores) / 10:.1f}, summary {run.summary['eval']['return_mean']:.1f}")
