"""Replay, ARX, fitted Q, importance sampling, intervals and verdicts."""
