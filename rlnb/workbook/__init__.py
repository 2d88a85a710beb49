"""Executing notebooks, and turning them into reports and sweeps."""
