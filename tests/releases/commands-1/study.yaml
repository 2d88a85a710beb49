notebook: ./short.ipynb
parameters: {preset: smoke}
grid: {seed: [0, 1]}
