# Dreamer. Later rules win.

# More and shorter dreams, chosen on the tuning tasks of dmc20.
- when: {preset: general, env: "dmc:*", obs: state}
  set: {horizon: 4, starts: 96, actor_lr: 1e-3, critic_lr: 2e-3}

# The small networks of these tasks keep the family's values.
- when: {preset: laptop, env: "dmc:cartpole-*", obs: state}
  set: {horizon: 12, starts: 64, actor_lr: 5e-4, critic_lr: 1e-3}

# Fewer, bolder updates, tuned for the time to swing up.
- when: {preset: laptop, env: "dmc:cartpole-swingup", obs: state}
  set:
    seed_steps: 2000
    updates: 10
    batch: 24
    sequence: 12
    starts: 96
    kl_weight: 0.1
    discount: 0.95
    start_std: 2
    entropy: 0.03
    model_lr: 8e-3
    actor_lr: 2e-3
    critic_lr: 5e-3
    clip: 1
