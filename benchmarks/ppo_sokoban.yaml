# 7×7 with two boxes, scored on unseen rooms that need 8 moves or more. One seed, as it runs long.
notebook: ppo
parameters: {env: "game:sokoban", net: convlstm}
grid: {seed: [0]}
