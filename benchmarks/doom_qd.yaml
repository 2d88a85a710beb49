# Two agents, and so two cores.
notebook: doom_qd
grid: {seed: [0]}
