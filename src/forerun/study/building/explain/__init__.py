"""What a candidate would do to the building, for the people who decide on it."""
