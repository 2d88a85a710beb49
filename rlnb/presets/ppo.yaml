# PPO, and the methods that build on it. Later rules win.

# Without it, a task that charges for every push is learned as standing still.
- when: {preset: general}
  set: {noise_correlation: 0.85}

- when: {preset: [smoke, laptop, paper], env: "game:sokoban"}
  set: {net: convlstm, shared_body: true, activation: relu}

# The cart drifts off the track long after the push that was to blame, so this looks far ahead.
- when: {preset: laptop, env: CartPole-v1}
  set:
    steps: 96_000
    eval_every: 8000
    rollout: 32
    minibatches: 2
    lr: 5e-4
    discount: 0.995
    entropy: 0

- when: {preset: laptop, env: Pendulum-v1}
  set: {steps: 120_000, eval_every: 12_000, discount: 0.95, entropy: 0, noise_correlation: 0}

- when: {preset: laptop, env: "HalfCheetah-*"}
  set:
    steps: 400_000
    eval_every: 40_000
    curve_episodes: 2
    envs: 32
    rollout: 64
    discount: 0.98
    lam: 0.9
    entropy: 0
    noise_correlation: 0

- when: {preset: laptop, env: "game:sokoban"}
  set:
    steps: 5_600_000
    eval_every: 400_000
    envs: 128
    rollout: 16
    chunk: 4
    epochs: 1
    minibatches: 8
    channels: 24
    board_layers: 4
    layers: 1
    lr: 2e-3
    discount: 0.95
    lam: 0.8
    value_weight: 0.5

- when: {preset: laptop, env: CartPole-v1, hide: true}
  set:
    steps: 200_000
    eval_every: 20_000
    envs: 32
    rollout: 64
    epochs: 6
    minibatches: 4
    chunk: 8
    lr: 3e-3
    discount: 0.98
    lam: 0.9

- when: {preset: paper}
  set:
    steps: 1_000_000
    envs: 1
    rollout: 2048
    epochs: 10
    minibatches: 32
    lr: 3e-4
    lr_decay: false
    entropy: 0
    start_std: 1

- when: {env: &atari ["ALE/*", "*NoFrameskip-v?"], reading_rules: 2}
  set: {shared_body: true, activation: relu, layers: 1, image_side: 84}

- when: {preset: [general, paper], env: *atari, reading_rules: 2}
  set:
    units: 256
    rollout: 128
    lr_decay: true
    entropy: 0.01
    eval_every: 250_000
    curve_episodes: 2
    eval_episodes: 20
    sampled: true
    train_wrappers:
      - gymnasium.wrappers:ClipReward: {min_reward: -1, max_reward: 1}
      - rlnb:LifeLoss

- when: {preset: general, env: *atari, reading_rules: 2}
  set:
    steps: 1_500_000
    eval_every: 100_000
    rollout: 64
    epochs: 3
    minibatches: 4
    image_layers: 3
    standardise_images: true

# Table 5 of the paper. Its value loss has no half.
- when: {preset: paper, env: *atari, reading_rules: 2}
  set:
    steps: 10_000_000
    envs: 8
    epochs: 3
    minibatches: 4
    lr: 2.5e-4
    clip_range: 0.1
    clip_decay: true
    value_weight: 2
    value_norm: none

- when: {preset: smoke}
  set: {epochs: 2, minibatches: 2}
