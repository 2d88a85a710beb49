# Six motors and 24 numbers. One seed, with the `general` values.
notebook: dreamer
parameters: {env: "dmc:walker-walk"}
grid: {seed: [0]}
