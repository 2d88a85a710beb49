notebook: doom_a2c
parameters: {env: "doom:defend_the_center"}
grid: {seed: [0, 1, 2]}
