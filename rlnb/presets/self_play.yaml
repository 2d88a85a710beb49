# Self-play, on top of PPO's. Later rules win.

- when: {preset: [general, paper]}
  set:
    steps: 400_000
    envs: 128
    rollout: 16
    epochs: 4
    minibatches: 4
    units: 128
    activation: relu
    lr: 2e-3
    lr_decay: true
    entropy: 0.05
    eval_every: 25_000
    curve_episodes: 200
    eval_episodes: 2000

- when: {preset: laptop, env: "pz:pettingzoo.classic.tictactoe_v*"}
  set: {steps: 200_000, eval_every: 12_500}

- when: {preset: paper}
  set: {steps: 10_000_000, eval_every: 250_000, units: 256, lr: 5e-4}
