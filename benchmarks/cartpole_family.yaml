# Every way of acting in the world model, on one task.
parameters: {env: "dmc:cartpole-swingup", obs: state, steps: 30_000}
variants:
  - {name: Dreamer, notebook: dreamer}
  - {name: "Dreamer, twin critics", notebook: dreamer, parameters: {critics: 2}}
  - {name: PlaNet, notebook: planet}
  - {name: "Pool, merge", notebook: actor_pool, parameters: {act_with: merge}}
  - {name: "Pool, plan", notebook: actor_pool, parameters: {act_with: plan}}
  - {name: "Pool, member", notebook: actor_pool, parameters: {act_with: member}}
  - {name: "Plan2Explore, zero-shot", notebook: plan2explore, parameters: {steps: 45_000}}
  - name: "Plan2Explore, few-shot"
    notebook: plan2explore
    parameters: {steps: 45_000, adapt_steps: 15_000}
grid: {seed: [0, 1, 2]}
