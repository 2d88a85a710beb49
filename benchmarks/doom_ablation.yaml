# Five seeds, so that the comparison can name a winner.
notebook: doom_a2c
parameters: {env: "doom:health_gathering"}
variants:
  - {name: The game's reward}
  - {name: Rarity of Events, parameters: {reward: rarity}}
grid: {seed: [0, 1, 2, 3, 4]}
