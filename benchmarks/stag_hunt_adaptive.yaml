# It trains with learned partners only, and meets the scripted ones afterwards.
notebook: stag_hunt
parameters: {method: adaptive}
variants:
  - {name: Two kinds of partner}
  - name: Four kinds
    parameters: {population_weights: [[4, 0, 0, 0], [0, 0, 0, 4], [0, 4, 4, 0], [4, 1, 4, 0]]}
grid: {seed: [0, 1, 2]}
