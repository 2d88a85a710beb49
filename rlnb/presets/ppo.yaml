# PPO, and the methods that build on it. Later rules win.

- when: {env: "game:sokoban"}
  set: {net: convlstm, shared_body: true, activation: relu}

- when: {preset: laptop, env: CartPole-v1}
  set:
    steps: 64_000
    eval_every: 8000
    rollout: 32
    minibatches: 2
    discount: 0.98
    lam: 0.8
    entropy: 0

- when: {preset: laptop, env: Pendulum-v1}
  set: {steps: 120_000, eval_every: 12_000, discount: 0.95, entropy: 0}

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

- when: {preset: smoke}
  set: {epochs: 2, minibatches: 2}
