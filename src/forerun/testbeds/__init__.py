"""Simulated processes whose true costs are known. No estimator can see them."""
