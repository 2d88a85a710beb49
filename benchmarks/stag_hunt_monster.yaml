# RPG beside its baselines, each with the same steps in all.
notebook: stag_hunt
parameters: {env: "game:monster_hunt"}
variants:
  - {name: "RPG, listed weights"}
  - {name: "RPG, drawn weights", parameters: {population_weights: []}}
  - {name: Plain, parameters: {method: pg}}
  - {name: Restarts, parameters: {method: restarts}}
  - {name: Shared reward, parameters: {method: shared}}
grid: {seed: [0, 1, 2]}
