"""Network streams and pipes."""
