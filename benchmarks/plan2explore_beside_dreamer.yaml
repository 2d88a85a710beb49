# A reward that is paid only near the top, which random actions seldom reach.
parameters: {env: "dmc:cartpole-swingup_sparse", steps: 50_000}
variants:
  - {name: Dreamer, notebook: dreamer}
  - {name: Plan2Explore, notebook: plan2explore}
  - {name: "Plan2Explore, few-shot", notebook: plan2explore, parameters: {adapt_steps: 20_000}}
grid: {seed: [0, 1, 2]}
