"""The study file, the jobs that the commands run, and the result."""
