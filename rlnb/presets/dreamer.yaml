# Dreamer. Later rules win.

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
