# The speaker and the listener are of different kinds, so each has a policy of its own.
notebook: mappo
grid:
  env: ["mpe:simple_spread", "mpe:simple_reference", "mpe:simple_speaker_listener"]
  seed: [0, 1, 2]
