notebook: planet
parameters: {preset: general, steps: 100_000, eval_every: 20_000}
grid: {env: ["dmc:cartpole-swingup", "dmc:finger-spin", "dmc:walker-walk"], seed: [0]}
