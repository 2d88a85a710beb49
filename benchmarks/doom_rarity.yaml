notebook: doom_a2c
parameters: {env: "doom:deathmatch"}
grid: {reward: [game, rarity], seed: [0, 1, 2]}
