# One seed, since a run takes nearly half an hour.
notebook: dreamer_v3
parameters: {env: "minatar:breakout", preset: general}
grid: {seed: [0]}
