notebook: tdmpc2
suite: dmc20
grid: {seed: [0]}
