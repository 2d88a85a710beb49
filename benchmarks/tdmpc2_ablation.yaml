# The tdmpc2 chapter draws these.
notebook: tdmpc2
variants:
  - {name: TD-MPC2}
  - {name: No value at the horizon, parameters: {plan_with_value: false}}
  - {name: The policy alone, parameters: {act_with: policy}}
grid: {seed: [0, 1, 2]}
