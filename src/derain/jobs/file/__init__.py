"""Jobs from disk to disk, which can be resumed and shared among machines."""
