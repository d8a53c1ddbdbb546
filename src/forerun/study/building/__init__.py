"""A building's study, and the jobs that run on it."""
