# How far ahead does Dreamer need to dream?
notebook: dreamer
parameters: {env: "dmc:cartpole-swingup", steps: 30_000}
grid: {horizon: [2, 12], seed: [0, 1, 2]}
