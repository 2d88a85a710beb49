# Environments that others wrote: unequal rivals, and agents that fall during an episode.
notebook: mappo
parameters: {steps: 80_000, eval_every: 20_000}
grid:
  env: ["pz:mpe2.simple_adversary_v3", "pz:pettingzoo.butterfly.knights_archers_zombies_v11"]
  seed: [0]
