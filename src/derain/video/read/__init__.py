"""Readers, which turn an input into frames."""
