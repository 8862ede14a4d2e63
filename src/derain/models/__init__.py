"""The weights format, and the bundled weights with their model card."""
