"""Faults of meters and plant that must be mended, or left out, before anything is fitted."""
