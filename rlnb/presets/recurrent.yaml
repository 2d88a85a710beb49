# Every method whose model is an RSSM. Later rules win.

- when: {preset: general, obs: pixels}
  set: {belief: 128, hidden: 128}

- when: {preset: smoke}
  set: {belief: 16, state_size: 4, hidden: 16, channels: 4}
