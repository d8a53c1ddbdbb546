"""Learning, tuning and certifying a building's controller."""
