# RPG and its baselines. Later rules win.

# Each agent sees all that there is, so a central critic would add nothing.
- when: {env: "game:*"}
  set: {curve_episodes: 50, central_critic: false}

- when: {method: adaptive}
  set: {net: gru, share_policy: all}

- when: {env: "game:*", method: adaptive}
  set: {central_critic: true}

# One slip in fifty makes the stag a bad bet, so noise must die out, and stay out.
- when: {preset: laptop, env: "game:stag_hunt"}
  set:
    steps: 320_000
    eval_every: 12_800
    envs: 128
    rollout: 10
    lr: 0.01
    adam_eps: 1e-3
    entropy: 0
    discount: 0.7
    lam: 0.5
    minibatches: 2
    population: 10
    population_share: 0.8

# With less entropy, a team settles for waiting in a corner.
- when: {preset: laptop, env: "game:monster_hunt"}
  set:
    envs: 128
    rollout: 25
    lr: 3e-3
    discount: 0.9
    lam: 0.6
    epochs: 2
    steps: 2_560_000
    eval_every: 128_000
    population_share: 0.75
    share_policy: all
    shared_body: true
    activation: relu
    units: 96
    minibatches: 8
    entropy: 0.05
    population_weights: [[5, 0, 0], [5, 1, -5], [0, 5, 0], [5, 0, 5]]

- when: {preset: laptop, env: "game:escalation"}
  set:
    envs: 128
    rollout: 25
    lr: 3e-3
    discount: 0.9
    lam: 0.8
    epochs: 2
    steps: 896_000
    eval_every: 64_000
    population_share: 0.8
    population_weights: [[1, 0], [1, -2], [0, 1], [1, 1]]

- when: {preset: laptop, env: "game:stag_hunt", method: adaptive}
  set:
    steps: 256_000
    eval_every: 25_600
    population_share: 0.4
    population_weights: [[4, 0, 0, 0], [0, 0, 0, 4], [4, 0, 0, 0], [0, 0, 0, 4]]
    lr: 3e-3
    adam_eps: 1e-5
    entropy: 0.01

- when: {preset: laptop, env: "game:monster_hunt", method: adaptive}
  set: {shared_body: false}

- when: {preset: paper}
  set:
    net: gru
    member_net: gru
    activation: tanh
    layer_norm: false
    epochs: 4
    lr: 1e-3
    lr_decay: true
    clip: 0.5
    central_critic: true
    population_share: 0.8
    warmup_share: 0.1

- when: {preset: paper, env: "game:stag_hunt"}
  set: {envs: 512, rollout: 10, steps: 40_000_000}

- when: {preset: paper, env: "game:monster_hunt"}
  set: {envs: 256, rollout: 50, steps: 70_000_000}

- when: {preset: paper, env: "game:escalation"}
  set: {envs: 64, rollout: 50, steps: 30_000_000}

- when: {preset: paper, env: "game:monster_hunt"}
  set: {member_net: mlp, net: mlp}

- when: {preset: paper, env: "game:monster_hunt", method: adaptive}
  set: {net: gru}

- when: {preset: smoke}
  set: {population: 2, steps: 600, curve_episodes: 1}
