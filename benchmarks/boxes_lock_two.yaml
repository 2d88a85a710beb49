notebook: mappo
parameters: {env: "boxes:lock"}
grid: {seed: [0]}
