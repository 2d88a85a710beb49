"""Methods that learn a model of the world and act by imagining in it."""
