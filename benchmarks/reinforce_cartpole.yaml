notebook: reinforce
grid: {estimator: [returns, baseline, gae], seed: [0, 1, 2]}
