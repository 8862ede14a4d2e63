"""From frames to derained frames: neighbours, cuts, repeats, threads and whole jobs."""
