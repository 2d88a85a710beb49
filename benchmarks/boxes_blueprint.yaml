notebook: mappo
parameters: {env: "boxes:blueprint"}
grid: {seed: [0]}
