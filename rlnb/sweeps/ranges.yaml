# What a search tries if its file gives no ranges: the settings that most often decide a score.

ppo: &ppo
  lr: {log: [1e-4, 5e-3]}
  discount: {choices: [0.9, 0.95, 0.98, 0.99, 0.995]}
  lam: {linear: [0.8, 1]}
  entropy: {log: [1e-4, 0.05]}
  clip_range: {linear: [0.1, 0.4]}
  epochs: {whole: [2, 12]}
mappo: *ppo
self_play: *ppo
stag_hunt: *ppo
curriculum: *ppo

doom_a2c: &a2c
  lr: {log: [1e-4, 5e-3]}
  discount: {choices: [0.9, 0.95, 0.97, 0.99]}
  entropy: {log: [1e-3, 0.1]}
  rollout: {choices: [4, 8, 16, 32]}
doom_qd: *a2c

dreamer: &dreamer
  model_lr: {log: [3e-4, 1e-2]}
  actor_lr: {log: [1e-4, 3e-3]}
  critic_lr: {log: [3e-4, 5e-3]}
  kl_weight: {log: [0.03, 1]}
  discount: {choices: [0.95, 0.97, 0.99]}
  horizon: {whole: [4, 16]}
actor_pool: *dreamer
plan2explore: *dreamer

dreamer_v3:
  model_lr: {log: [3e-4, 1e-2]}
  actor_lr: {log: [1e-4, 3e-3]}
  kl_weight: {log: [0.03, 1]}
  entropy: {log: [3e-4, 0.03]}
  horizon: {whole: [4, 16]}

tdmpc2:
  model_lr: {log: [2e-4, 3e-3]}
  discount: {choices: [0.95, 0.97, 0.99]}
  target_rate: {log: [0.005, 0.2]}
  plan_horizon: {whole: [1, 6]}

planet:
  model_lr: {log: [3e-4, 1e-2]}
  kl_weight: {log: [0.03, 1]}
  noise: {linear: [0, 0.5]}
  plan_horizon: {whole: [4, 16]}

dqn:
  lr: {log: [1e-4, 3e-3]}
  discount: {choices: [0.95, 0.98, 0.99, 0.995]}
  n_step: {whole: [1, 8]}
  target_every: {choices: [10, 30, 100, 300, 1000]}
  explore_share: {log: [0.02, 0.5]}

sac:
  lr: {log: [1e-4, 3e-3]}
  discount: {choices: [0.95, 0.97, 0.99, 0.995]}
  n_step: {whole: [1, 5]}
  target_rate: {log: [0.003, 0.1]}
  target_entropy: {linear: [-1.5, 0.2]}
