"""Imitation, best responses and the constrained game."""
