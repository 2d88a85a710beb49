# One seed, as it runs long.
notebook: doom_a2c
parameters: {env: "doom:deathmatch"}
grid: {reward: [game, rarity], seed: [0]}
