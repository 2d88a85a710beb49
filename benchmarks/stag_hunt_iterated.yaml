# Ten rounds, with randomly drawn weights.
notebook: stag_hunt
grid: {method: [rpg, pg], seed: [0, 1, 2]}
