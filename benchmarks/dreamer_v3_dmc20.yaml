notebook: dreamer_v3
suite: dmc20
grid: {seed: [0]}
