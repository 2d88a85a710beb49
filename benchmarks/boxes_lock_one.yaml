notebook: mappo
parameters: {env: "boxes:lock", env_args: {agents: 1, boxes: 1}}
grid: {seed: [0, 1, 2]}
