"""A simulator learned from the log, and what it can be trusted to say of a policy."""
