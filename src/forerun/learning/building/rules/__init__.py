"""Readable rules: the field's usual sequences, the search for their constants, and today's own."""
