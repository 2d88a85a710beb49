# A sparse reward: nothing is paid until the ball is in the cup.
notebook: dreamer
parameters: {env: "dmc:ball_in_cup-catch", steps: 60_000}
grid: {seed: [0, 1, 2]}
