notebook: curriculum
grid: {method: [goalgan, vacl, uniform], seed: [0, 1, 2]}
