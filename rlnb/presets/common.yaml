# Every method. Later rules win.

- when: {env: "dmc:*"}
  set: {eval_episodes: 10}

- when: {preset: smoke}
  set: {steps: 400, time_limit: 100, eval_every: 200, eval_episodes: 2, curve_episodes: 1}
