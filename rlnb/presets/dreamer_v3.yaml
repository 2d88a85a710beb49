# DreamerV3. Later rules win.

- set: {noise: 0, layer_norm: true, reward_weight: 1, kl_balance: 0.2, free_nats: 1}

- when: {preset: general}
  set:
    kl_weight: 0.1
    model_lr: 3e-3
    recent_share: 0.25

- when: {preset: general, env: "dmc:*"}
  set:
    steps: 100_000
    eval_every: 10_000
    seed_steps: 2000
    noise_correlation: 0.7
    sequence: 12
    memory_span: 4
    rewarded_share: 0.15
    state_size: 32
    classes: 4
    bins: 101
    belief: 128
    hidden: 128
    units: 128
    model_lr: 1.5e-3
    starts: 96
    entropy: 2e-3

# Chosen on the tuning tasks of dmc20.
- when: {preset: general, env: "dmc:*", obs: state}
  set: {envs: 4, action_repeat: 2, updates: 35, batch: 24, horizon: 4, discount: 0.99}

# Chosen on walker-walk and cartpole-swingup. The model sees the 64×64 pictures at half that side.
- when: {preset: general, env: "dmc:*", obs: pixels}
  set: {updates: 54, image_side: 32, image_weight: 8e-3, reward_weight: 3, horizon: 6}

# Chosen on breakout. Standardised, a cell that is seldom lit would drown all the others.
- when: {preset: general, env: "minatar:*", obs: state}
  set:
    steps: 100_000
    eval_every: 10_000
    curve_episodes: 10
    binary: true
    normalise: false
    envs: 4
    updates: 48
    noise_correlation: 0.7
    batch: 32
    sequence: 8
    recent_share: 0.35
    state_size: 32
    classes: 4
    bins: 101
    belief: 128
    hidden: 128
    units: 128
    reward_weight: 3
    continuation_weight: 5
    kl_weight: 0.2
    free_nats: 0.3
    model_lr: 2e-3
    horizon: 12
    starts: 96
    slow_rate: 0.3

- when: {preset: laptop, env: "dmc:cartpole-*", obs: state}
  set:
    steps: 40_000
    eval_every: 5000
    envs: 1
    action_repeat: 8
    updates: 20
    batch: 16
    sequence: 16
    memory_span: 0
    state_size: 16
    classes: 8
    bins: 255
    belief: 64
    hidden: 64
    units: 64
    model_lr: 3e-3
    horizon: 8
    starts: 64
    discount: 0.97
    entropy: 0.01

# The size S, as the paper has it for DeepMind Control.
- when: {preset: paper}
  set:
    steps: 1_000_000
    eval_every: 10_000
    curve_episodes: 5
    seed_steps: 2000
    collect_steps: 40
    updates: 10
    batch: 16
    sequence: 64
    starts: 1024
    belief: 512
    state_size: 32
    classes: 32
    hidden: 512
    units: 512
    precision: auto
    convolutions: paper
    channels: 32
    normalise: false
    image_weight: 1
    kl_weight: 0.5
    horizon: 15
    discount: 0.997
    entropy: 3e-4
    slow_rate: 0.02
    model_lr: 1e-4
    actor_lr: 3e-5
    critic_lr: 3e-5
    continuation_weight: 1

- when: {preset: paper, env: "dmc:*"}
  set: {action_repeat: 2}

- when: {binary: true}
  set: {normalise: false}

- when: {preset: smoke}
  set: {classes: 4, horizon: 4, starts: 16}
