"""Policies for a logged process: tables, and learned mixtures."""
