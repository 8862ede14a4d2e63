"""Decide before the first frame what becomes of everything, and check the output against that."""
