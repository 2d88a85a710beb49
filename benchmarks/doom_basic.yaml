# A2T first trains its own pair of sources: one on simpler_basic, and one not at all.
notebook: doom_a2c
parameters: {eval_every: 1000, curve_episodes: 20}  # fine enough to count the steps to 70
variants:
  - {name: A2C}
  - {name: ACKTR, parameters: {algo: acktr}}
  - {name: ResNet, parameters: {net: resnet}}
  - {name: A2T, parameters: {net: a2t}}
grid: {seed: [0, 1, 2]}
