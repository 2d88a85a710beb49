# The dreamer_v3 chapter draws these.
notebook: dreamer_v3
variants:
  - {name: DreamerV3}
  - {name: "Rewards × 1,000", parameters: {reward_multiplier: 1000}}
grid: {seed: [0, 1, 2]}
