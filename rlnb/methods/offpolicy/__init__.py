"""Methods that learn action values from replay: DQN and SAC."""
