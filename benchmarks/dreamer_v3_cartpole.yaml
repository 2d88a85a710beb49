notebook: dreamer_v3
parameters: {env: CartPole-v1, preset: general}
grid: {seed: [0, 1, 2]}
