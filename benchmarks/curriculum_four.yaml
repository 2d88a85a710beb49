notebook: curriculum
parameters: {env_args: {agents: 4}}
grid: {method: [goalgan, vacl, uniform], seed: [0]}
