# What `make demo` runs, on three seeds.
notebook: dreamer
grid: {seed: [0, 1, 2]}
