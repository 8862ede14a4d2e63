"""Jobs whose input or output is a stream, a pipe or a camera."""
