"""Off-policy evaluation of any logged decision process."""
