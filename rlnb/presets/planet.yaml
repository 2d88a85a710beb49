# PlaNet. Later rules win.

# Chosen on cartpole-swingup, finger-spin and walker-walk. With no critic, only a long action
# repeat lets a short plan see as far as a swing.
- when: {preset: general, env: "dmc:*", obs: state}
  set:
    steps: 100_000
    eval_every: 10_000
    action_repeat: 8
    seed_steps: 3000
    noise_correlation: 0.7
    batch: 24
    sequence: 12
    memory_span: 4
    recent_share: 0.25
    rewarded_share: 0.15
    belief: 128
    state_size: 24
    hidden: 128
    units: 128
    layer_norm: true
    kl_weight: 0.1
    model_lr: 1e-3
    plan_horizon: 10
    elites: 8

# Two moving parts need far less.
- when: {preset: laptop, env: "dmc:cartpole-*", obs: state}
  set:
    steps: 40_000
    eval_every: 5000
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
    elites: 12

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
