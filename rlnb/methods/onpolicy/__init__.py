"""Methods that learn from each rollout once, and throw it away."""
