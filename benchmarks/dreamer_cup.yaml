# A sparse reward: nothing is paid until the ball is in the cup.
notebook: dreamer
parameters: {env: "dmc:ball_in_cup-catch"}
grid: {seed: [0, 1, 2]}
