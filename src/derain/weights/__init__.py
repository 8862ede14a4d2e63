"""The description of a network, the file that holds its weights, and the bundled weights."""
