# Every off-policy method. Later rules win.

- when: {preset: paper}
  set: {final_lr_share: 1, normalise: false, value_range: 0, eval_every: 50_000, log_every: 2000}

- when: {preset: smoke}
  set:
    seed_steps: 200
    collect_steps: 20
    updates: 2
    log_every: 40
    batch: 16
    units: 16
    channels: 4
