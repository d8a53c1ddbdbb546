"""The one scan that runs candidates on models."""
