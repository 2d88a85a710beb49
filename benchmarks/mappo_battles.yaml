notebook: mappo
suite: battles
parameters: {steps: 3_000_000}  # the preset's own, of the 10 million that the suite allows
grid: {seed: [0]}
