# A reward that is paid only at the top, which random actions never reach.
parameters: {env: "dmc:cartpole-swingup_sparse", steps: 50_000}
variants:
  - {name: Dreamer, notebook: dreamer}
  - {name: Plan2Explore, notebook: plan2explore}
grid: {seed: [0, 1, 2]}
