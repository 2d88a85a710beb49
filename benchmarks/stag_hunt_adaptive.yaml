# It trains with learned partners only, and meets the scripted ones afterwards.
notebook: stag_hunt
parameters: {method: adaptive}
grid: {seed: [0, 1, 2]}
