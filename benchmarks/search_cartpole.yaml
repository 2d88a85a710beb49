# From the preset, which was never tuned for PPO on this task.
notebook: ppo
parameters:
  env: "dmc:cartpole-swingup"
  steps: 100_000
  eval_every: 10_000
  curve_episodes: 2
  eval_episodes: 10
search:
  trials: 16
  ranges:
    lr: {log: [3e-4, 5e-3]}
    action_repeat: {choices: [1, 2, 4, 8]}
    rollout: {choices: [16, 32, 64, 128]}
    discount: {choices: [0.95, 0.98, 0.99]}
    entropy: {log: [1e-4, 0.05]}
