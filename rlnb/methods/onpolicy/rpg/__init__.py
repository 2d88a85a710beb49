"""Reward-randomised policy gradient, and playing with its population."""
