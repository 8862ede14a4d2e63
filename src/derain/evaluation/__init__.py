"""Score deraining as published tables do."""
