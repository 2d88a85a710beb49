notebook: sac
parameters: {env: Pendulum-v1, preset: general, steps: 5000, eval_every: 1000}
variants: [{name: Pendulum-v1}]
grid: {seed: [0, 1, 2]}
