# A reference is the pair of scores that count as 0 and as 1. A name may be a pattern.
# They never change, so that an aggregate means the same in every report.

dmc20:
  steps: 100_000
  unit: return
  scale: 1000
  tuning:
    - dmc:ball_in_cup-catch
    - dmc:cartpole-swingup
    - dmc:cheetah-run
    - dmc:finger-spin
    - dmc:hopper-stand
    - dmc:pendulum-swingup
    - dmc:reacher-hard
    - dmc:walker-walk
  untouched:
    - dmc:acrobot-swingup
    - dmc:cartpole-balance
    - dmc:cartpole-balance_sparse
    - dmc:cartpole-swingup_sparse
    - dmc:finger-turn_easy
    - dmc:finger-turn_hard
    - dmc:hopper-hop
    - dmc:quadruped-run
    - dmc:quadruped-walk
    - dmc:reacher-easy
    - dmc:walker-run
    - dmc:walker-stand
  references: {"dmc:*": [0, 1000]}

classic:
  steps: 500_000
  unit: share of the way from a poor score to the Zoo's PPO
  tuning: [CartPole-v1, Pendulum-v1, MountainCarContinuous-v0]
  untouched: [Acrobot-v1, LunarLander-v3]
  references:
    CartPole-v1: [0, 500]
    Pendulum-v1: [-1200, -172.2]
    MountainCarContinuous-v0: [0, 88.3]
    Acrobot-v1: [-500, -73.5]
    LunarLander-v3: [-200, 242.1]

mujoco:
  steps: 1_000_000
  unit: return ÷ the Zoo's PPO
  tuning: [HalfCheetah-v5, Hopper-v5]
  untouched: [Walker2d-v5, Ant-v5]
  references:
    HalfCheetah-v5: [0, 5819.1]
    Hopper-v5: [0, 2410.4]
    Walker2d-v5: [0, 3478.8]
    Ant-v5: [0, 1327.2]

minatar:
  steps: 1_000_000
  unit: return ÷ its authors' DQN at 5M steps
  tuning: ["minatar:breakout", "minatar:asterix"]
  untouched: ["minatar:freeway", "minatar:seaquest", "minatar:space_invaders"]
  references:
    minatar:breakout: [0, 10]
    minatar:asterix: [0, 17]
    minatar:freeway: [0, 50]
    minatar:seaquest: [0, 20]
    minatar:space_invaders: [0, 44]

battles:
  steps: 10_000_000
  measure: win_rate
  unit: battles won, in per cent
  scale: 100
  tuning: ["battle:3m", "battle:3s5z", "battle:6h_vs_8z"]
  untouched: ["battle:2s3z", "battle:3s_vs_5z", "battle:10m_vs_11m"]
  references: {"battle:*": [0, 1]}

doom:
  steps: 1_000_000
  unit: share of the way from a poor score to a good one
  tuning: ["doom:basic", "doom:defend_the_center", "doom:health_gathering", "doom:deadly_corridor"]
  untouched: ["doom:defend_the_line", "doom:health_gathering_supreme", "doom:my_way_home"]
  references:
    doom:basic: [-200, 80]
    doom:defend_the_center: [0, 25]
    doom:health_gathering: [300, 2100]
    doom:deadly_corridor: [0, 1750]
    doom:defend_the_line: [0, 35]
    doom:health_gathering_supreme: [300, 1000]
    doom:my_way_home: [0, 1]
