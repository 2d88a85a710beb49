# Actions beyond ±1; and discrete actions, with early episodes shorter than a sequence.
notebook: dreamer
grid: {env: [Pendulum-v1, CartPole-v1], seed: [0, 1, 2]}
