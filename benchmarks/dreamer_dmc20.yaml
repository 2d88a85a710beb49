notebook: dreamer
suite: dmc20
grid: {seed: [0]}
