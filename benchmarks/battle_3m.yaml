notebook: mappo
parameters: {env: "battle:3m"}
grid: {seed: [0, 1, 2]}
