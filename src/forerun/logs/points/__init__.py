"""From the points in an export to the signals that a study names."""
