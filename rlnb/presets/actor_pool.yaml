# The actor pool. Later rules win.

- when: {preset: paper}
  set:
    units: 200
    batch: 12
    model_lr: 1e-3
    likelihood: squared_error
    overshooting: 49
    pool_updates: 5
    plan_horizon: 8
    candidates: 1200
