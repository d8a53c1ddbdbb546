"""The `trial` and `verify` jobs."""
