notebook: mappo
parameters: {env: "battle:2s3z"}
grid: {seed: [0, 1, 2]}
