# From a deliberately poor start, in the method's default ranges.
notebook: ppo
parameters: {env: Acrobot-v1, steps: 40_000, eval_every: 4_000, lr: 1e-5, discount: 0.5, epochs: 1}
search: {trials: 16}
