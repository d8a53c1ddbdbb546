"""Batch policy learning under constraints, for any logged process."""
