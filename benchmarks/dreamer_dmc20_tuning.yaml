# The eight tasks on which `general` was chosen. One seed, since they take two hours of a core.
notebook: dreamer
suite: dmc20-tuning
grid: {seed: [0]}
