# Every on-policy method. Later rules win.

- when: {preset: [smoke, laptop, paper], env: "game:sokoban"}
  set: {eval_episodes: 500, curve_episodes: 100}

- when: {env: "mpe:*"}
  set: {eval_episodes: 500, curve_episodes: 100}

- when: {env: "battle:*"}
  set: {eval_episodes: 500, curve_episodes: 100}

- when: {env: "boxes:*"}
  set: {eval_episodes: 500, curve_episodes: 50}

- when: {env: "smac:*"}
  set: {envs: 8, eval_episodes: 32, curve_episodes: 8}

- when: {preset: smoke}
  set:
    steps: 400
    time_limit: 100
    eval_every: 200
    eval_episodes: 2
    curve_episodes: 1
    envs: 4
    rollout: 25
    units: 16
    channels: 4
