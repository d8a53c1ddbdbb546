"""Exports in; a regular, checked log or a set of transitions out."""
