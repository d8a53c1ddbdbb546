"""Randomised trials, experiments, and savings from before and after."""
