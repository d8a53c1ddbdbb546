"""The public functions: run a job, then write its files."""
