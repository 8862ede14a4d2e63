"""Rain-free shots, with things in them that must not be taken for rain."""
