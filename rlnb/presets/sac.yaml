# SAC. Later rules win.

# These tasks never end early, so one critic's hopes do little harm.
- when: {preset: general, env: "dmc:*"}
  set:
    action_repeat: 2
    seed_steps: 2000
    updates: 50
    critics: 1
    discount: 0.98
    n_step: 3
    noise_correlation: 0.6
    eval_every: 10_000
    curve_episodes: 2

- when: {preset: laptop, env: "dmc:cartpole-*", obs: state}
  set:
    steps: 30_000
    eval_every: 3000
    action_repeat: 4
    collect_steps: 200
    log_every: 1000
    discount: 0.97

- when: {preset: laptop, env: Pendulum-v1}
  set: {steps: 5000, eval_every: 500}

- when: {preset: paper}
  set:
    steps: 1_000_000
    collect_steps: 1
    updates: 1
    batch: 256
    target_rate: 0.005
    lr: 3e-4
    residual: false
    units: 256
    actor_units: 256
    actor_every: 1
    temperature: 1
    target_entropy: -1

- when: {preset: smoke}
  set: {actor_units: 16}
