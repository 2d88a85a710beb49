# Every method that plans. Later rules win.

- when: {preset: paper}
  set: {plan_iterations: 10, candidates: 1000, elites: 100}

- when: {preset: smoke}
  set: {plan_horizon: 3, plan_iterations: 2, candidates: 12, elites: 3}
