# DQN. Later rules win.

- set: {target_rate: 1, target_every: 50}

- when: {preset: general}
  set: {envs: 4, updates: 25, n_step: 3, final_lr_share: 0.05}

# A row is a whole board, and the games are long.
- when: {preset: general, env: "minatar:*"}
  set:
    steps: 1_000_000
    eval_every: 50_000
    log_every: 5000
    seed_steps: 5000
    envs: 10
    replay_rows: 100_000
    batch: 32
    layers: 1
    target_every: 250
    lr: 5e-4

- when: {preset: laptop, env: CartPole-v1}
  set: {steps: 50_000}

- when: {preset: paper}
  set:
    steps: 10_000_000
    seed_steps: 50_000
    collect_steps: 4
    updates: 1
    batch: 32
    target_every: 10_000
    lr: 1e-4
    units: 512
    layers: 1
    layer_norm: false
    channels: 32
    double: false
    duelling: false
    epsilon: 0.1

- when: {env: &atari ["ALE/*", "*NoFrameskip-v?"]}
  set: {image_side: 84}

- when: {preset: general, env: *atari}
  set:
    steps: 1_000_000
    eval_every: 100_000
    log_every: 5000
    seed_steps: 10_000
    replay_rows: 200_000
    batch: 32
    units: 256
    layers: 1
    target_every: 500
    lr: 2.5e-4

- when: {preset: [general, paper], env: *atari}
  set:
    curve_episodes: 2
    eval_episodes: 20
    train_wrappers:
      - gymnasium.wrappers:ClipReward: {min_reward: -1, max_reward: 1}
      - rlnb:LifeLoss
