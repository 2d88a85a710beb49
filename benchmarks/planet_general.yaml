# One setting on three tasks, from state. As on a suite, there is one seed.
notebook: planet
parameters: {preset: general}
grid:
  env: ["dmc:cartpole-swingup", "dmc:finger-spin", "dmc:walker-walk"]
  seed: [0]
