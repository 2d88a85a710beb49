# Every way of acting in the world model, on one task.
parameters: {env: "dmc:cartpole-swingup", obs: state, steps: 30_000}
variants:
  - name: Dreamer
    notebook: dreamer
    parameters: &shared  # what the others have, in place of Dreamer's own tuning for this task
      {seed_steps: 3_000, updates: 20, batch: 16, sequence: 16, starts: 64, kl_weight: 0.3,
       discount: 0.97, start_std: 1, entropy: 0.01, model_lr: 0.002, actor_lr: 0.0005,
       critic_lr: 0.001, clip: 100}
  - {name: "Dreamer, twin critics", notebook: dreamer, parameters: {<<: *shared, critics: 2}}
  - {name: PlaNet, notebook: planet}
  - {name: "Pool, merge", notebook: actor_pool, parameters: {act_with: merge}}
  - {name: "Pool, plan", notebook: actor_pool, parameters: {act_with: plan}}
  - {name: "Pool, member", notebook: actor_pool, parameters: {act_with: member}}
  - {name: "Plan2Explore, zero-shot", notebook: plan2explore, parameters: {steps: 45_000}}
  - name: "Plan2Explore, few-shot"
    notebook: plan2explore
    parameters: {steps: 45_000, adapt_steps: 15_000}
grid: {seed: [0, 1, 2]}
