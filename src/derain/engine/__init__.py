"""Frames go in, and the same frames come out without their rain. The engine knows no file."""
