# The cart-pole from its pictures alone. One seed, since a run takes over twenty minutes.
notebook: dreamer
parameters: {env: "dmc:cartpole-swingup", obs: pixels}
grid: {seed: [0]}
