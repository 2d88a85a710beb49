# TD-MPC2. Later rules win.

- set: {noise: 0, sequence: 4, reward_weight: 0.1, clip: 20}

- when: {preset: general}
  set:
    collect_steps: 100
    updates: 50
    batch: 64
    units: 128
    model_lr: 1e-3
    continuation_weight: 1

# Chosen on the tuning tasks of dmc20. Four environments share the cost of each search.
- when: {preset: general, env: "dmc:*"}
  set:
    steps: 100_000
    eval_every: 10_000
    seed_steps: 2000
    envs: 4
    action_repeat: 2
    collect_steps: 200
    updates: 100
    recent_share: 0.25
    rewarded_share: 0.15
    bins: 51
    noise_correlation: 0.6
    continuation_weight: 0
    consistency_weight: 80
    target_from: mean
    ensemble_bonus: 0.05

- when: {preset: laptop, env: "dmc:cartpole-*"}
  set:
    steps: 30_000
    eval_every: 3000
    envs: 1
    action_repeat: 8
    updates: 40
    recent_share: 0
    rewarded_share: 0
    bins: 101
    discount: 0.95
    consistency_weight: 20
    target_from: lower
    ensemble_bonus: 0

# The model of 5 million parameters.
- when: {preset: paper}
  set:
    steps: 1_000_000
    eval_every: 50_000
    curve_episodes: 10
    seed_steps: 5000
    collect_steps: 20
    updates: 20
    batch: 256
    latent: 512
    units: 512
    critics: 5
    activation: mish
    normalise: false
    discount: 0.99
    entropy: 1e-4
    target_rate: 0.01
    model_lr: 3e-4
    actor_lr: 3e-4
    continuation_weight: 1
    plan_from: last plan
    plan_iterations: 6
    plan_std: 2
    candidates: 512
    proposals: 24
    elites: 64

- when: {preset: paper, env: "dmc:*"}
  set: {action_repeat: 2, updates: 10, continuation_weight: 0}

- when: {preset: smoke}
  set: {latent: 16, candidates: 12, elites: 3}
