notebook: ppo
suite: mujoco
grid: {seed: [0, 1, 2]}
