# Two tasks from their pictures alone. One seed, since a run takes over half an hour.
notebook: dreamer_v3
parameters: {preset: general, obs: pixels}
grid:
  env: ["dmc:walker-walk", "dmc:cartpole-swingup"]
  seed: [0]
