# CartPole with both velocities hidden: one observation no longer says where the pole is going.
notebook: ppo
parameters: {env: CartPole-v1, hide: [1, 3]}
grid: {net: [mlp, gru, lstm], seed: [0, 1, 2]}
