# What `make demo` runs, on three seeds; and the same with twin critics.
notebook: dreamer
variants: [{name: Dreamer}, {name: Twin critics, parameters: {critics: 2}}]
grid: {seed: [0, 1, 2]}
