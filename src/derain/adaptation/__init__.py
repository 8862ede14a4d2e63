"""Fit a model to one camera's rain, from rainy footage alone. Needs the `train` extra."""
