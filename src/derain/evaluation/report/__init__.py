"""Scores as tables, JSON and a page."""
