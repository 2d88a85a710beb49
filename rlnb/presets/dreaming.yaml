# Every method that trains an actor in dreams. Later rules win.

- when: {preset: laptop, env: CartPole-v1}
  set: {horizon: 15, discount: 0.98}

# With a weaker entropy bonus, tanh can saturate in a corner before the first catch, and stay there.
- when: {preset: laptop, env: "dmc:ball_in_cup-*"}
  set: {actor_lr: 3e-4, entropy: 0.1}

- when: {preset: laptop, env: "dmc:walker-*"}
  set: {actor_lr: 3e-4, starts: 128}

- when: {preset: paper}
  set:
    horizon: 15
    starts: 2500
    discount: 0.99
    actor_layers: 4
    critic_layers: 3
    actor_lr: 8e-5
    critic_lr: 8e-5
    start_std: 5
    entropy: 0
    actor_gradient: dynamics

- when: {preset: smoke}
  set: {horizon: 4, starts: 16}
