# PlaNet, Dreamer and its variants. Later rules win.

- when: {preset: general, env: "dmc:*"}
  set: {steps: 60_000, seed_steps: 5000}

- when: {preset: laptop, env: Pendulum-v1}
  set: {continuation_weight: 0, steps: 20_000, updates: 10}

- when: {preset: laptop, env: CartPole-v1}
  set: {action_repeat: 2, steps: 29_000, updates: 15, noise: 0.05}

- when: {preset: laptop, env: "dmc:cartpole-*"}
  set: {action_repeat: 8, steps: 40_000, seed_steps: 3000}

- when: {preset: general, env: "dmc:*", obs: pixels}
  set: {steps: 100_000, eval_every: 10_000}

- when: {preset: laptop, env: "dmc:cartpole-*", obs: pixels}
  set: {image_side: 16, image_weight: 8e-3, updates: 40}

- when: {preset: paper}
  set:
    steps: 1_000_000
    eval_every: 10_000
    curve_episodes: 5
    seed_steps: 5000
    collect_steps: 1000
    updates: 100
    batch: 50
    sequence: 50
    belief: 200
    state_size: 30
    hidden: 200
    units: 400
    activation: elu
    precision: auto
    convolutions: paper
    channels: 32
    normalise: false
    image_weight: 1
    reward_weight: 1
    kl_weight: 1
    kl_balance: 1
    free_nats: 3
    model_lr: 6e-4
    noise: 0.3

- when: {preset: paper, env: "dmc:*"}
  set: {action_repeat: 2}
