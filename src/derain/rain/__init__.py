"""Synthetic rain and moving scenes, in PyTorch. Sample the parameters, then render them."""
