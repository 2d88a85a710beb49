# Four times as many decisions as usual, so that a swing lasts far longer than a dream.
parameters:
  # Dreamer's own tuning for this task is replaced by what the pool has.
  {env: "dmc:cartpole-swingup", steps: 30_000, action_repeat: 2, discount: 0.99,
   seed_steps: 3_000, updates: 20, batch: 16, sequence: 16, starts: 64, kl_weight: 0.3,
   start_std: 1, entropy: 0.01, model_lr: 0.002, actor_lr: 0.0005, critic_lr: 0.001, clip: 100}
variants:
  - {name: Dreamer, notebook: dreamer}
  - {name: The pool, notebook: actor_pool}
grid: {seed: [0, 1, 2]}
