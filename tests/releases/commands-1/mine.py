import rlnb

WEIGHT = 2


class Mine(rlnb.PPO):
    def policy_loss(self, ratio, advantage):
        return WEIGHT * (ratio - 1) ** 2 - ratio * advantage
