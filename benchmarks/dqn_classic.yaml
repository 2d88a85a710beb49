# One setting. Only the steps are given, to fit the minutes that each task is allowed.
notebook: dqn
parameters: {preset: general}
variants:
  - {name: CartPole, parameters: {env: CartPole-v1, steps: 50_000}}
  - {name: Acrobot, parameters: {env: Acrobot-v1, steps: 100_000, eval_every: 10_000}}
  - {name: LunarLander, parameters: {env: LunarLander-v3, steps: 300_000, eval_every: 30_000}}
grid: {seed: [0, 1, 2]}
