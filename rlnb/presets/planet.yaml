# PlaNet. Later rules win.

# Chosen on the tuning tasks of dmc20.
- when: {preset: general, env: "dmc:*", obs: state}
  set:
    steps: 100_000
    eval_every: 20_000
    seed_steps: 2000
    updates: 25
    noise: 0.1
    noise_correlation: 0.7
    batch: 24
    sequence: 12
    memory_span: 4
    recent_share: 0.25
    rewarded_share: 0.25
    belief: 96
    state_size: 24
    hidden: 96
    units: 96
    layer_norm: true
    kl_weight: 0.1
    model_lr: 1.5e-3
    plan_horizon: 10
    plan_iterations: 3
    candidates: 64
    elites: 8
    warm_start: 0.6
    plan_samples: false
    plan_correlation: 0.6

# Two moving parts need far less.
- when: {preset: laptop, env: "dmc:cartpole-*", obs: state}
  set:
    steps: 40_000
    eval_every: 5000
    action_repeat: 8
    seed_steps: 3000
    updates: 20
    noise: 0.2
    noise_correlation: 0
    batch: 16
    sequence: 16
    memory_span: 0
    recent_share: 0
    rewarded_share: 0
    belief: 64
    state_size: 16
    hidden: 64
    units: 64
    layer_norm: false
    kl_weight: 0.3
    model_lr: 2e-3
    plan_horizon: 12
    plan_iterations: 4
    candidates: 120
    elites: 12
    warm_start: 0
    plan_samples: true
    plan_correlation: 0

- when: {preset: paper}
  set:
    activation: relu
    units: 300
    reward_layers: 3
    reward_weight: 10
    bits: 5
    model_lr: 1e-3
    adam_eps: 1e-4
    clip: 1000

- when: {preset: paper, env: "dmc:cartpole-*"}
  set: {action_repeat: 8}

- when: {preset: paper, env: "dmc:cheetah-*"}
  set: {action_repeat: 4}

- when: {preset: paper, env: "dmc:reacher-*"}
  set: {action_repeat: 4}

- when: {preset: paper, env: "dmc:ball_in_cup-*"}
  set: {action_repeat: 4}
