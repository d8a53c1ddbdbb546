"""A logged process's study, and the jobs that run on it."""
