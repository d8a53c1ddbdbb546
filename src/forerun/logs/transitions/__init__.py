"""The logged steps of any decision process."""
