"""Signals, expressions, the policy protocol, estimates, findings and errors."""
