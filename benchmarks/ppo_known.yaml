# Three tasks that no preset knows. Only the steps are given, to fit the minutes that each is allowed.
notebook: ppo
variants:
  - {name: Taxi, parameters: {env: Taxi-v4}}
  - {name: DoorKey, parameters: {env: MiniGrid-DoorKey-5x5-v0, steps: 300_000}}
  - {name: Breakout, parameters: {env: "minatar:breakout", steps: 1_500_000, eval_every: 100_000}}
grid: {seed: [0, 1, 2]}
