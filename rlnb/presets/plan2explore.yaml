# Plan2Explore. Later rules win.

- when: {preset: laptop, env: "dmc:cartpole-*", obs: state}
  set: {steps: 60_000}

- when: {preset: paper}
  set: {belief: 400, state_size: 60, hidden: 400, ensemble_units: 1024, curiosity: 1}

- when: {preset: smoke}
  set: {ensemble_units: 16}
