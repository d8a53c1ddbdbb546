"""Model forms, fitting, validation and the one rollout."""
