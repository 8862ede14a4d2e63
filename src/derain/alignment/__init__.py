"""Bring a frame's neighbours into register with it. Training and every runtime share this code."""
