"""Curricula, and their teachers."""
