"""The `init` job: a study drafted from exports."""
