# Three tasks from their pictures alone. One seed, since a run takes about twenty minutes.
notebook: dreamer
parameters: {preset: general, obs: pixels}
grid:
  env: ["dmc:cartpole-swingup", "dmc:finger-spin", "dmc:walker-walk"]
  seed: [0]
