# Six motors and 24 numbers. One seed, since a run takes over twenty minutes.
notebook: dreamer
parameters: {env: "dmc:walker-walk"}
grid: {seed: [0]}
