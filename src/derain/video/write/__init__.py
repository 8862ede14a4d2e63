"""Writers, which turn frames into an output."""
