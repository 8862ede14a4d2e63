"""Bring a frame's neighbours into register with it. Training and inference share this code."""
