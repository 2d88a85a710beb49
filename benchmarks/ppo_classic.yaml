notebook: ppo
suite: classic
grid: {seed: [0, 1, 2]}
