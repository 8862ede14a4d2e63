"""The supply of training examples, from footage on disk to batches."""
