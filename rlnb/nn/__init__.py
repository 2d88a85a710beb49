"""Layers, distributions, returns and normalisers: pure functions and plain modules."""
