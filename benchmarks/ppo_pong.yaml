# From pixels, with what the presets have for every Atari game. One seed, since it takes an hour.
notebook: ppo
grid: {env: [ALE/Pong-v5], seed: [0]}
