"""From a log and its system to an ensemble, and tests of it on unseen days."""
