# Every world model. Later rules win.

- when: {env: "dmc:*"}
  set: {continuation_weight: 0, action_repeat: 4, curve_episodes: 2}

- when: {preset: smoke}
  set:
    steps: 400
    time_limit: 100
    seed_steps: 200
    collect_steps: 100
    eval_every: 200
    updates: 2
    batch: 4
    sequence: 8
    units: 16
