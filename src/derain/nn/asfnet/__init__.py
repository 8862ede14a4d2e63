"""ASF-Net as published, with its optical flow network."""
