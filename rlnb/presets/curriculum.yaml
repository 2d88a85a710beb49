# Curricula. Later rules win.

- when: {method: vacl}
  set: {remembered: 0.2, start_noise: 0.025, too_hard: 0.25, capacity: 200}

- when: {env: "boxes:*"}
  set: {reward_weights: []}

- when: {method: goalgan, env_args.agents: 4}
  set: {start_noise: 0.04}

# The stride is shared among twice the coordinates.
- when: {method: vacl, env_args.agents: 4}
  set: {stride: 0.05}

- when: {preset: paper}
  set: {round_starts: 500, capacity: 2000, gan_units: 256, gan_updates: 300}

- when: {preset: paper, method: vacl}
  set:
    remembered: 0.05
    start_noise: 0.2
    stride: 0.2
    too_hard: 0.5
    too_easy: 0.95
    tries: 1

- when: {preset: paper, env: "mpe:sparse_spread"}
  set: {envs: 500, rollout: 70, steps: 40_000_000}

- when: {preset: smoke}
  set: {time_limit: 10, round_starts: 4, tries: 2, gan_units: 8, gan_updates: 2}
