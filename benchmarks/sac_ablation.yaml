# The sac chapter draws these.
notebook: sac
variants:
  - {name: SAC}
  - {name: Raw observations, parameters: {normalise: false}}
  - {name: Plain layers, parameters: {residual: false}}
  - {name: Temperature from 1, parameters: {temperature: 1}}
  - {name: Twin critics, parameters: {critics: 2}}
grid: {seed: [0, 1, 2]}
