"""Frames, and the files and folders that hold them. The only importer of PyAV."""
