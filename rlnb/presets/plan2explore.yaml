# Plan2Explore. Later rules win.

# Its explorer must not hear of the task's reward, and does the task actor's exploring for it.
- set: {rewarded_share: 0, ensemble_bonus: 0}

- when: {preset: laptop, env: "dmc:cartpole-*", obs: state}
  set: {steps: 60_000}

- when: {preset: paper}
  set: {belief: 400, state_size: 60, hidden: 400, ensemble_units: 1024, curiosity: 1}

- when: {preset: smoke}
  set: {ensemble_units: 16}
