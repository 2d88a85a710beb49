# The defaults and presets of release 1, by which its runs are recognised. Never edit this file.
methods:
  dreamer: [Settings, WorldModelSettings, DreamingSettings, DreamerSettings]
  planet: [Settings, WorldModelSettings, PlanSettings, PlaNetSettings]
  actor_pool: [Settings, WorldModelSettings, PlanSettings, DreamingSettings, ActorPoolSettings]
  plan2explore: [Settings, WorldModelSettings, DreamingSettings, Plan2ExploreSettings]
  ppo: [Settings, OnPolicySettings, PPOSettings]
  mappo: [Settings, OnPolicySettings, PPOSettings, MAPPOSettings]
  stag_hunt: [Settings, OnPolicySettings, PPOSettings, MAPPOSettings, RPGSettings]
  curriculum: [Settings, OnPolicySettings, PPOSettings, MAPPOSettings, CurriculumSettings]
  doom_a2c: [Settings, OnPolicySettings, A2CSettings]
  doom_qd: [Settings, OnPolicySettings, A2CSettings, QDSettings]
layers:
  Settings:
    defaults:
      env: CartPole-v1
      env_args: {}
      preset: laptop
      seed: 0
      steps: 100000
      minutes: null
      threads: 1
      device: auto
      precision: float32
      compile: false
      out: ''
      envs: 1
      workers: 0
      action_repeat: 1
      time_limit: 10000
      eval_every: 5000
      curve_episodes: 5
      eval_episodes: 100
      checkpoint_seconds: 60
      log_to: none
    presets:
      '* dmc:*': {eval_episodes: 10}
      smoke *: {eval_episodes: 2, curve_episodes: 1}
  WorldModelSettings:
    defaults: {env: 'dmc:cartpole-swingup', steps: 30000, obs: state, seed_steps: 1000, collect_steps: 200,
      updates: 20, noise: 0.2, replay_rows: 1000000, batch: 16, sequence: 16, belief: 64, state_size: 16,
      hidden: 64, units: 64, reward_layers: 2, activation: silu, convolutions: light, image_side: 64,
      channels: 16, bits: 8, normalise: true, likelihood: log_prob, image_weight: 0.002, reward_weight: 10,
      continuation_weight: 10, kl_weight: 0.3, kl_balance: 0.25, free_nats: 0, global_kl: 0, overshooting: 0,
      overshooting_kl: 1, overshooting_reward: 0, model_lr: 0.002, adam_eps: 1.0e-07, warmup: 0, clip: 100,
      replay_from: '', model_from: ''}
    presets:
      '* dmc:*': {continuation_weight: 0, action_repeat: 4, curve_episodes: 2}
      laptop dmc:*: {steps: 60000, seed_steps: 5000}
      laptop dmc:cartpole-* *: {action_repeat: 8, steps: 40000, seed_steps: 3000}
      laptop dmc:ball_in_cup-* *: {belief: 128, hidden: 128, units: 128, kl_weight: 1, model_lr: 0.001,
        noise: 0.3, steps: 40000}
      laptop dmc:walker-* *: {belief: 128, hidden: 128, units: 128, kl_weight: 1, model_lr: 0.001, action_repeat: 2,
        steps: 100000, state_size: 24, updates: 30, noise: 0.1}
      laptop pixels: {belief: 128, hidden: 128}
      laptop dmc:* pixels *: {steps: 100000, eval_every: 10000}
      laptop dmc:cartpole-* pixels * *: {image_side: 16, image_weight: 0.008, updates: 40}
      laptop Pendulum-v1: {continuation_weight: 0, steps: 20000, updates: 10}
      laptop CartPole-v1: {action_repeat: 2, steps: 29000, updates: 15, noise: 0.05}
      smoke: {steps: 400, time_limit: 100, seed_steps: 200, collect_steps: 100, eval_every: 200, updates: 2,
        batch: 4, sequence: 8, belief: 16, state_size: 4, hidden: 16, units: 16, channels: 4}
      paper *: {steps: 1000000, eval_every: 10000, curve_episodes: 5, seed_steps: 5000, collect_steps: 1000,
        updates: 100, batch: 50, sequence: 50, belief: 200, state_size: 30, hidden: 200, units: 400,
        activation: elu, precision: auto, convolutions: paper, channels: 32, normalise: false, image_weight: 1,
        reward_weight: 1, kl_weight: 1, kl_balance: 1, free_nats: 3, model_lr: 0.0006, noise: 0.3}
      paper dmc:*: {action_repeat: 2}
  DreamingSettings:
    defaults: {horizon: 12, starts: 64, discount: 0.97, lam: 0.95, critics: 1, actor_layers: 2, critic_layers: 2,
      actor_lr: 0.0005, critic_lr: 0.001, start_std: 1, entropy: 0.01, actor_gradient: auto}
    presets:
      laptop dmc:ball_in_cup-* *: {actor_lr: 0.0003, entropy: 0.1}
      laptop dmc:walker-* *: {actor_lr: 0.0003, starts: 128}
      laptop CartPole-v1: {horizon: 15, discount: 0.98}
      smoke: {horizon: 4, starts: 16}
      paper *: {horizon: 15, starts: 2500, discount: 0.99, actor_layers: 4, critic_layers: 3, actor_lr: 8.0e-05,
        critic_lr: 8.0e-05, start_std: 5, entropy: 0, actor_gradient: dynamics}
  DreamerSettings:
    defaults: {}
    presets:
      laptop dmc:cartpole-swingup state *: {seed_steps: 2000, updates: 10, batch: 24, sequence: 12,
        starts: 96, kl_weight: 0.1, discount: 0.95, start_std: 2, entropy: 0.03, model_lr: 0.008, actor_lr: 0.002,
        critic_lr: 0.005, clip: 1}
  PlanSettings:
    defaults: {plan_horizon: 12, plan_iterations: 4, candidates: 120, elites: 12}
    presets:
      smoke: {plan_horizon: 3, plan_iterations: 2, candidates: 12, elites: 3}
      paper *: {plan_iterations: 10, candidates: 1000, elites: 100}
  PlaNetSettings:
    defaults: {}
    presets:
      paper *: {activation: relu, units: 300, reward_layers: 3, reward_weight: 10, bits: 5, model_lr: 0.001,
        adam_eps: 0.0001, clip: 1000}
      paper dmc:cartpole-* *: {action_repeat: 8}
      paper dmc:cheetah-* *: {action_repeat: 4}
      paper dmc:reacher-* *: {action_repeat: 4}
      paper dmc:ball_in_cup-* *: {action_repeat: 4}
  ActorPoolSettings:
    defaults: {pool_size: 3, pool_updates: 1, act_with: merge, member: 1}
    presets:
      paper *: {units: 200, batch: 12, model_lr: 0.001, likelihood: squared_error, overshooting: 49,
        pool_updates: 5, plan_horizon: 8, candidates: 1200}
  Plan2ExploreSettings:
    defaults: {adapt_steps: 0, ensemble: 5, ensemble_units: 32, curiosity: 10}
    presets:
      laptop dmc:cartpole-* state *: {steps: 60000}
      smoke: {ensemble_units: 16}
      paper *: {belief: 400, state_size: 60, hidden: 400, ensemble_units: 1024, curiosity: 1}
  OnPolicySettings:
    defaults:
      steps: 500000
      envs: 16
      eval_every: 25000
      rollout: 128
      hide: []
      reward_weights: []
      net: mlp
      units: 64
      layers: 2
      activation: tanh
      layer_norm: false
      orthogonal: true
      shared_body: false
      channels: 16
      board_layers: 3
      image_layers: 2
      standardise_images: false
      start_std: 0.6
      normalise: true
      value_norm: plain
      discount: 0.99
      lam: 0.95
      entropy: 0.01
      value_weight: 1
      lr: 0.001
      lr_decay: true
      clip: 0.5
      sampled: false
      solved: null
      solved_episodes: 20
      start_from: ''
      critic_warmup: 0
    presets:
      '* game:sokoban': {eval_episodes: 500, curve_episodes: 100}
      '* mpe:*': {eval_episodes: 500, curve_episodes: 100}
      '* battle:*': {eval_episodes: 500, curve_episodes: 100}
      '* boxes:*': {eval_episodes: 500, curve_episodes: 50}
      '* smac:*': {envs: 8, eval_episodes: 32, curve_episodes: 8}
      smoke * *: {steps: 400, time_limit: 100, eval_every: 200, eval_episodes: 2, curve_episodes: 1,
        envs: 4, rollout: 25, units: 16, channels: 4}
  PPOSettings:
    defaults: {heads: 4, attention_blocks: 1, epochs: 10, minibatches: 8, chunk: 10, clip_range: 0.2,
      value_clip: 0, huber: 0, normalise_advantages: true, adam_eps: 1.0e-05, weight_decay: 0}
    presets:
      laptop CartPole-v1: {steps: 64000, eval_every: 8000, rollout: 32, minibatches: 2, discount: 0.98,
        lam: 0.8, entropy: 0}
      laptop CartPole-v1 hide: {steps: 200000, eval_every: 20000, envs: 32, rollout: 64, epochs: 6,
        minibatches: 4, chunk: 8, lr: 0.003, lam: 0.9}
      laptop Pendulum-v1: {steps: 120000, eval_every: 12000, discount: 0.95, entropy: 0}
      laptop HalfCheetah-*: {steps: 400000, eval_every: 40000, curve_episodes: 2, envs: 32, rollout: 64,
        discount: 0.98, lam: 0.9, entropy: 0}
      '* game:sokoban': {net: convlstm, shared_body: true, activation: relu}
      laptop game:sokoban: {steps: 5600000, eval_every: 400000, envs: 128, rollout: 16, chunk: 4, epochs: 1,
        minibatches: 8, channels: 24, board_layers: 4, layers: 1, lr: 0.002, discount: 0.95, lam: 0.8,
        value_weight: 0.5}
      paper * *: {steps: 1000000, envs: 1, rollout: 2048, epochs: 10, minibatches: 32, lr: 0.0003, lr_decay: false,
        entropy: 0, start_std: 1}
      smoke * * *: {epochs: 2, minibatches: 2}
  MAPPOSettings:
    defaults: {env: 'mpe:simple_spread', steps: 200000, epochs: 4, minibatches: 4, share_policy: group,
      central_critic: true, team_critic: false, focus_near: false, shared_reward: false}
    presets:
      laptop mpe:*: {steps: 1920000, eval_every: 192000, envs: 256, rollout: 25, lr: 0.003, discount: 0.95,
        lam: 0.9}
      laptop pz:mpe2.*: {envs: 32, rollout: 25, discount: 0.95, lam: 0.9, lr: 0.002}
      laptop mpe:simple_speaker_listener *: {steps: 960000, eval_every: 96000}
      laptop mpe:simple_spread *: {steps: 3200000, eval_every: 320000, team_critic: true}
      laptop mpe:sparse_spread *: {steps: 3360000, eval_every: 336000, focus_near: true, rollout: 35,
        epochs: 2, minibatches: 8, lr: 0.002}
      laptop mpe:sparse_spread agents=4 *: {steps: 5376000, eval_every: 448000}
      laptop battle:*: {steps: 3000000, eval_every: 200000, envs: 128, rollout: 32, activation: relu,
        epochs: 2, minibatches: 8, lr: 0.002, lam: 0.9}
      laptop battle:3m *: {steps: 2000000}
      laptop battle:2s3z *: {steps: 600000, eval_every: 60000}
      laptop boxes:*: {steps: 2000000, eval_every: 200000, envs: 128, rollout: 30, units: 128, activation: relu,
        minibatches: 8, lr: 0.002, discount: 0.95, lam: 0.9}
      laptop boxes:lock *: {steps: 1200000, eval_every: 120000}
      laptop boxes:lock agents=1: {steps: 800000, eval_every: 100000}
      laptop boxes:blueprint *: {steps: 800000, eval_every: 100000}
      '* boxes:lock':
        reward_weights: [0.2, 1, 2, 0.5]
      '* boxes:blueprint':
        reward_weights: [3, 0.2, 1]
      paper * *: {steps: 10000000, eval_every: 160000, envs: 32, rollout: 200, net: gru, activation: relu,
        layer_norm: true, epochs: 15, minibatches: 1, lr: 0.0005, entropy: 0.01, value_clip: 0.2, huber: 10,
        clip: 10}
      paper mpe:* *: {envs: 128, rollout: 25, lr: 0.0007, steps: 3000000}
      paper mpe:simple_spread * *: {activation: tanh, epochs: 10, steps: 20000000}
  RPGSettings:
    defaults:
      env: game:stag_hunt
      method: rpg
      share_policy: agent
      population: 8
      population_weights: []
      weight_range: 5
      population_share: 0.6
      warmup_share: 0.02
      partners: ''
      member_net: mlp
      tell_critic: true
    presets:
      '* game:*': {curve_episodes: 50, central_critic: false}
      '* adaptive': {net: gru, share_policy: all}
      '* game:* adaptive': {central_critic: true}
      laptop game:stag_hunt: {steps: 320000, eval_every: 12800, envs: 128, rollout: 10, lr: 0.01, adam_eps: 0.001,
        entropy: 0, discount: 0.7, lam: 0.5, minibatches: 2, population: 10, population_share: 0.8}
      laptop game:stag_hunt adaptive:
        steps: 256000
        eval_every: 25600
        population_share: 0.4
        population_weights:
        - [4, 0, 0, 0]
        - [0, 0, 0, 4]
        - [4, 0, 0, 0]
        - [0, 0, 0, 4]
        lr: 0.003
        adam_eps: 1.0e-05
        entropy: 0.01
      laptop game:monster_hunt:
        envs: 128
        rollout: 25
        lr: 0.003
        discount: 0.9
        lam: 0.6
        epochs: 2
        steps: 2560000
        eval_every: 128000
        population_share: 0.75
        share_policy: all
        shared_body: true
        activation: relu
        units: 96
        minibatches: 8
        entropy: 0.05
        population_weights:
        - [5, 0, 0]
        - [5, 1, -5]
        - [0, 5, 0]
        - [5, 0, 5]
      laptop game:monster_hunt adaptive: {shared_body: false}
      laptop game:escalation:
        envs: 128
        rollout: 25
        lr: 0.003
        discount: 0.9
        lam: 0.8
        epochs: 2
        steps: 896000
        eval_every: 64000
        population_share: 0.8
        population_weights:
        - [1, 0]
        - [1, -2]
        - [0, 1]
        - [1, 1]
      paper * * *: {net: gru, member_net: gru, activation: tanh, layer_norm: false, epochs: 4, lr: 0.001,
        lr_decay: true, clip: 0.5, central_critic: true, population_share: 0.8, warmup_share: 0.1}
      paper game:stag_hunt * *: {envs: 512, rollout: 10, steps: 40000000}
      paper game:monster_hunt * *: {envs: 256, rollout: 50, steps: 70000000}
      paper game:monster_hunt * * *: {member_net: mlp}
      paper game:monster_hunt [!a]* *: {net: mlp}
      paper game:escalation * *: {envs: 64, rollout: 50, steps: 30000000}
      smoke * * * *: {population: 2, steps: 600}
  CurriculumSettings:
    defaults: {env: 'mpe:sparse_spread', method: goalgan, round_starts: 64, tries: 4, too_hard: 0.1,
      too_easy: 0.9, remembered: 0.3, capacity: 1000, start_noise: 0.08, stride: 0.015, gan_units: 64,
      gan_updates: 50, gan_lr: 0.001}
    presets:
      '* vacl': {remembered: 0.2, start_noise: 0.025, too_hard: 0.25, capacity: 200}
      '* goalgan agents=4': {start_noise: 0.04}
      '* vacl agents=4': {stride: 0.05}
      '* boxes:*':
        reward_weights: []
      paper * * *: {round_starts: 500, capacity: 2000, gan_units: 256, gan_updates: 300}
      paper vacl * *: {remembered: 0.05, start_noise: 0.2, stride: 0.2, too_hard: 0.5, too_easy: 0.95,
        tries: 1}
      paper mpe:sparse_spread * *: {envs: 500, rollout: 70, steps: 40000000}
      smoke * * *: {time_limit: 10, round_starts: 4, tries: 2, gan_units: 8, gan_updates: 2}
  A2CSettings:
    defaults:
      env: doom:basic
      steps: 200000
      envs: 8
      rollout: 8
      updates: 25
      eval_every: 20000
      algo: a2c
      net: cnn
      units: 128
      layers: 1
      activation: relu
      shared_body: true
      image_layers: 3
      standardise_images: true
      discount: 0.97
      lam: 1
      value_weight: 0.25
      reward_scale: 1
      damping: 0.01
      trust: 0.001
      refresh: 10
      sources: []
      source_env: ''
      source_share: 0.5
      base_weight: 1
      doubt: 0.05
      reward: game
      rarity_window: 100
      rarity_floor: 0.01
    presets:
      laptop doom:*basic: {steps: 24000, eval_every: 1000, curve_episodes: 20, updates: 5, rollout: 5,
        discount: 0.95}
      laptop doom:*basic acktr: {steps: 16000, trust: 0.004}
      laptop doom:*basic a2t: {steps: 40000, source_share: 0.8, doubt: 0.2, base_weight: 3, lr: 0.002}
      laptop doom:defend_the_center: {steps: 120000, curve_episodes: 3, discount: 0.9, lam: 0.8, entropy: 0.03}
      laptop doom:deathmatch: {eval_every: 40000, lam: 0.9, entropy: 0.02}
      '* doom:deathmatch': {sampled: true}
      '* doom:cig': {sampled: true}
      '* acktr': {lr: 0.25}
      '* doom:basic': {source_env: 'doom:simpler_basic'}
      paper *:
        env_args: {screen: 320x240, frames: 1, combine: true}
        steps: 10000000
        eval_every: 200000
        envs: 16
        rollout: 20
        channels: 32
        units: 512
        discount: 0.99
        lr_decay: false
        value_weight: 0.5
        standardise_images: false
        value_norm: none
        reward_scale: 0.01
      paper a2c *: {lr: 0.0007}
      paper doom:de[af]* *: {reward_scale: 1}
      paper doom:deadly_corridor * *: {reward_scale: 0.01}
      paper doom:my_way_home *: {reward_scale: 1}
      smoke * * *: {steps: 120, eval_every: 60, envs: 2, rollout: 10, updates: 1}
      smoke doom:* * *: {time_limit: 20}
  QDSettings:
    defaults:
      env: doom:deathmatch
      steps: 500000
      eval_every: 125000
      reward: rarity
      net: cnn
      agents: 2
      agent: null
      archive: ''
      experiment: default
      patience: 300
      rarity_from: others
      niche_events: []
      niche_per: episode
      niches: 5
      offer_every: 16000
      offer_episodes: 25
    presets:
      paper doom:*:
        niche_events: [move, kill_0, kill_1, kill_2, kill_3, kill_4, kill_5, kill_6, kill_7, kill_8,
          kill_9]
      smoke * * *: {offer_every: 20, offer_episodes: 1}
