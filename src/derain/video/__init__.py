"""Files, folders and streams of frames. This is the only package that imports PyAV."""
