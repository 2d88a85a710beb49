# PlaNet. Later rules win.

- when: {preset: paper}
  set:
    activation: relu
    units: 300
    reward_layers: 3
    reward_weight: 10
    bits: 5
    model_lr: 1e-3
    adam_eps: 1e-4
    clip: 1000

- when: {preset: paper, env: "dmc:cartpole-*"}
  set: {action_repeat: 8}

- when: {preset: paper, env: "dmc:cheetah-*"}
  set: {action_repeat: 4}

- when: {preset: paper, env: "dmc:reacher-*"}
  set: {action_repeat: 4}

- when: {preset: paper, env: "dmc:ball_in_cup-*"}
  set: {action_repeat: 4}
