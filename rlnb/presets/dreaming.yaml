# Every method that trains an actor in dreams. Later rules win.

- when: {preset: laptop, env: CartPole-v1}
  set: {horizon: 15, discount: 0.98}

# Chosen on the tuning tasks of dmc20.
- when: {preset: general, env: "dmc:*", obs: state}
  set:
    steps: 100_000
    eval_every: 10_000
    action_repeat: 2
    seed_steps: 2000
    updates: 30
    noise: 0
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
    horizon: 8
    discount: 0.99
    critics: 2
    entropy_rate: 0.005
    ensemble_bonus: 0.05

# Chosen on walker-walk and finger-spin. The model sees the 64×64 pictures at half that side.
- when: {preset: general, env: "dmc:*", obs: pixels}
  set:
    action_repeat: 4
    seed_steps: 2000
    updates: 36
    noise: 0
    noise_correlation: 0.7
    sequence: 12
    recent_share: 0.25
    rewarded_share: 0.15
    state_size: 24
    units: 128
    layer_norm: true
    image_side: 32
    image_weight: 8e-3
    kl_weight: 0.1
    model_lr: 1e-3
    horizon: 8
    discount: 0.98
    critics: 2
    entropy_rate: 0.005

# Two moving parts need far less: this learns them in a tenth of the time.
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
    horizon: 12
    discount: 0.97
    critics: 1
    entropy_rate: 0
    ensemble_bonus: 0

# The same from pictures, with the time saved spent on updates.
- when: {preset: laptop, env: "dmc:cartpole-*", obs: pixels}
  set:
    action_repeat: 8
    seed_steps: 3000
    updates: 40
    noise: 0.2
    noise_correlation: 0
    sequence: 16
    recent_share: 0
    rewarded_share: 0
    state_size: 16
    units: 64
    layer_norm: false
    image_side: 16
    kl_weight: 0.3
    model_lr: 2e-3
    horizon: 12
    discount: 0.97
    critics: 1
    entropy_rate: 0

- when: {preset: paper}
  set:
    horizon: 15
    starts: 2500
    discount: 0.99
    actor_layers: 4
    critic_layers: 3
    actor_lr: 8e-5
    critic_lr: 8e-5
    start_std: 5
    entropy: 0
    actor_gradient: dynamics

- when: {preset: smoke}
  set: {horizon: 4, starts: 16}
