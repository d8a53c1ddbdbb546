"""A result in, HTML or a terminal table out."""
