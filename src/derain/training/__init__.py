"""Recipes, training data and the training loop. Needs the `train` extra."""
