"""`rlnb.A2C`: the actor-critic of core.py, with the variants that its settings can switch on."""

from rlnb.methods.onpolicy.a2c.a2t import A2T
from rlnb.methods.onpolicy.a2c.acktr import ACKTR
from rlnb.methods.onpolicy.a2c.rarity import RarityOfEvents


class A2C(A2T, ACKTR, RarityOfEvents):
    """ACKTR changes the step, A2T the policy, and Rarity of Events the reward. They combine."""
