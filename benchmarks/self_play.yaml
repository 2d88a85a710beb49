# Each is scored against random legal moves, taking the two sides in turn.
notebook: self_play
grid:
  env: ["pz:pettingzoo.classic.tictactoe_v3", "pz:pettingzoo.classic.connect_four_v3"]
  seed: [0, 1, 2]
