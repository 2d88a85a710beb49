# MAPPO, and the methods that build on it. Later rules win.

# PPO's correlated noise has not been measured on teams.
- set: {noise_correlation: 0}

- when: {preset: [smoke, laptop, paper], env: "boxes:lock"}
  set: {reward_weights: [0.2, 1, 2, 0.5]}

- when: {preset: [smoke, laptop, paper], env: "boxes:blueprint"}
  set: {reward_weights: [3, 0.2, 1]}

- when: {preset: general, env: "mpe:*"}
  set:
    steps: 1_920_000
    eval_every: 192_000
    envs: 256
    rollout: 25
    lr: 3e-3
    discount: 0.95
    lam: 0.9

- when: {preset: general, env: "pz:mpe2.*"}
  set: {envs: 32, rollout: 25, discount: 0.95, lam: 0.9, lr: 2e-3}

- when: {preset: general, env: "battle:*"}
  set:
    steps: 3_000_000
    eval_every: 200_000
    envs: 128
    rollout: 32
    activation: relu
    epochs: 2
    minibatches: 8
    lr: 2e-3
    lam: 0.9

- when: {preset: general, env: "boxes:*"}
  set:
    steps: 2_000_000
    eval_every: 200_000
    envs: 128
    rollout: 30
    units: 128
    activation: relu
    minibatches: 8
    lr: 2e-3
    discount: 0.95
    lam: 0.9

- when: {preset: laptop, env: "mpe:simple_speaker_listener"}
  set: {steps: 960_000, eval_every: 96_000}

- when: {preset: laptop, env: "mpe:simple_spread"}
  set: {steps: 3_200_000, eval_every: 320_000, team_critic: true}

- when: {preset: laptop, env: "mpe:sparse_spread"}
  set:
    steps: 3_360_000
    eval_every: 336_000
    focus_near: true
    rollout: 35
    epochs: 2
    minibatches: 8
    lr: 2e-3

- when: {preset: laptop, env: "battle:3m"}
  set: {steps: 2_000_000}

- when: {preset: laptop, env: "battle:2s3z"}
  set: {steps: 600_000, eval_every: 60_000}

- when: {preset: laptop, env: "boxes:lock"}
  set: {steps: 1_200_000, eval_every: 120_000}

- when: {preset: laptop, env: "boxes:lock", env_args.agents: 1}
  set: {steps: 800_000, eval_every: 100_000}

- when: {preset: laptop, env: "boxes:blueprint"}
  set: {steps: 800_000, eval_every: 100_000}

- when: {preset: laptop, env: "mpe:sparse_spread", env_args.agents: 4}
  set: {steps: 5_376_000, eval_every: 448_000}

- when: {preset: paper}
  set:
    steps: 10_000_000
    eval_every: 160_000
    envs: 32
    rollout: 200
    net: gru
    activation: relu
    layer_norm: true
    epochs: 15
    minibatches: 1
    lr: 5e-4
    entropy: 0.01
    value_clip: 0.2
    huber: 10
    clip: 10

- when: {preset: paper, env: "mpe:*"}
  set: {envs: 128, rollout: 25, lr: 7e-4, steps: 3_000_000}

- when: {preset: paper, env: "mpe:simple_spread"}
  set: {activation: tanh, epochs: 10, steps: 20_000_000}
