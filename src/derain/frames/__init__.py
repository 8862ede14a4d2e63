"""A frame in memory, and the arithmetic on its pixels. Nothing here reads or writes a file."""
