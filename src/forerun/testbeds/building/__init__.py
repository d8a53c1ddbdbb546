"""The experiment of Chen et al. (2020)."""
