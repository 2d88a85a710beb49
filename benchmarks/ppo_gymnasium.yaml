# Discrete actions, one continuous action, and six.
notebook: ppo
grid: {env: [CartPole-v1, Pendulum-v1, HalfCheetah-v5], seed: [0, 1, 2]}
