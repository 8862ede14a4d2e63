"""The commands that train, score and export models."""
