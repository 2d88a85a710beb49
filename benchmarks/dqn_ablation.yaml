# The dqn chapter draws these. The refinements are off, since they could hide what is taken away.
notebook: dqn
parameters:
  {double: false, duelling: false, layer_norm: false, n_step: 1, steps: 40_000, eval_every: 2500}
variants:
  - {name: DQN}
  - {name: No replay, parameters: {replay_rows: 128}}
  - {name: No target network, parameters: {target_every: 1}}
grid: {seed: [0, 1, 2]}
